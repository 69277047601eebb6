"""Many discs stepped together."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo._game.domain import Play
from coevo._sandbox.host import Controls

from .._shared.batch import WON, Batch, Picture
from .._shared.codec import with_live
from . import _rules as rules
from ._drawing import as_picture
from ._layout import Layout
from ._observer import Observer


class Simulator(Batch):
    """Array operations find the few boxes near each move, and only those are swept."""

    by_row = ("positions", "_velocities", "_goals", "_closest", "_boxes")

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play) -> None:
        super().__init__([rules.step_limit(layout.size) for layout in layouts], controls, play)
        self._layouts, self._solids = layouts, [layout.solids for layout in layouts]
        self.positions = np.array([layout.start for layout in layouts])
        self._goals = np.array([layout.goal for layout in layouts])
        self._velocities, self._closest = np.zeros_like(self.positions), abs(self.positions - self._goals)
        # Grown, and signed so that one comparison with a move's own bounds tells whether the two overlap.
        self._boxes = np.full((len(layouts), 4, max(map(len, self._solids))), np.inf)
        for row, solids in zip(self._boxes, self._solids, strict=True):
            row[:, : len(solids)] = (np.array(solids) * (1, 1, -1, -1) - rules.RADIUS - 1e-9).T
        self._trail = [layouts[0].start] if len(layouts) == 1 else []

    def observer(self) -> Observer:
        return Observer([(layout.size, layout.goal, layout.boxes) for layout in self._layouts])

    def message(self) -> bytes:
        return with_live(self.episodes, self.state().tobytes())

    def state(self) -> NDArray[np.float64]:
        state = np.empty((len(self.positions), 5))
        state[:, 0:2], state[:, 2:4], state[:, 4] = _pairs(self.positions), _pairs(self._velocities), self._closest
        return state

    def advance(self, actions: Any) -> dict[int, str]:
        moves = np.ascontiguousarray(actions, np.float64).view(np.complex128)[:, 0]
        moves = moves * (rules.SPEED / np.maximum(1, abs(moves)))
        here, there = _pairs(self.positions), _pairs(self.positions + moves)
        bounds = np.concatenate([np.maximum(here, there), -np.minimum(here, there)], axis=1)
        near: dict[int, list[rules.Box]] = {}
        for row, box in np.argwhere((self._boxes < bounds[:, :, None]).all(axis=1)).tolist():
            near.setdefault(row, []).append(self._solids[self.episodes.item(row)][box])
        for row, boxes in near.items():
            moves[row] = rules.reach(self.positions.item(row), moves.item(row), boxes)
        self.positions, self._velocities = self.positions + moves, moves
        distances = abs(self.positions - self._goals)
        self._closest = np.minimum(self._closest, distances)
        if self._trail:
            self._trail.append(self.positions.item(0))
        return dict.fromkeys((distances <= rules.GOAL_RADIUS).nonzero()[0].tolist(), WON)

    def progress(self, row: int) -> float:
        """The share of the solver's way that is spared by going straight to one of its corners."""
        episode, position = self.episodes.item(row), self.positions.item(row)
        plan, solids = self._layouts[episode].plan, self._solids[episode]
        lengths = [abs(after - before) for before, after in pairwise(plan)]
        rests = (
            abs(corner - position) + sum(lengths[at:])
            for at, corner in enumerate(plan)
            if rules.contact(position, corner - position, solids) > 1
        )
        return max(0.0, 1 - min(rests, default=np.inf) / max(sum(lengths), rules.SPEED))

    def picture(self) -> Picture:
        return as_picture(self._layouts[self.episodes.item(0)], self._trail or [self.positions.item(0)])


def _pairs(points: NDArray[np.complex128]) -> NDArray[np.float64]:
    return points.view(np.float64).reshape(-1, 2)
