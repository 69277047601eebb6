"""Shortest paths by A* over the corners of the rectangles, grown by the disc's radius."""

import cmath
import math
from collections.abc import Sequence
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
_MARGIN = 0.005  # by which a path clears a corner
_START = 0  # among the nodes
_GOAL = 1


def solve(layout: Layout) -> Proof | Invalid:
    """A proof whose level has the solver's plan, or the reason why there is none."""
    plan = _shortest_path(layout)
    if not plan:
        if _is_cut_off(layout):
            return Invalid("unsolvable: the disc, 0.5 wide, has no way from the start to the goal")
        return Invalid(
            "the solver gave up: any way is too tight, or leads diagonally between corners; leave gaps of 0.6"
        )
    actions: list[tuple[float, float]] = []
    for before, after in pairwise(plan):
        steps = max(1, math.ceil(abs(after - before) / rules.SPEED))
        move = (after - before) / steps / rules.SPEED
        actions += [(move.real, move.imag)] * steps
    allowed = int(PROOF_SHARE * layout.max_steps)
    if len(actions) > allowed:
        return Invalid(f"no solution within {allowed} steps: the solver's way takes {len(actions)}")
    return Proof(replace(layout, plan=plan), actions, _features(layout, plan))


def _shortest_path(layout: Layout) -> tuple[complex, ...]:
    """The start, the corners on the way, and the goal. Empty if no way is found."""
    solids = layout.solids
    obstacles = _grown(solids, rules.RADIUS + _MARGIN / 2)
    nodes = _nodes(layout, obstacles)
    # The disc may fit at the start or the goal though the square around it does not. Such legs are tested exactly.
    tight: Any = _inside(nodes[:2], obstacles).any(axis=1)
    cost = np.full(len(nodes), np.inf)
    cost[_START] = 0
    previous = np.zeros(len(nodes), np.int64)
    heuristic = abs(nodes - layout.goal)  # infinite once a node is settled
    while True:
        estimates = cost + heuristic
        node = int(estimates.argmin())
        if not np.isfinite(estimates[node]):
            return ()
        if node == _GOAL:
            break
        heuristic[node] = np.inf
        cost_through = cost[node] + abs(nodes - nodes[node])
        better = (cost_through < cost - 1e-9).nonzero()[0]
        free = _visible(nodes[node], nodes[better], obstacles)
        tight_legs: Any = ()
        if node == _START and tight[_START]:
            tight_legs = range(len(better))
        elif tight[_GOAL]:
            tight_legs = (better == _GOAL).nonzero()[0]
        for leg in tight_legs:
            free[leg] = rules.contact(nodes.item(node), nodes.item(better[leg]) - nodes.item(node), solids) > 1
        reached = better[free]
        cost[reached] = cost_through[reached]
        previous[reached] = node
    path = [_GOAL]
    while path[-1] != _START:
        path.append(int(previous[path[-1]]))
    return tuple(nodes[path[::-1]].tolist())


def _grown(boxes: Sequence[rules.Box], distance: float) -> NDArray[np.float64]:
    growth = np.array([-distance, -distance, distance, distance], np.float64)
    return np.array(boxes, np.float64).reshape(-1, 4) + growth


def _nodes(layout: Layout, obstacles: NDArray[np.float64]) -> NDArray[np.complex128]:
    """The start, the goal, and the corners of the grown rectangles that lie inside no obstacle."""
    x0, y0, x1, y1 = _grown(layout.boxes, rules.RADIUS + _MARGIN).T
    corners = np.unique(np.concatenate([x + 1j * y for x in (x0, x1) for y in (y0, y1)]))
    return np.concatenate([[layout.start, layout.goal], corners[~_inside(corners, obstacles).any(axis=1)]])


