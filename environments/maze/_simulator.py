"""Many episodes stepped together, under MiniGrid's rules.

The speed comes from two encodings. A *pose* is one integer, `episode << 12 | x << 7 | y << 2 | direction`, so that a
turn or a move is an addition, which is looked up in a table. And every episode has a grid of 32x32 cells, so that
`pose >> 2` is the index of the agent's cell among all the cells. What a level does not fill blocks the way.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.sandbox import Controls

from ..levels.batch import WON, Batch, CycleTest, Picture
from ..levels.episodes import Play
from . import _rules as rules
from ._drawing import as_picture
from ._layout import Layout
from ._observer import CHANGE, Observer
from ._progress import progress

_SIDE = 32
_GRID_CELLS = _SIDE * _SIDE
_POSES_PER_EPISODE = 4 * _GRID_CELLS
_EVENT = 1 << 40  # stands in the table where more happens than a turn or a move
_HANDS_FULL = 32  # what full hands add to an index into the table


def _encode_pose(episode: int, x: int, y: int, direction: int) -> int:
    return episode << 12 | x << 7 | y << 2 | direction


def _decode_pose(pose: int) -> tuple[int, int, int]:
    """The x, y and direction."""
    return pose >> 7 & 31, pose >> 2 & 31, pose & 3


_STRIDE = np.array([(dx << 7) + (dy << 2) for dx, dy in rules.AHEAD])  # what a move adds to a pose, by direction
_DECODED_POSES = np.array([_decode_pose(pose) for pose in range(_POSES_PER_EPISODE)], np.uint8)


def _pose_changes() -> NDArray[np.int64]:
    """What is added to a pose, at the index `cell ahead << 6 | hands are full << 5 | action << 2 | direction`."""
    table = np.zeros((rules.VISIBLE_BITS + 1, 2, 8, 4), np.int64)
    table[:, :, rules.LEFT] = (3, -1, -1, -1)
    table[:, :, rules.RIGHT] = (1, 1, 1, -3)
    for cell in range(len(table)):
        if rules.kind_of(cell) in (rules.GOAL, rules.LAVA):
            table[cell, :, rules.FORWARD] = _EVENT
        elif rules.can_enter(cell):
            table[cell, :, rules.FORWARD] = _STRIDE
        # Of all that hands can hold, the key that fits does the most. An event may turn out to change nothing.
        fitting_key = rules.encode(rules.KEY, rules.colour_of(cell))
        for hands, held in enumerate((rules.NOTHING, fitting_key)):
            for action in (rules.PICKUP, rules.DROP, rules.TOGGLE):
                if rules.interact(action, cell, held) != (cell, held):
                    table[cell, hands, action] = _EVENT
    return table.ravel()


_POSE_CHANGES = _pose_changes()


class Simulator(Batch):
    """Turns and moves are array operations. The rarer events, which change a cell or end an episode, are a loop."""

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play) -> None:
        super().__init__([layout.max_steps for layout in layouts], controls, play)
        count = len(layouts)
        # By episode.
        self._layouts = layouts
        self._grids = np.zeros((count, _SIDE, _SIDE), np.uint16)
        for grid, layout in zip(self._grids, layouts, strict=True):
            grid[: layout.size[0], : layout.size[1]] = layout.cells
        self._all_cells = self._grids.reshape(-1)  # a view
        self._held = [rules.NOTHING] * count
        self._changed_places: list[set[tuple[int, int]]] = [set() for _ in layouts]
        self._change_hashes = np.zeros(count, np.int64)  # of how each grid differs from its start
        # By row.
        self._poses = np.array([_encode_pose(episode, *layouts[episode].agent) for episode in range(count)], np.int64)
        self._hands = np.zeros(count, np.int64)  # 0 or _HANDS_FULL
        self._cycles = CycleTest(self._poses.copy(), least_gap=4, growth=4)

        self._unsent_changes: list[bytes] = []

    def observer(self) -> Observer:
        """Call it before the first step: later messages hold only what has changed."""
        frames = [self._frame(episode) for episode in range(len(self._layouts))]
        return Observer(frames, [layout.target for layout in self._layouts])

    def message(self) -> bytes:
        changes = self._unsent_changes
        self._unsent_changes = []
        poses = _DECODED_POSES.take(self._poses & (_POSES_PER_EPISODE - 1), axis=0)
        return b"".join([len(changes).to_bytes(4), *changes, poses.tobytes("F")])

    def advance(self, actions: NDArray[np.uint8]) -> dict[int, str]:
        poses = self._poses
        directions = poses & 3
        ahead = (poses + _STRIDE[directions]) >> 2
        cells = self._all_cells[ahead]
        changes = _POSE_CHANGES[directions + self._hands + ((cells & rules.VISIBLE_BITS) << 6) + (actions << 2)]
        endings = {}
        for row in (changes == _EVENT).nonzero()[0].tolist():
            cell = cells.item(row)
            action = actions.item(row)
            if action == rules.FORWARD:
                changes[row] = _STRIDE[directions[row]]
                endings[row] = "walked into lava" if cell == rules.LAVA else WON
            else:
                changes[row] = 0
                if self._interact(row, ahead.item(row), cell, action):
                    endings[row] = WON
        poses += changes
        return endings

    def stalled_rows(self) -> list[int]:
        return self._cycles.repeated_rows(self._poses ^ self._change_hashes[self.episodes], self.steps)

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        super().keep_rows(kept)
        self._poses = self._poses[kept]
        self._hands = self._hands[kept]
        self._cycles.keep_rows(kept)
        for row in (~kept).nonzero()[0].tolist():
            self._unsent_changes.append(CHANGE.pack(row, 0, 0, rules.NOTHING, rules.NOTHING))

    def progress(self, row: int) -> float:
        episode = self.episodes.item(row)
        return progress(self._layouts[episode], self._changed_places[episode], self._pose(row))

    def credit(self, row: int, payoff: float) -> float:
        """Unless progress is asked for, not even a win has any."""
        return super().credit(row, payoff) if self.play.progress else 0.0

    def signals(self) -> tuple[float, bool, bool, dict[str, Any]]:
        """Exactly MiniGrid's, in which an episode that ends at its last step is both terminated and truncated."""
        outcome = self.outcomes.get(0)
        won = bool(outcome and outcome.payoff)
        x, y, _ = self._pose(0)
        in_lava = self._grids.item(0, x, y) == rules.LAVA
        limit = self._layouts[0].max_steps
        reward = 1 - 0.9 * (self.steps / limit) if won else 0.0
        return reward, won or in_lava, self.steps >= limit, {"is_success": won}

    def picture(self) -> Picture:
        episode = self.episodes.item(0)
        return as_picture(self._frame(episode), self._pose(0), self._layouts[episode].target)

    def situation(self) -> str:
        """The agent of a batch of one, in words."""
        x, y, direction = self._pose(0)
        dx, dy = rules.AHEAD[direction]
        ahead = rules.name(self._grids.item(0, x + dx, y + dy))
        return f"at ({x}, {y}), direction {direction}, ahead {ahead}, carrying {rules.name(self._held[0])}"

    def _pose(self, row: int) -> tuple[int, int, int]:
        return _decode_pose(self._poses.item(row))

    def _frame(self, episode: int) -> NDArray[np.uint16]:
        """The cells that the episode's image shows."""
        width, height = self._layouts[episode].frame
        return self._grids[episode, :width, :height]

    def _interact(self, row: int, index: int, cell: int, action: int) -> bool:
        """Apply the action to the cell at `index` among all the cells, and say whether that wins."""
        episode, index_in_grid = divmod(index, _GRID_CELLS)
        after, held = rules.interact(action, cell, self._held[episode])
        if after == cell:
            return False
        x, y = divmod(index_in_grid, _SIDE)
        self._all_cells[index] = after
        self._held[episode] = held
        self._hands[row] = _HANDS_FULL if held else 0
        self._changed_places[episode].add((x, y))
        self._change_hashes[episode] ^= hash((index_in_grid, cell)) ^ hash((index_in_grid, after))
        self._unsent_changes.append(CHANGE.pack(row, x, y, after & rules.VISIBLE_BITS, held & rules.LOOK_BITS))
        return held != rules.NOTHING and held & rules.LOOK_BITS == self._layouts[episode].target
