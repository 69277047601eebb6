"""Optional helpers for generators. Each adds one feature to a level if it finds space, and leaves a way round it.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

from numpy.random import Generator

from . import _rules as rules
from ._level import Level

_THICKNESS = 0.2  # of a wall
_PASSAGE = 0.7  # the gap that is left for the disc
_ROOM_AT_ENDS = 0.4 + 0.4j  # half of the square that stays free around the start and the goal
_TRIES = 20


def place_ends(level: Level, rng: Generator) -> None:
    """Put the start and the goal at random free points, far apart."""

    def merit(pair: list[complex]) -> tuple[bool, float]:
        both_free = min(level.clearance(point.real, point.imag) for point in pair) > 0.6
        return both_free, abs(pair[0] - pair[1])

    pairs = [[_anywhere(level, rng, margin=1.0) for _ in range(2)] for _ in range(12)]
    start, goal = max(pairs, key=merit)
    level.set_start(start.real, start.imag)
    level.set_goal(goal.real, goal.imag)


def scatter(level: Level, rng: Generator, count: Annotated[int, range(1, 9)], size: Literal[1, 2, 3]) -> None:
    """That many free-standing blocks, with sides up to `size`."""
    for _ in range(count):
        for _ in range(_TRIES):
            half = complex(rng.uniform(0.15, 0.5), rng.uniform(0.15, 0.5)) * size
            centre = _anywhere(level, rng, margin=0.0)
            if _add_if_room(level, [_box(centre - half, centre + half)]):
                break


def bar(level: Level, rng: Generator, length: Annotated[int, range(2, 8)], hooks: Literal[0, 1, 2, 3]) -> None:
    """A free-standing wall across the straight way to the goal. From its ends, `hooks` that long point back.
    It is left out if it finds no room."""
    for attempt in range(_TRIES):
        centre, ahead = _on_the_way(level, rng)
        shrinkage = 1 - attempt / _TRIES / 2  # each try is a little shorter
        half_span = 1j * ahead * length * shrinkage / 2
        padding = (1 + 1j) * ahead * _THICKNESS / 2
        centre += half_span * rng.uniform(-0.5, 0.5)
        boxes = [_box(centre - half_span - padding, centre + half_span + padding)]
        if hooks:
            for end in (centre + half_span, centre - half_span):
                boxes.append(_box(end - ahead * hooks - padding, end + padding))
        if _add_if_room(level, boxes):
            return


def divide(level: Level, rng: Generator, door: Annotated[int, range(7, 21)]) -> None:
    """A wall across the straight way to the goal, from one obstacle or edge to the next, with one opening of `door`
    tenths of a unit."""
    for _ in range(_TRIES):
        centre, ahead = _on_the_way(level, rng)
        across = 1j * ahead * (1 if rng.random() < 0.5 else -1)
        wall_start = _first_hit(level, centre, -across)
        wall_end = _first_hit(level, centre, across)
        solid_length = abs(wall_end - wall_start) - door / 10
        if solid_length < 1:
            continue
        door_start = wall_start + across * rng.uniform(0.1, solid_length - 0.1)
        door_end = door_start + across * door / 10
        passage = ahead * _PASSAGE
        needed = _box(wall_start + across * 0.01 - passage, wall_end - across * 0.01 + passage)
        if any(_overlap(needed, other) for other in (*_solids(level), *_kept_free(level))):
            continue
        padding = ahead * _THICKNESS / 2
        level.add_rectangle(*_box(wall_start - padding, door_start + padding))
        level.add_rectangle(*_box(door_end - padding, wall_end + padding))
        level._openings.append(_box(door_start - passage, door_end + passage))
        return


BUILDERS = (place_ends, scatter, bar, divide)


def _anywhere(level: Level, rng: Generator, margin: float) -> complex:
    return complex(rng.uniform(margin, level.width - margin), rng.uniform(margin, level.height - margin))


def _on_the_way(level: Level, rng: Generator) -> tuple[complex, complex]:
    """A point between the start and the goal, and a direction along an axis that leads toward the goal.

    The more directly an axis leads there, the likelier it is.
    """
    if len(level._ends) < 2:
        raise ValueError("set the start and the goal first")
    way = level._ends["goal"] - level._ends["start"]
    along_x = 1 if way.real > 0 else -1
    along_y = 1j if way.imag > 0 else -1j
    ahead = along_x if rng.random() * abs(way) ** 2 < way.real**2 else along_y
    return level._ends["start"] + way * rng.uniform(0.1, 0.9), ahead


def _first_hit(level: Level, point: complex, way: complex) -> complex:
    """Where a ray along an axis first meets a rectangle or an edge."""
    ray = _box(point, point + way * rules.MAX_SIDE)
    hits = [rules.nearest(point, box) for box in _solids(level) if _overlap(ray, box)]
    return min(hits, key=lambda hit: abs(hit - point))


def _box(one: complex, other: complex) -> rules.Box:
    return min(one.real, other.real), min(one.imag, other.imag), max(one.real, other.real), max(one.imag, other.imag)


def _overlap(a: rules.Box, b: rules.Box, gap: float = 0) -> bool:
    """Whether two boxes overlap, or come closer than `gap` on both axes."""
    return a[0] - gap < b[2] and b[0] - gap < a[2] and a[1] - gap < b[3] and b[1] - gap < a[3]


def _solids(level: Level) -> list[rules.Box]:
    return [*level._boxes, *rules.borders(complex(level.width, level.height))]


def _kept_free(level: Level) -> list[rules.Box]:
    around_ends = [_box(end - _ROOM_AT_ENDS, end + _ROOM_AT_ENDS) for end in level._ends.values()]
    return level._openings + around_ends


def _add_if_room(level: Level, boxes: Sequence[rules.Box]) -> bool:
    """Add the boxes if the disc can still pass all round them."""
    taken = [(other, _PASSAGE) for other in _solids(level)] + [(other, 0.0) for other in _kept_free(level)]
    inside = all(x0 > 0 and y0 > 0 and x1 < level.width and y1 < level.height for x0, y0, x1, y1 in boxes)
    if not inside or any(_overlap(box, other, gap) for box in boxes for other, gap in taken):
        return False
    for box in boxes:
        level.add_rectangle(*box)
    return True
