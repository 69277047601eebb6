"""The heuristic's side of a rollout, inside the confined child. It is told of one item at a time, and no further."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Arrival = tuple[int, int, int]  # an item, the capacity, and the number of items in its instance


class Packer:
    """Puts each item of one instance where `priority` is highest, exactly as FunSearch's evaluator does.

    There are as many bins as items, and `priority` is shown the room in all that can take the item, the empty ones too.
    Published heuristics depend on that, and on ties going to the first bin.
    """

    def __init__(self, priority: Callable[[int, Any], Any]) -> None:
        self._priority = priority
        self._rooms: Any = None

    def __call__(self, arrival: Arrival) -> int:
        item, capacity, count = arrival
        if self._rooms is None:
            self._rooms = np.full(count, capacity, np.int64)
        rooms = self._rooms
        [fitting] = (rooms >= item).nonzero()
        scores = np.asarray(self._priority(item, rooms[fitting]))
        if scores.dtype.kind not in "biuf":
            raise TypeError("priority must return numbers, one for each of `bins`")
        if scores.ndim and scores.shape != fitting.shape:
            raise ValueError(f"priority must return one number for each of {len(fitting)} bins, not {scores.shape}")
        chosen: int = fitting.item(scores.argmax())
        rooms[chosen] -= item
        return chosen


class Arrivals:
    """The `Observer`. A message has the next item of each instance, or 0 for one that has ended.

    Args:
        shapes: Each instance's capacity and number of items.
    """

    def __init__(self, shapes: Sequence[tuple[int, int]]) -> None:
        self._shapes = shapes

    def __call__(self, message: bytes) -> tuple[list[int], list[Arrival]]:
        items = unpack_numbers(message)
        live = [episode for episode, item in enumerate(items) if item]
        return live, [(items[episode], *self._shapes[episode]) for episode in live]


def pack_numbers(numbers: Sequence[int]) -> bytes:
    """Sizes or the places of bins, four bytes each."""
    return np.array(numbers, "<u4").tobytes()


def unpack_numbers(packed: bytes) -> Sequence[int]:
    """Raises ValueError unless these are whole numbers of four bytes."""
    numbers: list[int] = np.frombuffer(packed, "<u4").tolist()
    return numbers
