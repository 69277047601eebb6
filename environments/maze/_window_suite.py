"""The held-out suite for policies that see through a window: kinds of maze that papers on environment design test on.

Each generator draws on a grid of signs without the outer wall, which `read_layout` adds. A side counts that wall.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from . import _rules as rules
from ._layout import Layout
from ._text_layout import AGENT_SIGNS, read_layout

_Place = tuple[int, int]


def _grid(side: int, sign: str) -> Any:
    return np.full((side - 2, side - 2), sign)


def _finished(grid: Any, agent: _Place, goal: _Place, rng: Generator) -> Layout:
    grid[agent] = AGENT_SIGNS[rng.integers(4)]
    grid[goal] = "G"
    return read_layout("\n".join(map("".join, grid)))


def _two_free_places(grid: Any, rng: Generator) -> list[_Place]:
    return [(y, x) for y, x in rng.choice(np.argwhere(grid == "."), 2, replace=False).tolist()]


def _perfect(side: int, rng: Generator) -> Layout:
    """One way between any two cells, carved by a random depth-first search."""
    grid = _grid(side, "#")
    y, x = (2 * rng.integers(side // 2, size=2)).tolist()
    grid[y, x] = "."
    path = [(y, x)]
    while path:
        y, x = path[-1]
        ways = [
            (dy, dx)
            for dy, dx in rules.AHEAD
            if 0 <= y + 2 * dy < len(grid) and 0 <= x + 2 * dx < len(grid) and grid[y + 2 * dy, x + 2 * dx] == "#"
        ]
        if not ways:
            path.pop()
            continue
        dy, dx = ways[rng.integers(len(ways))]
        grid[y + dy, x + dx] = "."
        grid[y + 2 * dy, x + 2 * dx] = "."
        path.append((y + 2 * dy, x + 2 * dx))
    agent, goal = _two_free_places(grid, rng)
    return _finished(grid, agent, goal, rng)


def _four_rooms(rng: Generator) -> Layout:
    grid = _grid(19, ".")
    middle = len(grid) // 2
    for lines in (grid, grid.T):
        lines[middle] = "#"
    for lines in (grid, grid.T):
        lines[middle, rng.integers(middle)] = "."
        lines[middle, middle + 1 + rng.integers(middle)] = "."
    agent, goal = _two_free_places(grid, rng)
    return _finished(grid, agent, goal, rng)


def _crossings(rng: Generator) -> Layout:
    """Five walls right across the room, with gaps along one way from a corner to the opposite one."""
    grid = _grid(11, ".")
    possible = [(axis, at) for axis in (0, 1) for at in range(1, len(grid), 2)]
    walls = [possible[index] for index in rng.choice(len(possible), 5, replace=False)]
    bounds = [[-1, *sorted(at for axis, at in walls if axis == wanted), len(grid)] for wanted in (0, 1)]
    lines = (grid, grid.T)
    for axis, at in walls:
        lines[axis][at] = "#"
    room = [0, 0]  # how many walls of each axis the way has passed
    for axis, _ in walls:
        other = 1 - axis
        room[axis] += 1
        gap = rng.integers(bounds[other][room[other]] + 1, bounds[other][room[other] + 1])
        lines[axis][bounds[axis][room[axis]], gap] = "."
    return _finished(grid, (0, 0), (len(grid) - 1, len(grid) - 1), rng)


def _corridors(side: int, rng: Generator) -> Layout:
    """Dead ends on both sides of a passage, with the goal at the end of one."""
    grid = _grid(side, "#")
    middle = len(grid) // 2
    grid[middle] = "."
    grid[:, 2::2] = "."
    goal = (rng.choice([0, len(grid) - 1]), rng.choice(range(2, len(grid), 2)))
    return _finished(grid, (middle, 0), goal, rng)


SUITE: dict[str, Callable[[Generator], Layout]] = {
    "perfect-21": partial(_perfect, 21),
    "perfect-51": partial(_perfect, 51),
    "four-rooms": _four_rooms,
    "crossings": _crossings,
    "corridors-15": partial(_corridors, 15),
    "corridors-21": partial(_corridors, 21),
}
