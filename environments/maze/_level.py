"""The level that a generator builds. It lives in the confined child; `_layout` checks what comes out."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from . import _rules as rules

Side = Annotated[int, range(5, 20)]  # the range is where offline search looks; any size within the limits is legal
_USUAL_COLOUR = {"wall": "grey", "goal": "green", "floor": "blue"}


class Level:
    """An empty room of width x height cells, counting the outer wall; each side from 3 to 31."""

    def __init__(self, width: Side, height: Side) -> None:
        self.width = operator.index(width)
        self.height = operator.index(height)
        if not rules.MIN_SIDE <= min(width, height) <= max(width, height) <= rules.MAX_SIDE:
            raise ValueError(f"a level of {width}x{height} is outside the size limits of 3x3 to 31x31")
        edge = [rules.GREY_WALL] * self.height
        inner = [rules.GREY_WALL, *[rules.EMPTY] * (self.height - 2), rules.GREY_WALL]
        self._cells = [list(edge if x in (0, self.width - 1) else inner) for x in range(self.width)]
        self._agent: tuple[int, int, int] | None = None
        self._target = rules.NOTHING
        self.max_steps: int | None = None  # for a level that the user brings

    def put(
        self,
        x: int,
        y: int,
        kind: str,
        colour: str | None = None,
        state: str = "closed",
        contains: tuple[str, str] | None = None,
    ) -> None:
        """Set a cell to "empty", "wall", "lava", "goal", "door", "key", "ball" or "box". A door's state is "open",
        "closed" or "locked". A box may contain one (kind, colour), such as ("key", "red")."""
        self._check(x, y)
        code = _index(rules.KINDS[1:], kind, "kind") + 1  # "unseen" cannot be put
        if kind != "wall" and (x in (0, self.width - 1) or y in (0, self.height - 1)):
            raise ValueError(f"({x}, {y}) is out of range for a {kind}: it is part of the outer wall")
        if contains and kind != "box":
            raise ValueError(f"only a box can contain something, not a {kind}")
        if colour is None or kind in ("empty", "lava"):
            colour = _USUAL_COLOUR.get(kind, "red")
        self._cells[x][y] = rules.encode(
            code,
            _index(rules.COLOURS, colour, "colour"),
            _index(rules.STATES, state, "state") if kind == "door" else 0,
            _portable(*contains) if contains else rules.NOTHING,
        )

    def get(self, x: int, y: int) -> str:
        """The kind of a cell."""
        self._check(x, y)
        return rules.KINDS[self._cells[x][y] & rules.KIND_BITS]

    def set_agent(self, x: int, y: int, direction: int = 0) -> None:
        """Where the agent starts, which must be an empty cell in the finished level."""
        self._check(x, y)
        if direction not in range(4):
            raise ValueError(f"direction {direction} is out of range: it is 0, 1, 2 or 3")
        self._agent = int(x), int(y), int(direction)

    def set_target(self, kind: str, colour: str) -> None:
        """Make the task to pick up this key, ball or box, which you must also put. Such a level has no goal."""
        self._target = _portable(kind, colour)

    def empty_cells(self) -> list[tuple[int, int]]:
        """Every (x, y) that holds nothing, not even the agent."""
        cells = [(x, y) for x, column in enumerate(self._cells) for y, cell in enumerate(column) if cell == rules.EMPTY]
        if self._agent and self._agent[:2] in cells:
            cells.remove(self._agent[:2])
        return cells

    def random_empty(self, rng: np.random.Generator) -> tuple[int, int]:
        """One of the empty cells."""
        for _ in range(8):  # most levels are mostly empty, and trying is much quicker than listing
            x, y = divmod(int(rng.random() * self.width * self.height), self.height)
            if self._is_empty(x, y):
                return x, y
        cells = self.empty_cells()
        if not cells:
            raise ValueError("the level has no empty cell left")
        return cells[rng.integers(len(cells))]

    def _is_empty(self, x: int, y: int) -> bool:
        return self._cells[x][y] == rules.EMPTY and not (self._agent and self._agent[:2] == (x, y))

    def _check(self, x: int, y: int) -> None:
        if not (0 <= operator.index(x) < self.width and 0 <= operator.index(y) < self.height):
            raise ValueError(f"({x}, {y}) is out of range in a level of {self.width}x{self.height}")

    def _plain(self) -> list[Any]:
        """What is sent to the trusted side. Public methods are shown in prompts, so this one is private."""
        return [self._cells, self._agent, self._target, self.max_steps]


def _index(known: Sequence[str], word: str, what: str) -> int:
    if word not in known:
        raise ValueError(f"unknown {what} {word!r}: use one of {', '.join(known)}")
    return known.index(word)


def _portable(kind: str, colour: str) -> int:
    code = rules.PORTABLE[_index(("key", "ball", "box"), kind, "object")]
    return rules.encode(code, _index(rules.COLOURS, colour, "colour"))
