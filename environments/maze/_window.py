"""The simulator for policies that see through a window. The view is cut here, so no more of a level reaches them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coevo.sandbox import Controls

from ..levels.batch import Picture
from ..levels.episodes import Play
from . import _rules as rules
from ._drawing import as_picture
from ._layout import Layout
from ._observer import WindowObserver
from ._simulator import Simulator


class Window(NamedTuple):
    """MiniGrid's egocentric view: the agent stands in the middle of the last row, and looks toward the first."""

    size: int
    see_through_walls: bool


def _blocks_sight(cell: int) -> bool:
    kind, _, state, _ = rules.decode(cell)
    return kind == rules.WALL or (kind == rules.DOOR and state != rules.OPEN)


_BLOCKS_SIGHT = np.array([_blocks_sight(cell) for cell in range(rules.VISIBLE_BITS + 1)])


class WindowSimulator(Simulator):
    """Its messages hold each agent's view and direction."""

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play, window: Window) -> None:
        # A view that reaches past a level's near sides wraps round into the margin of the column or the grid before.
        super().__init__(layouts, controls, play, margin=window.size - 1)
        self._grids[self._grids == rules.UNSEEN] = rules.GREY_WALL
        self._window = window
        self._offsets = _offsets(window.size, self._tables.side)
        self._own_place = window.size // 2 * window.size + window.size - 1

    def observer(self) -> WindowObserver:
        return WindowObserver(self._window.size)

    def message(self) -> bytes:
        self._unsent_changes.clear()
        table = np.empty((len(self._poses), 2 + self._window.size**2), np.uint32)
        table[:, 0] = self.episodes
        table[:, 1] = self._poses & 3
        table[:, 2:] = self._views()
        return table.tobytes()

    def picture(self) -> Picture:
        episode = self.episodes.item(0)
        seen = np.zeros(self._grids.shape, np.bool_)
        seen.reshape(-1)[self._places()[0]] = self._views()[0] != rules.UNSEEN
        cells = self._frame(episode)
        width, height = cells.shape
        return as_picture(cells, self._pose(0), rules.NOTHING, seen[episode, :width, :height])

    def _places(self) -> NDArray[np.int64]:
        """For each row, the indices among all the cells of those in its window, column by column."""
        places: NDArray[np.int64] = self._offsets[self._poses & 3] + (self._poses >> 2)[:, None]
        return places

    def _views(self) -> NDArray[np.uint16]:
        """As in MiniGrid, the agent's own cell shows what it carries."""
        views: NDArray[np.uint16] = self._all_cells[self._places()]
        views &= rules.VISIBLE_BITS
        if not self._window.see_through_walls:
            views *= np.array([_in_sight(opaque.tobytes(), self._window.size) for opaque in _BLOCKS_SIGHT[views]])
        views[:, self._own_place] = rules.EMPTY
        for row in self._hands.nonzero()[0].tolist():
            views[row, self._own_place] = self._held[self.episodes.item(row)] & rules.LOOK_BITS
        return views


@lru_cache(maxsize=8)
def _offsets(size: int, side: int) -> NDArray[np.int64]:
    """By direction, what is added to the index of the agent's cell for each cell of the window."""
    column, row = np.indices((size, size)).reshape(2, -1)
    forward = size - 1 - row
    rightward = column - size // 2
    return np.array([(forward * dx - rightward * dy) * side + forward * dy + rightward * dx for dx, dy in rules.AHEAD])


@lru_cache(maxsize=16384)
def _in_sight(opaque: bytes, size: int) -> NDArray[np.bool_]:
    """From each clear cell that it reaches, sight spreads sideways, and to the three nearest cells of the next row."""
    is_clear = ~np.frombuffer(opaque, np.bool_).reshape(size, size)
    seen = np.zeros((size, size), np.bool_)
    pending = [(size // 2, size - 1)]
    while pending:
        column, row = pending.pop()
        if 0 <= column < size and row >= 0 and not seen[column, row]:
            seen[column, row] = True
            if is_clear[column, row]:
                pending += [(column + across, row - up) for across in (-1, 0, 1) for up in (0, 1)]
    return seen.ravel()
