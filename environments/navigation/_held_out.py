"""Classic tests of motion planners, and MiniGrid's walls, for reporting only. None uses the builders."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from ._level import Level

_HALF = 0.15 + 0.15j  # of a wall's thickness


def bug_trap(rng: Generator) -> Any:
    """A closed room whose one way out is a neck that points inward, on the side away from the goal."""
    half, neck, depth = rng.uniform(3, 4), rng.uniform(0.55, 0.8), rng.uniform(1.5, 2.5)
    side = [complex(depth - half, neck), complex(-half, neck), complex(-half, half), complex(half, half)]
    outline = side + [point.conjugate() for point in reversed(side)]
    start, goal = complex(rng.uniform(0.5, 2), rng.uniform(-2, 2)), complex(rng.uniform(5.5, 7), rng.uniform(-3, 3))
    return _turned(rng, 16, _walls(outline), start, goal)


def narrow_passage(rng: Generator) -> Any:
    """Two halls, joined by a long passage with a jog that is 0.15 to 0.3 wider than the disc."""
    width, low, jog = rng.uniform(0.65, 0.8), rng.uniform(-4.5, 2), rng.uniform(0.8, 2)
    boxes = [(-2 - 6j, complex(width, low)), (complex(width, -6), complex(2, low + jog))]
    boxes += [(complex(-2, low + width), 6j), (complex(0, low + jog + width), 2 + 6j)]
    start, goal = (complex(side * rng.uniform(3.5, 5), rng.uniform(-5, 5)) for side in (-1, 1))
    return _turned(rng, 12, boxes, start, goal)


def spiral(rng: Generator) -> Any:
    """Into or out of a square spiral of two turns."""
    pitch, corners = rng.uniform(1.4, 1.8), [0j]
    for leg in range(9):
        corners.append(corners[-1] + 1j**leg * pitch * (leg // 2 + 1))
    shift = pitch * (0.5 + 0.5j)
    ends = [0j, complex(rng.uniform(-6, 6), 6)]
    return _turned(
        rng, 14, _walls([corner - shift for corner in corners]), *(ends[::-1] if rng.random() < 0.5 else ends)
    )


def clutter(rng: Generator) -> Any:
    """Forty blocks that may overlap, and so form pockets and slits."""
    start, goal = (complex(side * 7, rng.uniform(-7, 7)) for side in (-1, 1))
    centres = [complex(rng.uniform(-5.5, 5.5), rng.uniform(-7, 7)) for _ in range(40)]
    halves = [complex(*rng.uniform(0.2, 0.9, 2)) for _ in centres]
    return _turned(rng, 16, [(c - half, c + half) for c, half in zip(centres, halves, strict=True)], start, goal)


def minigrid_walls(name: str, rng: Generator) -> Any:
    """A reset of the `minigrid` package's task, one unit to a cell. Its doors are open gaps."""
    task = _task(name)
    task.reset(seed=int(rng.integers(2**31)))
    kinds = np.array(
        [[getattr(task.grid.get(x, y), "type", "") for y in range(task.height)] for x in range(task.width)]
    )
    level, walls = Level(task.width, task.height), kinds[:, ::-1] == "wall"
    for x, y in np.argwhere(walls).tolist():
        if walls[x, y]:  # the longer of its two runs becomes one rectangle
            right, up = (int(np.append(run, False).argmin()) for run in (walls[x:, y], walls[x, y:]))
            x1, y1 = (x + right, y + 1) if right > up else (x + 1, y + up)
            level.add_rectangle(x, y, x1, y1)
            walls[x:x1, y:y1] = False
    for place, (x, y) in ((level.set_start, task.agent_pos), (level.set_goal, np.argwhere(kinds == "goal")[0])):
        place(x + 0.5, task.height - y - 0.5)
    return level._plain()


SUITE: dict[str, Callable[[Generator], Any]] = {
    "coevo/BugTrap-v0": bug_trap,
    "coevo/NarrowPassage-v0": narrow_passage,
    "coevo/Spiral-v0": spiral,
    "coevo/Clutter-v0": clutter,
    "coevo/FourRooms-v0": partial(minigrid_walls, "MiniGrid-FourRooms-v0"),
    "coevo/MultiRoom-v0": partial(minigrid_walls, "MiniGrid-MultiRoom-N6-v0"),
}


@cache
def _task(name: str) -> Any:
    from ..maze._held_out import make

    return make(name).unwrapped


def _walls(corners: Sequence[complex]) -> list[tuple[complex, complex]]:
    ordered = (sorted(pair, key=lambda point: point.real + point.imag) for pair in pairwise(corners))
    return [(low - _HALF, high + _HALF) for low, high in ordered]


def _turned(rng: Generator, side: int, boxes: Sequence[tuple[complex, complex]], start: complex, goal: complex) -> Any:
    """A square level from points about its centre, in one of its eight orientations."""
    turn, mirror, level = 1j ** int(rng.integers(4)), rng.random() < 0.5, Level(side, side)

    def place(point: complex) -> tuple[float, float]:
        point = turn * (point.conjugate() if mirror else point) + side * (0.5 + 0.5j)
        return point.real, point.imag

    for one, other in boxes:
        level.add_rectangle(*place(one), *place(other))
    level.set_start(*place(start))
    level.set_goal(*place(goal))
    return level._plain()
