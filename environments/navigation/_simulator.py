"""Many discs stepped together."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.sandbox.host import Controls

from ..levels.batch import WON, Batch, Picture
from ..levels.codec import with_live
from ..levels.domain import Play
from . import _rules as rules
from ._drawing import as_picture
from ._layout import Layout
from ._observer import Observer


class Simulator(Batch):
    by_row = ("positions", "_velocities", "_goals", "_closest", "_boxes")

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play) -> None:
        super().__init__([rules.step_limit(layout.size) for layout in layouts], controls, play)
        self._layouts, self._solids = layouts, [layout.solids for layout in layouts]
        self.positions = np.array([layout.start for layout in layouts])
        self._goals = np.array([layout.goal for layout in layouts])
        self._velocities, self._closest = np.zeros_like(self.positions), abs(self.positions - self._goals)
        self._boxes = np.full((len(layouts), 4, max(map(len, self._solids))), np.inf)
        for row, solids in zip(self._boxes, self._solids, strict=True):
            row[:, : len(solids)] = np.array(solids).T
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
        shares = contacts(self.positions, moves, self._boxes)
        if (hit := shares <= 1).any():  # it ends a hair short, so that rounding never puts the disc inside
            moves[hit] *= np.maximum(0, shares[hit] - 1e-6 / abs(moves[hit]))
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


def contacts(points: Any, moves: Any, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """`rules.contact` for many discs. `boxes` has each disc's x0, y0, x1 and y1 as rows; only near ones are swept."""
    x, y, reach = points.real[:, None], points.imag[:, None], rules.RADIUS + rules.SPEED
    near = (boxes[:, 0] < x + reach) & (boxes[:, 1] < y + reach) & (boxes[:, 2] > x - reach) & (boxes[:, 3] > y - reach)
    (discs, columns), first = near.nonzero(), np.full(len(points), np.inf)
    if not len(discs):
        return first
    own, point, move = boxes[discs, :, columns].T, _pairs(points)[discs].T, _pairs(moves)[discs].T
    low, high = own[:2] - point, own[2:] - point  # from here on the disc is at the origin, and x and y are rows
    closing = (np.minimum(np.maximum(low, 0), high) * move).sum(axis=0) >= 1e-12
    rate = 1 / np.where(move == 0, 1e-30, move)
    one, other = (low - rules.RADIUS) * rate, (high + rules.RADIUS) * rate
    enter = np.maximum(0, np.minimum(one, other).max(axis=0))
    inside = closing & (enter < np.minimum(1, np.maximum(one, other).min(axis=0)))
    entry = np.minimum(enter, 1) * move
    corner = np.minimum(np.maximum(entry, low), high)
    along, length = (corner * move).sum(axis=0), np.maximum((move * move).sum(axis=0), 1e-30)
    square = along * along - length * ((corner * corner).sum(axis=0) - rules.RADIUS**2)
    rounded = np.where((square > 0) & (along > 0), np.maximum(0, along - np.sqrt(abs(square))) / length, np.inf)
    np.minimum.at(first, discs[inside], np.where((corner != entry).all(axis=0), rounded, enter)[inside])
    return first


def _pairs(points: NDArray[np.complex128]) -> NDArray[np.float64]:
    return points.view(np.float64).reshape(-1, 2)
