"""Shortest routes on a grid. A set of cells is one integer, with cell (x, y) at bit `x * stride + y`.

`stride` is the height. A shift can wrap from one column into the next only outside the walls that hold the agent.
"""

from bisect import bisect_left
from functools import cache

from ._rules import FORWARD, LEFT, RIGHT, Action


def cell_set(plane: bytes, *values: int) -> int:
    """The cells whose byte in `plane` is one of `values`."""
    return int(plane.translate(_digits(values))[::-1], 2)


@cache
def _digits(values: tuple[int, ...]) -> bytes:
    """A translation table from these bytes to the digit 1, and from all others to 0."""
    digits = bytearray(b"0" * 256)
    for value in values:
        digits[value] = ord("1")
    return bytes(digits)


def members(cells: int) -> list[int]:
    """The indices of the cells in a set, in rising order."""
    found = []
    while cells:
        lowest = cells & -cells
        found.append(lowest.bit_length() - 1)
        cells ^= lowest
    return found


def offset(direction: int, stride: int) -> int:
    """What a step in a direction adds to a cell's index."""
    return (stride, 1, -stride, -1)[direction]


def beside(cells: int, stride: int) -> int:
    """The cells that touch any of these."""
    return cells << 1 | cells >> 1 | cells << stride | cells >> stride


def flood(start: int, free: int, stride: int) -> int:
    """`start` and all of `free` that connects to it."""
    region = start
    while True:
        touching = region << 1 | region >> 1 | region << stride | region >> stride  # `beside`, without the call
        grown = region | (touching & free)
        if grown == region:
            return region
        region = grown


def approaches(cells: int, stride: int) -> tuple[int, int, int, int]:
    """For each direction, the cells from which an agent that looks that way faces one of these."""
    return cells >> stride, cells >> 1, cells << stride, cells << 1


class Routes:
    """Shortest routes, turns included, by a breadth-first search backward from their ends.

    Args:
        ends: The set of cells of which the agent is to face one.
        free: The set of cells that it can walk on.
        stride: The grid's height.
        directions: The directions in which it may look at the end.
    """

    def __init__(self, ends: int, free: int, stride: int, directions: tuple[int, ...] = (0, 1, 2, 3)) -> None:
        self._free = free
        self._stride = stride
        # _within[k][d]: the cells from which, looking in direction d, k actions are enough. Grown on demand.
        arrived = [0, 0, 0, 0]
        before_ends = approaches(ends, stride)
        for direction in directions:
            arrived[direction] = before_ends[direction] & free
        self._within = [tuple(arrived)]
        self._complete = False

    def distance(self, cell: int, direction: int) -> int | None:
        """The number of actions on the route from a pose, or None if there is no route."""
        within = self._within
        if within[-1][direction] >> cell & 1:
            return bisect_left(within, 1, key=lambda layer: layer[direction] >> cell & 1)
        free = self._free
        stride = self._stride
        while not self._complete:
            last = within[-1]
            east, south, west, north = last
            vertical = south | north
            horizontal = east | west
            # A pose is in the next layer if it is in this one, or if a turn or a step leads into this one.
            layer = (
                east | vertical | (east >> stride & free),
                south | horizontal | (south >> 1 & free),
                west | vertical | (west << stride & free),
                north | horizontal | (north << 1 & free),
            )
            self._complete = layer == last
            within.append(layer)
            if layer[direction] >> cell & 1:
                return len(within) - 1
        return None

    def first_action(self, cell: int, direction: int, distance: int) -> Action:
        """The action that gets closer from a pose at that distance, which is above 0."""
        closer = self._within[distance - 1]
        ahead = cell + offset(direction, self._stride)
        if ahead >= 0 and closer[direction] >> ahead & 1:
            return FORWARD
        return LEFT if closer[direction - 1] >> cell & 1 else RIGHT

    def walk(self, cell: int, direction: int) -> tuple[bytes, int, int] | None:
        """The whole route, and the cell and direction that it ends in."""
        distance = self.distance(cell, direction)
        if distance is None:
            return None
        actions = bytearray()
        for remaining in range(distance, 0, -1):
            action = self.first_action(cell, direction, remaining)
            actions.append(action)
            if action is FORWARD:
                cell += offset(direction, self._stride)
            else:
                direction = (direction + (1 if action is RIGHT else 3)) % 4
        return bytes(actions), cell, direction
