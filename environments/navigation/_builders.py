"""Optional helpers for generators. Each adds one feature to a level if it finds space, and leaves a way round it.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

from numpy.random import Generator

from . import _rules as rules
from ._level import Level

_THICK, _WAY, _TRIES = 0.2, 0.7, 20


def place_ends(level: Level, rng: Generator) -> None:
    """Put the start and the goal at random free points, far apart."""
    pairs = [[_anywhere(level, rng, 1.0) for _ in range(2)] for _ in range(12)]
    start, goal = max(pairs, key=lambda p: (min(level.clearance(z.real, z.imag) for z in p) > 0.6, abs(p[0] - p[1])))
    level.set_start(start.real, start.imag)
    level.set_goal(goal.real, goal.imag)


def scatter(level: Level, rng: Generator, count: Annotated[int, range(1, 9)], size: Literal[1, 2, 3]) -> None:
    """That many free-standing blocks, with sides up to `size`."""
    for _ in range(count):
        for _ in range(_TRIES):
            half = complex(rng.uniform(0.15, 0.5), rng.uniform(0.15, 0.5)) * size
            centre = _anywhere(level, rng, 0.0)
            if _add(level, [_box(centre - half, centre + half)]):
                break


def bar(level: Level, rng: Generator, length: Annotated[int, range(2, 8)], hooks: Literal[0, 1, 2, 3]) -> None:
    """A free-standing wall across the straight way to the goal. From its ends, `hooks` that long point back.
    It is left out if it finds no room."""
    for attempt in range(_TRIES):
        centre, ahead = _on_the_way(level, rng)
        across, thick = 1j * ahead * length * (1 - attempt / _TRIES / 2) / 2, (1 + 1j) * ahead * _THICK / 2
        centre += across * rng.uniform(-0.5, 0.5)
        boxes = [_box(centre - across - thick, centre + across + thick)]
        boxes += [
            _box(centre + end - ahead * hooks - thick, centre + end + thick) for end in (across, -across) if hooks
        ]
        if _add(level, boxes):
            return


def divide(level: Level, rng: Generator, door: Annotated[int, range(7, 21)]) -> None:
    """A wall across the straight way to the goal, from one obstacle or edge to the next, with one opening of `door`
    tenths of a unit."""
    for _ in range(_TRIES):
        centre, ahead = _on_the_way(level, rng)
        across, thick = 1j * ahead * (1 if rng.random() < 0.5 else -1), ahead * _THICK / 2
        ends = [_first_hit(level, centre, way) for way in (-across, across)]
        if (spare := abs(ends[1] - ends[0]) - door / 10) < 1:
            continue
        first = ends[0] + across * rng.uniform(0.1, spare - 0.1)
        second = first + across * door / 10
        beside = _box(ends[0] + across * 0.01 - ahead * _WAY, ends[1] - across * 0.01 + ahead * _WAY)
        if not any(_overlap(beside, other, 0) for other in (*_solids(level), *_kept_free(level))):
            for one, other in ((ends[0], first), (second, ends[1])):
                level.add_rectangle(*_box(one - thick, other + thick))
            level._openings.append(_box(first - ahead * _WAY, second + ahead * _WAY))
            return


BUILDERS = (place_ends, scatter, bar, divide)


def _anywhere(level: Level, rng: Generator, margin: float) -> complex:
    return complex(rng.uniform(margin, level.width - margin), rng.uniform(margin, level.height - margin))


def _on_the_way(level: Level, rng: Generator) -> tuple[complex, complex]:
    """A point between the start and the goal, and an axis that leads toward the goal; the more, the likelier."""
    if len(level._ends) < 2:
        raise ValueError("set the start and the goal first")
    way = level._ends["goal"] - level._ends["start"]
    flat = rng.random() * abs(way) ** 2 < way.real**2
    ahead = (1 if way.real > 0 else -1) if flat else (1j if way.imag > 0 else -1j)
    return level._ends["start"] + way * rng.uniform(0.1, 0.9), ahead


def _first_hit(level: Level, point: complex, way: complex) -> complex:
    ray = _box(point, point + way * rules.MAX_SIDE)
    hits = [rules.nearest(point, box) for box in _solids(level) if _overlap(ray, box, 0)]
    return min(hits, key=lambda hit: abs(hit - point))


def _box(one: complex, other: complex) -> rules.Box:
    return min(one.real, other.real), min(one.imag, other.imag), max(one.real, other.real), max(one.imag, other.imag)


def _overlap(a: rules.Box, b: rules.Box, gap: float) -> bool:
    return a[0] - gap < b[2] and b[0] - gap < a[2] and a[1] - gap < b[3] and b[1] - gap < a[3]


def _solids(level: Level) -> list[rules.Box]:
    return [*level._boxes, *rules.borders(complex(level.width, level.height))]


def _kept_free(level: Level) -> list[rules.Box]:
    return [*level._openings, *(_box(end - 0.4 - 0.4j, end + 0.4 + 0.4j) for end in level._ends.values())]


def _add(level: Level, boxes: Sequence[rules.Box]) -> bool:
    """Add the boxes if the disc can still pass all round them."""
    taken = [*((other, _WAY) for other in _solids(level)), *((other, 0) for other in _kept_free(level))]
    inside = all(x0 > 0 and y0 > 0 and x1 < level.width and y1 < level.height for x0, y0, x1, y1 in boxes)
    if not inside or any(_overlap(box, other, gap) for box in boxes for other, gap in taken):
        return False
    for box in boxes:
        level.add_rectangle(*box)
    return True
