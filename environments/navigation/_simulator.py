"""Many discs stepped together."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.sandbox import Controls

from ..levels.batch import WON, Batch, CycleTest, Picture
from ..levels.codec import with_live
from ..levels.episodes import Play
from . import _rules as rules
from ._drawing import as_picture
from ._layout import Layout
from ._observer import Observer

_HAIR = 1e-6  # a move ends this far short of a contact, so that rounding never puts the disc inside a box


class Simulator(Batch):
    """Moves each disc as far as its action asks, or until it touches something."""

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play) -> None:
        super().__init__([layout.max_steps for layout in layouts], controls, play)
        # By episode.
        self._layouts = layouts
        self._solids = [layout.solids for layout in layouts]
        # By row.
        self.positions = np.array([layout.start for layout in layouts])
        self._goals = np.array([layout.goal for layout in layouts])
        self._velocities = np.zeros_like(self.positions)
        self._closest = abs(self.positions - self._goals)
        self._boxes = np.full((len(layouts), 4, max(map(len, self._solids))), np.inf)  # as `contacts` takes them
        for row, solids in zip(self._boxes, self._solids, strict=True):
            row[:, : len(solids)] = np.array(solids).T
        self._cycles = CycleTest(np.full((len(layouts), 1), np.nan), least_gap=2, growth=3, tolerance=1e-5)

        self._trail = [layouts[0].start] if len(layouts) == 1 else []  # only a batch of one is filmed

    def observer(self) -> Observer:
        return Observer([(layout.size, layout.goal, layout.boxes) for layout in self._layouts])

    def message(self) -> bytes:
        return with_live(self.episodes, self._states().tobytes())

    def advance(self, actions: Any) -> dict[int, str]:
        moves = np.ascontiguousarray(actions, np.float64).view(np.complex128)[:, 0]
        moves = moves * (rules.SPEED / np.maximum(1, abs(moves)))
        shares = contacts(self.positions, moves, self._boxes)
        hit = shares <= 1
        if hit.any():
            moves[hit] *= np.maximum(0, shares[hit] - _HAIR / abs(moves[hit]))
        self.positions = self.positions + moves
        self._velocities = moves
        distances = abs(self.positions - self._goals)
        self._closest = np.minimum(self._closest, distances)
        if self._trail:
            self._trail.append(self.positions.item(0))
        arrived = distances <= rules.GOAL_RADIUS
        return dict.fromkeys(arrived.nonzero()[0].tolist(), WON)

    def stalled_rows(self) -> list[int]:
        return self._cycles.repeated_rows(self._states(), self.steps)

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        super().keep_rows(kept)
        self.positions = self.positions[kept]
        self._goals = self._goals[kept]
        self._velocities = self._velocities[kept]
        self._closest = self._closest[kept]
        self._boxes = self._boxes[kept]
        self._cycles.keep_rows(kept)

    def progress(self, row: int) -> float:
        """The share of the solver's way that is spared by going straight to one of its corners."""
        episode = self.episodes.item(row)
        position = self.positions.item(row)
        plan = self._layouts[episode].plan
        legs = [abs(after - before) for before, after in pairwise(plan)]
        remaining = np.inf
        for index, corner in enumerate(plan):
            if rules.contact(position, corner - position, self._solids[episode]) > 1:
                remaining = min(remaining, abs(corner - position) + sum(legs[index:]))
        return max(0.0, 1 - remaining / max(sum(legs), rules.SPEED))

    def picture(self) -> Picture:
        return as_picture(self._layouts[self.episodes.item(0)], self._trail or [self.positions.item(0)])

    def _states(self) -> NDArray[np.float64]:
        """All that changes in each row: its position, its velocity, and how close it has come to the goal."""
        states = np.empty((len(self.positions), 5))
        states[:, 0:2] = _pairs(self.positions)
        states[:, 2:4] = _pairs(self._velocities)
        states[:, 4] = self._closest
        return states


def contacts(points: Any, moves: Any, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """`rules.contact` for many discs at once, whose moves are at most one step long.

    Args:
        points: Each disc's position.
        moves: Each disc's move.
        boxes: For each disc, four rows with the x0, y0, x1 and y1 of its boxes.
    """
    x = points.real[:, None]
    y = points.imag[:, None]
    reach = rules.RADIUS + rules.SPEED
    near = (boxes[:, 0] < x + reach) & (boxes[:, 1] < y + reach) & (boxes[:, 2] > x - reach) & (boxes[:, 3] > y - reach)
    discs, columns = near.nonzero()
    first = np.full(len(points), np.inf)
    if not len(discs):
        return first

    # From here on a column is a disc with one box near it, x and y are rows, and the disc starts at the origin.
    box = boxes[discs, :, columns].T
    point = _pairs(points)[discs].T
    move = _pairs(moves)[discs].T
    low = box[:2] - point
    high = box[2:] - point
    closing = (np.minimum(np.maximum(low, 0), high) * move).sum(axis=0) >= rules.CLOSING

    # When the centre is inside the box that is grown by the radius, with square corners.
    rate = 1 / np.where(move == 0, rules.ALMOST_ZERO, move)
    at_low = (low - rules.RADIUS) * rate
    at_high = (high + rules.RADIUS) * rate
    enter = np.maximum(0, np.minimum(at_low, at_high).max(axis=0))
    leave = np.minimum(1, np.maximum(at_low, at_high).min(axis=0))
    enters = closing & (enter < leave)

    # If it enters beside a corner, what it meets is the circle around that corner, or nothing.
    entry = np.minimum(enter, 1) * move
    corner = np.minimum(np.maximum(entry, low), high)
    beside_corner = (corner != entry).all(axis=0)
    along = (corner * move).sum(axis=0)
    length_squared = np.maximum((move * move).sum(axis=0), rules.ALMOST_ZERO)
    discriminant = along * along - length_squared * ((corner * corner).sum(axis=0) - rules.RADIUS**2)
    root = np.maximum(0, along - np.sqrt(abs(discriminant))) / length_squared
    meet_circle = np.where((discriminant > 0) & (along > 0), root, np.inf)

    np.minimum.at(first, discs[enters], np.where(beside_corner, meet_circle, enter)[enters])
    return first


def _pairs(points: NDArray[np.complex128]) -> NDArray[np.float64]:
    return points.view(np.float64).reshape(-1, 2)
