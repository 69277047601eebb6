"""Many episodes stepped together, under MiniGrid's rules. `_poses` has the encoding that makes it fast."""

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
from ._poses import EVENT, HANDS_FULL, poses_for
from ._progress import progress


class Simulator(Batch):
    """Turns and moves are array operations. The rarer events, which change a cell or end an episode, are a loop.

    What a level does not fill of its grid blocks the way. That is at least `margin` cells beyond its far sides.
    """

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play, margin: int = 0) -> None:
        super().__init__([layout.max_steps for layout in layouts], controls, play)
        count = len(layouts)
        self._tables = poses_for(max(max(layout.frame) for layout in layouts) + margin)
        side = self._tables.side
        # By episode.
        self._layouts = layouts
        self._grids = np.zeros((count, side, side), np.uint16)
        for grid, layout in zip(self._grids, layouts, strict=True):
            grid[: layout.size[0], : layout.size[1]] = layout.cells
        self._all_cells = self._grids.reshape(-1)  # a view
        self._held = [rules.NOTHING] * count
        self._changed_places: list[set[tuple[int, int]]] = [set() for _ in layouts]
        self._change_hashes = np.zeros(count, np.int64)  # of how each grid differs from its start
        # By row.
        self._poses = np.array([self._tables.encode(at, *layouts[at].agent) for at in range(count)], np.int64)
        self._hands = np.zeros(count, np.int64)  # 0 or HANDS_FULL
        self._cycles = CycleTest(self._poses.copy(), least_gap=4, growth=4)

        self._unsent_changes: list[bytes] = []

    def observer(self) -> Any:
        """Call it before the first step: later messages hold only what has changed."""
        frames = [self._frame(episode) for episode in range(len(self._layouts))]
        return Observer(frames, [layout.target for layout in self._layouts])

    def message(self) -> bytes:
        changes = self._unsent_changes
        self._unsent_changes = []
        decoded = self._tables.decoded
        poses = decoded.take(self._poses & (len(decoded) - 1), axis=0)
        return b"".join([len(changes).to_bytes(4), *changes, poses.tobytes("F")])

    def advance(self, actions: NDArray[np.uint8]) -> dict[int, str]:
        poses = self._poses
        tables = self._tables
        directions = poses & 3
        ahead = (poses + tables.stride[directions]) >> 2
        cells = self._all_cells[ahead]
        changes = tables.changes[directions + self._hands + ((cells & rules.VISIBLE_BITS) << 6) + (actions << 2)]
        endings = {}
        for row in (changes == EVENT).nonzero()[0].tolist():
            cell = cells.item(row)
            action = actions.item(row)
            if action == rules.FORWARD:
                changes[row] = tables.stride[directions[row]]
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
        return self._tables.decode(self._poses.item(row))

    def _frame(self, episode: int) -> NDArray[np.uint16]:
        """The cells that the episode's image shows."""
        width, height = self._layouts[episode].frame
        return self._grids[episode, :width, :height]

    def _interact(self, row: int, index: int, cell: int, action: int) -> bool:
        """Apply the action to the cell at `index` among all the cells, and say whether that wins."""
        episode, index_in_grid = divmod(index, self._tables.side**2)
        after, held = rules.interact(action, cell, self._held[episode])
        if after == cell:
            return False
        x, y = divmod(index_in_grid, self._tables.side)
        self._all_cells[index] = after
        self._held[episode] = held
        self._hands[row] = HANDS_FULL if held else 0
        self._changed_places[episode].add((x, y))
        self._change_hashes[episode] ^= hash((index_in_grid, cell)) ^ hash((index_in_grid, after))
        self._unsent_changes.append(CHANGE.pack(row, x, y, after & rules.VISIBLE_BITS, held & rules.LOOK_BITS))
        return held != rules.NOTHING and held & rules.LOOK_BITS == self._layouts[episode].target
