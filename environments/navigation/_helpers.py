"""Optional helpers for policies. Each answers one question, or makes one move from what is nearby. None plans.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

import cmath
import math
import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal

from . import _rules as rules

Observation = Mapping[str, Any]
Move = tuple[float, float]
Side = Literal["left", "right"]
Tenths = Annotated[int, range(1, 11)]
_TURNS = [cmath.rect(1, math.radians(degrees)) for degrees in range(0, 181, 15)]
_SMALL = 1e-3


def clear_ahead(obs: Observation, units: Literal[1, 2, 4, 8, 60]) -> bool:
    """Whether the straight way to the goal is free for that far, or all the way."""
    position, way = _position_and_way(obs)
    return rules.contact(position, way * min(1, units / (abs(way) or 1)), _solids(obs)) > 1


def gains(obs: Observation, tenths: Tenths) -> bool:
    """Whether going straight for the goal, until something is in the way, ends that many tenths of a unit closer to it
    than the disc has ever been."""
    position, way = _position_and_way(obs)
    share = 1 - max(0.0, obs["closest"] - tenths / 10) / (abs(way) or 1)
    return rules.contact(position, way * share, _solids(obs)) > 1


def near_wall(obs: Observation, tenths: Tenths) -> bool:
    """Whether the disc's rim is within that many tenths of a unit of a rectangle or an edge."""
    position = complex(*obs["position"])
    wall, _ = _nearest(position, _solids(obs))
    return abs(position - wall) - rules.RADIUS <= tenths / 10


def goal_on(obs: Observation, side: Side) -> bool:
    """Whether the goal lies on that side of the last move."""
    _, way = _position_and_way(obs)
    return (way * complex(*obs["velocity"]).conjugate()).imag * _sign(side) > 0


def to_goal(obs: Observation) -> Move:
    """Straight for the goal."""
    x, y = obs["position"]
    goal_x, goal_y = obs["goal"]
    return _move(complex(goal_x - x, goal_y - y))


def dodge(obs: Observation, side: Side, units: Literal[1, 2, 4]) -> Move:
    """Toward the goal, turned to that side just enough to have the way free for that far."""
    position, way = _position_and_way(obs)
    solids = _solids(obs)
    sign = _sign(side)
    ahead = way * min(1, units / (abs(way) or 1))
    for turn in _TURNS:
        move = ahead * (turn if sign > 0 else turn.conjugate())
        if rules.contact(position, move, solids) > 1:
            return _move(move)
    return _move(0)


def follow_wall(obs: Observation, side: Side, gap: Annotated[int, range(1, 6)]) -> Move:
    """Along the nearest rectangle or edge, keeping it on that side and `gap` tenths of a unit from the rim."""
    position = complex(*obs["position"])
    sign = _sign(side)
    distance = rules.RADIUS + gap / 10
    point, box = _nearest(position, _solids(obs))
    outward = (position - point) / abs(position - point)
    along = rules.nearest(point + 1j * sign * outward * rules.SPEED, box)
    if abs(along - point) > _SMALL and abs(outward.real * outward.imag) < _SMALL:  # on a face, up to its end at most
        return _move(along + outward * distance - position)
    eighth = math.floor(sign * cmath.phase(outward) / (math.pi / 4) + 1.01)  # round the corner, by eighths of a turn
    return _move(point + cmath.rect(distance, sign * eighth * math.pi / 4) - position)


HELPERS = (clear_ahead, gains, near_wall, goal_on, to_goal, dodge, follow_wall)


def _sign(side: str) -> int:
    if side not in ("left", "right"):
        raise ValueError(f"unknown side {side!r}: use left or right")
    return 1 if side == "left" else -1


def _position_and_way(obs: Observation) -> tuple[complex, complex]:
    """The disc's position, and the vector from there to the goal."""
    position = complex(*obs["position"])
    return position, complex(*obs["goal"]) - position


def _move(way: complex) -> Move:
    """The action that moves the disc by this vector, or as far along it as one step goes."""
    length = abs(way)
    way /= length if length > rules.SPEED else rules.SPEED
    return way.real, way.imag


def _nearest(position: complex, solids: list[rules.Box]) -> tuple[complex, rules.Box]:
    """The nearest point of any solid, and that solid. Policies call it at most steps, so the loop avoids calls."""
    x = position.real
    y = position.imag
    least = math.inf
    found = solids[0]
    for box in solids:
        x0, y0, x1, y1 = box
        if x < x0:
            dx = x0 - x
        elif x > x1:
            dx = x - x1
        else:
            dx = 0.0
        if y < y0:
            dy = y0 - y
        elif y > y1:
            dy = y - y1
        else:
            dy = 0.0
        square = dx * dx + dy * dy
        if square < least:
            least = square
            found = box
    return rules.nearest(position, found), found


def _solids(obs: Observation) -> list[rules.Box]:
    return _listed(obs["obstacles"][: obs["count"]].tobytes(), complex(*obs["size"]))


@lru_cache(maxsize=4096)
def _listed(boxes: bytes, size: complex) -> list[rules.Box]:
    return [*struct.iter_unpack("4d", boxes), *rules.borders(size)]
