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
    half = rng.uniform(3, 4)  # of the room's side
    neck = rng.uniform(0.55, 0.8)  # half its width
    depth = rng.uniform(1.5, 2.5)
    upper_half = [complex(depth - half, neck), complex(-half, neck), complex(-half, half), complex(half, half)]
    outline = upper_half + [point.conjugate() for point in reversed(upper_half)]
    start = complex(rng.uniform(0.5, 2), rng.uniform(-2, 2))
    goal = complex(rng.uniform(5.5, 7), rng.uniform(-3, 3))
    return _turned(rng, 16, _walls(outline), start, goal)


def narrow_passage(rng: Generator) -> Any:
    """Two halls, joined by a long passage with a jog that is 0.15 to 0.3 wider than the disc."""
    width = rng.uniform(0.65, 0.8)
    floor = rng.uniform(-4.5, 2)
    jog = rng.uniform(0.8, 2)
    boxes = [
        (-2 - 6j, complex(width, floor)),
        (complex(width, -6), complex(2, floor + jog)),
        (complex(-2, floor + width), 6j),
        (complex(0, floor + jog + width), 2 + 6j),
    ]
    start = complex(-rng.uniform(3.5, 5), rng.uniform(-5, 5))
    goal = complex(rng.uniform(3.5, 5), rng.uniform(-5, 5))
    return _turned(rng, 12, boxes, start, goal)


def spiral(rng: Generator) -> Any:
    """Into or out of a square spiral of two turns."""
    pitch = rng.uniform(1.4, 1.8)
    corners = [0j]
    for leg in range(9):
        corners.append(corners[-1] + 1j**leg * pitch * (leg // 2 + 1))
    shift = pitch * (0.5 + 0.5j)
    walls = _walls([corner - shift for corner in corners])
    outside = complex(rng.uniform(-6, 6), 6)
    if rng.random() < 0.5:
        return _turned(rng, 14, walls, start=outside, goal=0j)
    return _turned(rng, 14, walls, start=0j, goal=outside)


def clutter(rng: Generator) -> Any:
    """Forty blocks that may overlap, and so form pockets and slits."""
    start = complex(-7, rng.uniform(-7, 7))
    goal = complex(7, rng.uniform(-7, 7))
    centres = [complex(rng.uniform(-5.5, 5.5), rng.uniform(-7, 7)) for _ in range(40)]
    halves = [complex(*rng.uniform(0.2, 0.9, 2)) for _ in centres]
    boxes = [(centre - half, centre + half) for centre, half in zip(centres, halves, strict=True)]
    return _turned(rng, 16, boxes, start, goal)


def minigrid_walls(name: str, rng: Generator) -> Any:
    """A reset of the `minigrid` package's task, one unit to a cell. Its doors are open gaps."""
    task = _task(name)
    task.reset(seed=int(rng.integers(2**31)))
    kinds = np.array(
        [[getattr(task.grid.get(x, y), "type", "") for y in range(task.height)] for x in range(task.width)]
    )
    level = Level(task.width, task.height)
    walls = kinds[:, ::-1] == "wall"  # its y points down, and ours up
    for x, y in np.argwhere(walls).tolist():
        if walls[x, y]:  # not yet covered; the longer of its two runs becomes one rectangle
            right = _run_length(walls[x:, y])
            up = _run_length(walls[x, y:])
            x1, y1 = (x + right, y + 1) if right > up else (x + 1, y + up)
            level.add_rectangle(x, y, x1, y1)
            walls[x:x1, y:y1] = False

    def centre_of(x: int, y: int) -> tuple[float, float]:
        return x + 0.5, task.height - y - 0.5

    level.set_start(*centre_of(*task.agent_pos))
    level.set_goal(*centre_of(*np.argwhere(kinds == "goal")[0]))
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
    from ..maze._minigrid import make

    return make(name).unwrapped


def _run_length(flags: Any) -> int:
    """How many flags are set before the first that is not."""
    return int(np.append(flags, False).argmin())


def _walls(corners: Sequence[complex]) -> list[tuple[complex, complex]]:
    """Walls from each corner to the next, each as two opposite corners of a rectangle."""
    ordered = (sorted(pair, key=lambda point: point.real + point.imag) for pair in pairwise(corners))
    return [(low - _HALF, high + _HALF) for low, high in ordered]


def _turned(rng: Generator, side: int, boxes: Sequence[tuple[complex, complex]], start: complex, goal: complex) -> Any:
    """A square level from points about its centre, in one of its eight orientations."""
    turn = 1j ** int(rng.integers(4))
    mirror = rng.random() < 0.5
    level = Level(side, side)

    def place(point: complex) -> tuple[float, float]:
        point = turn * (point.conjugate() if mirror else point) + side * (0.5 + 0.5j)
        return point.real, point.imag

    for one, other in boxes:
        level.add_rectangle(*place(one), *place(other))
    level.set_start(*place(start))
    level.set_goal(*place(goal))
    return level._plain()
