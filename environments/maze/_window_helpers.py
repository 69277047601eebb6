"""Optional helpers for policies that see through a window. They describe the cells beside the agent, and plan nothing.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from . import _rules as rules
from ._rules import Action

Side = Literal["ahead", "left", "right"]
Move = Literal[Action.LEFT, Action.RIGHT, Action.FORWARD]
_TURNS = {"ahead": 0, "right": 1, "left": 3}  # what each side adds to the direction
_MOVES: dict[str, Move] = {"ahead": Action.FORWARD, "right": Action.RIGHT, "left": Action.LEFT}
_SIDES = ("ahead", "right", "behind", "left")  # by what has been added to the direction
_WALKABLE = (rules.EMPTY, rules.FLOOR, rules.GOAL)


class Memory:
    """Counts the agent's visits to each cell, by dead reckoning. Make one at the top level: `memory = Memory()`."""

    def __init__(self) -> None:
        self._place = (0, 0)
        self._direction: int | None = None
        self._visits = {self._place: 1}
        self._last_move = ""
        self._pixels = b""
        self._size = 0

    def look(self, obs: Mapping[str, Any]) -> "Memory":
        """Call it once a step. It gives `here`, which the other helpers take. It holds that the agent has moved if
        it has not turned and the way was open, so it suits policies that only turn and go forward."""
        direction = int(obs["direction"])
        if self._direction is not None:
            turn = (direction - self._direction) % 4
            self._last_move = _SIDES[turn] if turn or is_open(self, "ahead") else ""
        self._direction = direction
        if self._last_move == "ahead":
            self._place = self._beside("ahead")
            self._visits[self._place] = self._visits.get(self._place, 0) + 1
        self._pixels = obs["image"].astype("uint8", copy=False).tobytes()
        self._size = len(obs["image"])
        return self

    def _beside(self, side: str) -> tuple[int, int]:
        assert self._direction is not None, "call memory.look(obs) first"
        dx, dy = rules.AHEAD[(self._direction + _TURNS[side]) % 4]
        x, y = self._place
        return x + dx, y + dy

    def _index(self, side: str, distance: int) -> int:
        """Of the first byte of the cell that is so far away on that side."""
        size = self._size
        step = {"ahead": -1, "left": -size, "right": size}[side]
        return 3 * (size // 2 * size + size - 1 + distance * step)

    def _visits_to(self, side: Side) -> float:
        return self._visits.get(self._beside(side), 0) if is_open(self, side) else math.inf


def is_open(here: Memory, side: Side) -> bool:
    """Whether the agent could walk into the next cell on that side, and live."""
    return _is_walkable(here._pixels, here._index(side, 1))


def visited(here: Memory, side: Side, times: Annotated[int, range(1, 4)]) -> bool:
    """Whether the next cell on that side is not open, or has been visited at least that often."""
    return here._visits_to(side) >= times


def less_visited(here: Memory, side: Side, than: Side) -> bool:
    """Whether the next cell on that side is open, and the one on the other is not or has been visited more."""
    return here._visits_to(side) < here._visits_to(than)


def goal_in_line(here: Memory, side: Side) -> bool:
    """Whether the goal is in view straight along that side, with nothing in the way."""
    if rules.GOAL not in here._pixels:
        return False
    reach = here._size - 1 if side == "ahead" else here._size // 2
    for distance in range(1, reach + 1):
        index = here._index(side, distance)
        if here._pixels[index] == rules.GOAL or not _is_walkable(here._pixels, index):
            return here._pixels[index] == rules.GOAL
    return False


def goal_toward(here: Memory, side: Side) -> bool:
    """Whether the goal is in view, and a step to that side would come nearer if nothing were in the way."""
    index = here._pixels.find(rules.GOAL)  # no colour or state has this number
    if index < 0:
        return False
    column, row = divmod(index // 3, here._size)
    middle = here._size // 2
    return {"ahead": row < here._size - 1, "left": column < middle, "right": column > middle}[side]


def just_went(here: Memory, way: Side) -> bool:
    """Whether the last action was a step ahead, or a turn to that side."""
    return here._last_move == way


def go(side: Side) -> Move:
    """FORWARD, or the turn to that side."""
    return _MOVES[side]


HELPERS: tuple[Any, ...] = (Memory, is_open, visited, less_visited, goal_in_line, goal_toward, just_went, go)


def policy_names(helpers: bool) -> dict[str, object]:
    """What a policy finds in its globals."""
    names: dict[str, object] = dict(Action.__members__)
    if helpers:
        names |= {helper.__name__: helper for helper in HELPERS}
    return names


def _is_walkable(pixels: bytes, index: int) -> bool:
    kind = pixels[index]
    return kind in _WALKABLE or (kind == rules.DOOR and pixels[index + 2] == rules.OPEN)
