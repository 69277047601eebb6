"""Optional helpers for generators. Each adds one feature to a level.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

from numpy.random import Generator

from . import _rules as rules
from ._level import Level
from ._routes import cell_set, flood, members

T = TypeVar("T")
Barrier = Literal["wall", "lava"]
Opening = Literal["gap", "closed door", "locked door"]
Clutter = Literal["wall", "lava", "key", "ball", "box"]
Portable = Literal["key", "ball", "box"]
_SOLID = (rules.WALL, rules.LAVA)
_TRIES = 30


def place_agent(level: Level, rng: Generator) -> None:
    """Start the agent on a random empty cell, looking in a random direction."""
    level.set_agent(*level.random_empty(rng), int(rng.integers(4)))


def place_goal(level: Level, rng: Generator) -> None:
    """Put the goal on a random empty cell."""
    level.put(*level.random_empty(rng), "goal")


def goal_to_target(level: Level, rng: Generator, kind: Portable) -> None:
    """Replace the goal by an object of a random colour, and make the task to pick it up."""
    colour = _pick(rng, rules.COLOURS)
    for x, y in _find(level, rules.GOAL):
        level.put(x, y, kind, colour)
        level.set_target(kind, colour)


def divide(level: Level, rng: Generator, barrier: Barrier, opening: Opening) -> None:
    """Split a random room by a straight line with one opening, if there is space. A locked door's key is put where
    the agent, which must be placed by then, can get it without unlocking anything."""
    if opening not in ("gap", "closed door", "locked door"):
        raise ValueError(f"unknown opening {opening!r}: use gap, closed door or locked door")
    line = _free_line(level, rng)
    if not line:
        return
    way = _pick(rng, line)
    for cell in line:
        if cell != way:
            level.put(*cell, barrier)
    if opening != "gap":
        colour = _pick(rng, rules.COLOURS)
        level.put(*way, "door", colour, opening.split()[0])
        if opening == "locked door" and (spots := _open_to_agent(level)):
            level.put(*_pick(rng, spots), "key", colour)


def scatter(level: Level, rng: Generator, kind: Clutter, count: Annotated[int, range(1, 9)]) -> None:
    """Put that many on random empty cells; objects get random colours."""
    for _ in range(count):
        x, y = level.random_empty(rng)
        colour = None if kind in ("wall", "lava") else _pick(rng, rules.COLOURS)
        level.put(x, y, kind, colour)


def box_keys(level: Level, rng: Generator) -> None:
    """Hide every key in a box of a random colour."""
    for x, y in _find(level, rules.KEY):
        key = ("key", rules.COLOURS[rules.colour_of(level._cells[x][y])])
        level.put(x, y, "box", _pick(rng, rules.COLOURS), contains=key)


def split(level: Level, rng: Generator, times: Annotated[int, range(1, 9)]) -> None:
    """That many times, split a random room by a straight wall with one gap, if there is space."""
    for _ in range(times):
        divide(level, rng, "wall", "gap")


def add_walls(
    level: Level, rng: Generator, count: Annotated[int, range(2, 31, 2)], length: Annotated[int, range(1, 9)]
) -> None:
    """Add that many straight walls of up to that length. Each stops before it would cut a part of the level off."""
    kinds = bytes(cell & rules.KIND_BITS for column in level._cells for cell in column)
    free = cell_set(kinds, *(kind for kind in range(len(rules.KINDS)) if kind not in _SOLID))
    for _ in range(count):
        x, y = level.random_empty(rng)
        dx, dy = _pick(rng, rules.AHEAD)
        for _ in range(length):
            rest = free & ~(1 << (x * level.height + y))
            if not level._is_empty(x, y) or flood(rest & -rest, rest, level.height) != rest:
                break
            level.put(x, y, "wall")
            free = rest
            x += dx
            y += dy


BUILDERS = (place_agent, place_goal, goal_to_target, divide, scatter, box_keys)
WALL_BUILDERS = (place_agent, place_goal, split, add_walls)  # for policies that see through a window


def _pick(rng: Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.random() * len(choices))]


def _find(level: Level, kind: int) -> list[tuple[int, int]]:
    return [
        (x, y) for x, column in enumerate(level._cells) for y, cell in enumerate(column) if rules.kind_of(cell) == kind
    ]


def _free_line(level: Level, rng: Generator) -> list[tuple[int, int]]:
    """Empty cells from one barrier to the next, with room to walk on both sides. Empty if no such line is found."""

    def kind_at(x: int, y: int) -> int:
        return level._cells[x][y] & rules.KIND_BITS

    for _ in range(_TRIES):
        x, y = level.random_empty(rng)
        dx, dy = _pick(rng, rules.AHEAD[:2])
        while level._is_empty(x - dx, y - dy):
            x -= dx
            y -= dy
        before = kind_at(x - dx, y - dy)
        line = []
        while level._is_empty(x, y):
            line.append((x, y))
            x += dx
            y += dy
        if before in _SOLID and kind_at(x, y) in _SOLID:
            alongside = (kind_at(x + side * dy, y + side * dx) for x, y in line for side in (-1, 1))
            if not any(kind in _SOLID or kind == rules.DOOR for kind in alongside):
                return line
    return []


def _open_to_agent(level: Level) -> list[tuple[int, int]]:
    """The empty cells that the agent can get to without unlocking a door."""
    if level._agent is None:
        raise ValueError("place the agent before adding a locked door")
    cells = [cell for column in level._cells for cell in column]
    locked = {cell for cell in set(cells) if rules.state_of(cell) == rules.LOCKED}
    kinds = bytes([rules.WALL if cell in locked else cell & rules.KIND_BITS for cell in cells])
    x, y, _ = level._agent
    start = 1 << (x * level.height + y)
    region = flood(start, cell_set(kinds, rules.EMPTY, rules.DOOR, *rules.PORTABLE), level.height)
    spots = region & cell_set(kinds, rules.EMPTY) & ~start
    return [divmod(index, level.height) for index in members(spots)]