def _inside(points: NDArray[np.complex128], boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each point (a row) is strictly inside each box (a column)."""
    x = points.real[:, None]
    y = points.imag[:, None]
    inside: NDArray[np.bool_] = (x > boxes[:, 0]) & (x < boxes[:, 2]) & (y > boxes[:, 1]) & (y < boxes[:, 3])
    return inside


def _visible(origin: complex, targets: NDArray[np.complex128], boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether the segment to each target misses all boxes, by the slab method."""
    moves = (targets - origin)[:, None]
    dx = np.where(moves.real == 0, rules.ALMOST_ZERO, moves.real)
    dy = np.where(moves.imag == 0, rules.ALMOST_ZERO, moves.imag)
    # The share of each segment at which it crosses the line of each side.
    at_x0 = (boxes[:, 0] - origin.real) / dx
    at_x1 = (boxes[:, 2] - origin.real) / dx
    at_y0 = (boxes[:, 1] - origin.imag) / dy
    at_y1 = (boxes[:, 3] - origin.imag) / dy
    enter = np.maximum(np.minimum(at_x0, at_x1), np.minimum(at_y0, at_y1)).clip(0)
    leave = np.minimum(np.maximum(at_x0, at_x1), np.maximum(at_y0, at_y1)).clip(None, 1)
    return np.asarray((enter >= leave).all(axis=1))


def _is_cut_off(layout: Layout) -> bool:
    """Whether a flood from the start misses the goal. It flows round less than the disc must, so a miss is a proof."""
    from scipy.ndimage import label

    # Three boxes for each solid, all within the rounded shape that the disc's centre cannot enter.
    radius = rules.RADIUS
    diagonal = radius / math.sqrt(2)
    growths = np.array([[-radius, 0, radius, 0], [0, -radius, 0, radius], [-diagonal, -diagonal, diagonal, diagonal]])
    boxes = (np.array(layout.solids)[:, None] + growths).reshape(-1, 4)
    xs = np.unique(boxes[:, 0::2])
    ys = np.unique(boxes[:, 1::2])
    free = np.ones((len(xs), len(ys)), np.bool_)  # a cell lies between two neighbouring edges
    for (x0, x1), (y0, y1) in zip(xs.searchsorted(boxes[:, 0::2]), ys.searchsorted(boxes[:, 1::2]), strict=True):
        free[x0:x1, y0:y1] = False
    regions = label(free)[0]

    def region_of(point: complex) -> int:
        return int(regions[xs.searchsorted(point.real) - 1, ys.searchsorted(point.imag) - 1])

    return region_of(layout.start) != region_of(layout.goal)


def _features(layout: Layout, plan: tuple[complex, ...]) -> list[float]:
    """What a level asks for, each from 0 to 1. Novelty is the distance between generators' mean features."""
    legs = [after - before for before, after in pairwise(plan) if after != before] or [1]
    length = sum(map(abs, legs))
    detour = length / max(1.0, abs(layout.goal - layout.start)) - 1
    turning = sum(abs(cmath.phase(after / before)) for before, after in pairwise(legs))
    retreat = sum(max(0.0, abs(after - layout.goal) - abs(before - layout.goal)) for before, after in pairwise(plan))
    corners = len(plan) - 2
    amounts = [2 * detour, turning / 3, retreat / 2, corners / 4, len(layout.boxes) / 12]
    tightness = 1 - min(1.0, _least_room(layout, plan, legs))
    return [*(1 - 0.5 ** max(0.0, amount) for amount in amounts), tightness, min(1.0, length / 60)]


def _least_room(layout: Layout, plan: tuple[complex, ...], legs: Sequence[complex]) -> float:
    """How far the disc could move sideways, both ways together, at the middle of the tightest of the first legs."""
    solids = layout.solids

    def room(point: complex, leg: complex) -> float:
        return sum(min(1.0, rules.contact(point, side * leg / abs(leg), solids)) for side in (1j, -1j))

    middles = [(before + after) / 2 for before, after in pairwise(plan) if after != before]
    return min(map(room, middles[:20], legs), default=2.0)
