"""Shortest paths by A* over the corners of the rectangles, grown by the disc's radius."""

import cmath
import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.errors import Invalid

from ..levels.generated import Proof
from . import _rules as rules
from ._layout import Layout

PROOF_SHARE = 0.75  # of the step limit, so that a policy need not be perfect
_MARGIN = 0.005


def solve(layout: Layout) -> Proof | Invalid:
    if not (plan := _shortest(layout)):
        if _is_cut_off(layout):
            return Invalid("unsolvable: the disc, 0.5 wide, has no way from the start to the goal")
        return Invalid(
            "the solver gave up: any way is too tight, or leads diagonally between corners; leave gaps of 0.6"
        )
    moves: list[complex] = []
    for before, after in pairwise(plan):
        count = math.ceil(abs(after - before) / rules.SPEED) or 1
        moves += [(after - before) / count / rules.SPEED] * count
    if len(moves) > (allowed := int(PROOF_SHARE * rules.step_limit(layout.size))):
        return Invalid(f"no solution within {allowed} steps: the solver's way takes {len(moves)}")
    return Proof(replace(layout, plan=plan), [(move.real, move.imag) for move in moves], _features(layout, plan))


def _shortest(layout: Layout) -> tuple[complex, ...]:
    solids, grow = layout.solids, np.array([-1, -1, 1, 1])
    grown = np.array(solids) + grow * (rules.RADIUS + _MARGIN / 2)
    x0, y0, x1, y1 = (np.array(layout.boxes).reshape(-1, 4) + grow * (rules.RADIUS + _MARGIN)).T
    corners = np.unique(np.concatenate([x + 1j * y for x in (x0, x1) for y in (y0, y1)]))
    nodes = np.concatenate([[layout.start, layout.goal], corners[~_inside(corners, grown).any(axis=1)]])
    cost, before = np.full(len(nodes), np.inf), np.zeros(len(nodes), np.int64)
    cost[0], left = 0, abs(nodes - layout.goal)  # infinite once a node is settled
    tight: Any = _inside(nodes[:2], grown).any(axis=1)  # the disc fits there, but the square around it does not
    while np.isfinite((estimate := cost + left)[at := int(estimate.argmin())]):
        if at == 1:
            path = [1]
            while path[-1]:
                path.append(int(before[path[-1]]))
            return tuple(nodes[path[::-1]].tolist())
        left[at], through = np.inf, cost[at] + abs(nodes - nodes[at])
        better = (through < cost - 1e-9).nonzero()[0]
        free = _visible(nodes[at], nodes[better], grown)
        for index in range(len(better)) if at == 0 and tight[0] else (better == 1).nonzero()[0] if tight[1] else ():
            free[index] = rules.contact(nodes.item(at), nodes.item(better[index]) - nodes.item(at), solids) > 1
        cost[better[free]], before[better[free]] = through[better[free]], at
    return ()


def _inside(points: NDArray[np.complex128], boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
    x, y = points.real[:, None], points.imag[:, None]
    inside: NDArray[np.bool_] = (x > boxes[:, 0]) & (x < boxes[:, 2]) & (y > boxes[:, 1]) & (y < boxes[:, 3])
    return inside


def _visible(origin: complex, targets: NDArray[np.complex128], boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
    moves = (targets - origin)[:, None]
    x, y = (np.where(part == 0, 1e-30, part) for part in (moves.real, moves.imag))
    x0, x1 = (boxes[:, 0] - origin.real) / x, (boxes[:, 2] - origin.real) / x
    y0, y1 = (boxes[:, 1] - origin.imag) / y, (boxes[:, 3] - origin.imag) / y
    enter = np.maximum(np.minimum(x0, x1), np.minimum(y0, y1)).clip(0)
    visible: Any = (enter >= np.minimum(np.maximum(x0, x1), np.maximum(y0, y1)).clip(None, 1)).all(axis=1)
    return np.asarray(visible)


def _is_cut_off(layout: Layout) -> bool:
    """Whether a flood from the start misses the goal. It flows round less than the disc must, so a miss is a proof."""
    from scipy.ndimage import label

    r, diagonal = rules.RADIUS, rules.RADIUS / math.sqrt(2)
    growths = np.array([[-r, 0, r, 0], [0, -r, 0, r], [-diagonal, -diagonal, diagonal, diagonal]])
    boxes = (np.array(layout.solids)[:, None] + growths).reshape(-1, 4)
    xs, ys = np.unique(boxes[:, 0::2]), np.unique(boxes[:, 1::2])
    free = np.ones((len(xs), len(ys)), np.bool_)  # a cell lies between two neighbouring edges
    for (x0, x1), (y0, y1) in zip(xs.searchsorted(boxes[:, 0::2]), ys.searchsorted(boxes[:, 1::2]), strict=True):
        free[x0:x1, y0:y1] = False
    regions = label(free)[0]
    start, goal = (
        regions[xs.searchsorted(p.real) - 1, ys.searchsorted(p.imag) - 1] for p in (layout.start, layout.goal)
    )
    return bool(start != goal)


def _features(layout: Layout, plan: tuple[complex, ...]) -> list[float]:
    legs = [after - before for before, after in pairwise(plan) if after != before] or [1]
    length, direct = sum(map(abs, legs)), max(1.0, abs(layout.goal - layout.start))
    turning = sum(abs(cmath.phase(after / before)) for before, after in pairwise(legs))
    away = sum(max(0.0, abs(after - layout.goal) - abs(before - layout.goal)) for before, after in pairwise(plan))
    solids = layout.solids

    def room(point: complex, leg: complex) -> float:
        """How far the disc could move sideways, both ways together."""
        return sum(min(1.0, rules.contact(point, side * leg / abs(leg), solids)) for side in (1j, -1j))

    middles = [(before + after) / 2 for before, after in pairwise(plan) if after != before]
    tightest = min(map(room, middles[:20], legs), default=2.0)
    counts = [2 * (length / direct - 1), turning / 3, away / 2, (len(plan) - 2) / 4, len(layout.boxes) / 12]
    return [*(1 - 0.5 ** max(0.0, count) for count in counts), 1 - min(1.0, tightest), min(1.0, length / 60)]
