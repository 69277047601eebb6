"""Where agents stand and look, as integers, on which the simulator's speed rests.

A *pose* has the episode, x, y and direction in its bits, in that order, so that a turn or a move is an addition, which
is looked up in a table. Every episode has a square grid whose side is a power of two, so that `pose >> 2` is the index
of the agent's cell among all the cells.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules

EVENT = 1 << 40  # stands in the table where more happens than a turn or a move
HANDS_FULL = 32  # what full hands add to an index into the table
_SMALLEST_SIDE = 32


class Poses:
    """The tables for grids of one side.

    Attributes:
        side: Of a grid.
        stride: What a move adds to a pose, by direction.
        decoded: The x, y and direction of each pose of the first episode.
        changes: What is added to a pose, at `cell ahead << 6 | hands are full << 5 | action << 2 | direction`.
    """

    def __init__(self, side: int) -> None:
        self.side = side
        self.stride = np.array([4 * (dx * side + dy) for dx, dy in rules.AHEAD])
        self.decoded = np.indices((side, side, 4), np.uint8).reshape(3, -1).T.copy()
        self.changes = self._changes()

    def encode(self, episode: int, x: int, y: int, direction: int) -> int:
        return ((episode * self.side + x) * self.side + y) * 4 + direction

    def decode(self, pose: int) -> tuple[int, int, int]:
        """The x, y and direction."""
        x, y, direction = self.decoded[pose % len(self.decoded)].tolist()
        return x, y, direction

    def _changes(self) -> NDArray[np.int64]:
        table = np.zeros((rules.VISIBLE_BITS + 1, 2, 8, 4), np.int64)
        table[:, :, rules.LEFT] = (3, -1, -1, -1)
        table[:, :, rules.RIGHT] = (1, 1, 1, -3)
        for cell in range(len(table)):
            if rules.kind_of(cell) in (rules.GOAL, rules.LAVA):
                table[cell, :, rules.FORWARD] = EVENT
            elif rules.can_enter(cell):
                table[cell, :, rules.FORWARD] = self.stride
            # Of all that hands can hold, the key that fits does the most. An event may turn out to change nothing.
            fitting_key = rules.encode(rules.KEY, rules.colour_of(cell))
            for hands, held in enumerate((rules.NOTHING, fitting_key)):
                for action in (rules.PICKUP, rules.DROP, rules.TOGGLE):
                    if rules.interact(action, cell, held) != (cell, held):
                        table[cell, hands, action] = EVENT
        return table.ravel()


def poses_for(longest_side: int) -> Poses:
    """The tables for the smallest grids that are at least so wide."""
    return _poses(max(_SMALLEST_SIDE, 1 << (longest_side - 1).bit_length()))


_poses = cache(Poses)
