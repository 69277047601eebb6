"""An instance on the trusted side, with the two packings that a heuristic's is held against."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import NamedTuple

MAX_CAPACITY = 100_000
MAX_ITEMS = 100_000


class Instance(NamedTuple):
    """Items in their order of arrival.

    Attributes:
        capacity: Of every bin.
        items: Their sizes, each from 1 to the capacity.
        offline: The bins that best fit decreasing takes, which sees all items first.
    """

    capacity: int
    items: tuple[int, ...]
    offline: int

    @classmethod
    def of(cls, capacity: int, items: Iterable[int]) -> "Instance":
        sizes = tuple(map(int, items))
        return cls(capacity, sizes, _best_fit(capacity, sorted(sizes, reverse=True)))

    @property
    def lower_bound(self) -> int:
        """The total size over the capacity, rounded up."""
        return -(-sum(self.items) // self.capacity)


def _best_fit(capacity: int, items: Iterable[int]) -> int:
    rooms: list[int] = []  # of the bins in use, in rising order
    for item in items:
        tightest = bisect_left(rooms, item)
        room = rooms.pop(tightest) if tightest < len(rooms) else capacity
        insort(rooms, room - item)
    return len(rooms)
