"""Optional helpers for policies. Each answers one question, or keeps to the lane at some speed.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from . import _rules as rules

Observation = Mapping[str, Any]
Control = tuple[float, float, float]
Thing = Literal[
    "red light",
    "yellow light",
    "junction",
    "bend",
    "lead car",
    "oncoming car",
    "crossing car",
    "pedestrian",
    "bystander",
]
_KEYS = {thing: f"{thing.split()[0]}_distance" for thing in get_args(Thing)}
_LIGHTS = {"red light": rules.RED, "yellow light": rules.YELLOW}
_GENTLE_BRAKING = 3
_BEND_CURVATURE = 1 / 30


def near(obs: Observation, thing: Thing, metres: Annotated[int, range(4, 41, 4)]) -> bool:
    """Whether such a thing is within that distance ahead. A bend has a radius below 30 m."""
    return _distance(obs, thing) <= metres


def drive(obs: Observation, speed: Annotated[float, range(2, 15)]) -> Control:
    """Steer along the route, with the throttle or brake that gets to that speed soonest."""
    (x0, y0), (x1, y1) = obs["route"][:2].tolist()
    now = obs["speed"]
    # Pure pursuit of a point that lies further off, the faster the car goes.
    share = (now - 7) / 8 if now > 7 else 0.0
    x = x0 + share * (x1 - x0)
    y = y0 + share * (y1 - y0)
    steer = math.atan2(rules.WHEELBASE * 2 * y, x * x + y * y + rules.WHEELBASE * x) / rules.MAX_STEER
    acceleration = (speed - now) / rules.DT
    if acceleration > 0:
        return steer, acceleration / rules.THROTTLE, 0.0
    return steer, 0.0, -acceleration / rules.BRAKE


def stop_for(obs: Observation, thing: Thing) -> Control:
    """Steer along the route, and brake so as to stand 2 m short of such a thing. It never speeds up beyond 4 m/s."""
    room = max(0.0, _distance(obs, thing) - 2 - rules.DT * obs["speed"])
    return drive(obs, min(math.sqrt(2 * _GENTLE_BRAKING * room), max(obs["speed"], 4)))


HELPERS = (near, drive, stop_for)


def _distance(obs: Observation, thing: str) -> float:
    if thing not in _KEYS:
        raise ValueError(f"unknown thing {thing!r}: use one of {', '.join(_KEYS)}")
    if thing in _LIGHTS:
        return float(obs["junction_distance"] if obs["light"] == _LIGHTS[thing] else rules.NOTHING)
    if thing == "bend":
        for index, curvature in enumerate(obs["curvature"].tolist()):
            if abs(curvature) > _BEND_CURVATURE:
                return rules.SPACING * index
        return rules.NOTHING
    return float(obs[_KEYS[thing]])
