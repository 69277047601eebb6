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


def clear_ahead(obs: Observation, units: Literal[1, 2, 4, 8, 60]) -> bool:
    """Whether the straight way to the goal is free for that far, or all the way."""
    position, way = _way(obs)
    return rules.contact(position, way * min(1, units / (abs(way) or 1)), _solids(obs)) > 1


def gains(obs: Observation, tenths: Tenths) -> bool:
    """Whether going straight for the goal, until something is in the way, ends that many tenths of a unit closer to it
    than the disc has ever been."""
    position, way = _way(obs)
    share = 1 - max(0.0, obs["closest"] - tenths / 10) / (abs(way) or 1)
    return rules.contact(position, way * share, _solids(obs)) > 1


def near_wall(obs: Observation, tenths: Tenths) -> bool:
    """Whether the disc's rim is within that many tenths of a unit of a rectangle or an edge."""
    position = complex(*obs["position"])
    return abs(position - _nearest(position, _solids(obs))[0]) - rules.RADIUS <= tenths / 10


def goal_on(obs: Observation, side: Side) -> bool:
    """Whether the goal lies on that side of the last move."""
    return (_way(obs)[1] * complex(*obs["velocity"]).conjugate()).imag * _sign(side) > 0


def to_goal(obs: Observation) -> Move:
    """Straight for the goal."""
    (x, y), (goal_x, goal_y) = obs["position"], obs["goal"]
    return _move(complex(goal_x - x, goal_y - y))


def dodge(obs: Observation, side: Side, units: Literal[1, 2, 4]) -> Move:
    """Toward the goal, turned to that side just enough to have the way free for that far."""
    (position, way), solids, sign = _way(obs), _solids(obs), _sign(side)
    ahead = way * min(1, units / (abs(way) or 1))
    moves = (ahead * (turn if sign > 0 else turn.conjugate()) for turn in _TURNS)
    return _move(next((move for move in moves if rules.contact(position, move, solids) > 1), 0))


def follow_wall(obs: Observation, side: Side, gap: Annotated[int, range(1, 6)]) -> Move:
    """Along the nearest rectangle or edge, keeping it on that side and `gap` tenths of a unit from the rim."""
    position, sign, distance = complex(*obs["position"]), _sign(side), rules.RADIUS + gap / 10
    point, box = _nearest(position, _solids(obs))
    outward = (position - point) / abs(position - point)
    along = rules.nearest(point + 1j * sign * outward * rules.SPEED, box)
    if abs(along - point) > 1e-3 and abs(outward.real * outward.imag) < 1e-3:  # on a face, up to its end at most
        return _move(along + outward * distance - position)
    quarter = math.floor(sign * cmath.phase(outward) / (math.pi / 4) + 1.01)  # round the corner, by eighths of a turn
    return _move(point + cmath.rect(distance, sign * quarter * math.pi / 4) - position)


HELPERS = (clear_ahead, gains, near_wall, goal_on, to_goal, dodge, follow_wall)


def _sign(side: str) -> int:
    if side not in ("left", "right"):
        raise ValueError(f"unknown side {side!r}: use left or right")
    return 1 if side == "left" else -1


def _way(obs: Observation) -> tuple[complex, complex]:
    position = complex(*obs["position"])
    return position, complex(*obs["goal"]) - position


def _move(way: complex) -> Move:
    way /= length if (length := abs(way)) > rules.SPEED else rules.SPEED
    return way.real, way.imag


def _nearest(position: complex, solids: list[rules.Box]) -> tuple[complex, rules.Box]:
    x, y, least, found = position.real, position.imag, math.inf, solids[0]
    for box in solids:
        x0, y0, x1, y1 = box
        dx, dy = x0 - x if x < x0 else x - x1 if x > x1 else 0.0, y0 - y if y < y0 else y - y1 if y > y1 else 0.0
        if (square := dx * dx + dy * dy) < least:
            least, found = square, box
    return rules.nearest(position, found), found


def _solids(obs: Observation) -> list[rules.Box]:
    return _listed(obs["obstacles"][: obs["count"]].tobytes(), complex(*obs["size"]))


@lru_cache(maxsize=4096)
def _listed(boxes: bytes, size: complex) -> list[rules.Box]:
    return [*struct.iter_unpack("4d", boxes), *rules.borders(size)]
