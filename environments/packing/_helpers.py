"""Optional helpers for heuristics. Each adds one feature of a bin to its score, times a weight that search must find.

Their signatures are the grammar of offline search, and their docstrings go into prompts. A feature is an array that is
indexed by the room that a bin would have left, so its cost does not grow with the number of bins.
"""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Weight = Annotated[int, range(-9, 10)]
Feature = NDArray[np.float64]
_REFRESH = 16  # items, after which the features of the sizes so far are worked out again
_MOST_ALIKE = 10  # bins; more count as this many


class History:
    """What has been seen of an instance. Make one at the top level: `history = History()`."""

    def __init__(self) -> None:
        self._seen = 0
        self._features: dict[object, Feature] = {}
        self._begin(0)

    def rate(self, item: int, bins: NDArray[np.int64]) -> "Rating":
        """Call it once for each item. It gives a `rating` in which each bin has the score 0. Return `rating.scores()`,
        which also notes that the item goes to the bin with the highest."""
        if not self._seen:
            self._begin(int(bins.max()))
        self._sizes[item] += 1
        if self._seen % _REFRESH == 0:
            self._fitting = self._sizes.cumsum() / (self._seen + 1)
            self._features.clear()
        self._seen += 1
        return Rating(self, item, bins)

    def _begin(self, capacity: int) -> None:
        """The first item shows the capacity."""
        self._capacity = capacity
        self._sizes = np.zeros(capacity + 1)  # how many items have had each size
        self._fitting = np.zeros(capacity + 1)  # the share of the items that fit into each room
        self._bins = np.zeros(capacity + 1)  # how many bins that are in use, and not full, have each room
        self._alike = np.zeros(capacity + 1)  # the same as a feature

    def _count_bin(self, room: int, change: int) -> None:
        if 0 < room < self._capacity:
            count = self._bins.item(room) + change
            self._bins[room] = count
            self._alike[room] = min(count, _MOST_ALIKE) / _MOST_ALIKE


class Rating:
    """The scores for one item, by the room that a bin would have left."""

    def __init__(self, history: History, item: int, bins: NDArray[np.int64]) -> None:
        self._history = history
        self._capacity = history._capacity
        self._item = item
        self._bins = bins
        self._scores = np.zeros(self._capacity + 1)

    def scores(self) -> Feature:
        left = self._bins - self._item
        scores = self._scores.take(left)
        room = left.item(scores.argmax())
        self._history._count_bin(room + self._item, -1)
        self._history._count_bin(room, 1)
        return scores


def weigh_room(rating: Rating, weight: Weight) -> None:
    """The room that the bin would have left, as a share of the capacity."""
    rating._scores += _rising(rating._capacity, weight)


def weigh_band(
    rating: Rating, weight: Weight, low: Annotated[int, range(0, 41, 2)], width: Annotated[int, range(2, 31, 4)]
) -> None:
    """A quarter if the room left would be above `low` and at most `low + width` percent of the capacity, else 0."""
    rating._scores += _band(rating._capacity, weight, low, width)


def weigh_empty(rating: Rating, weight: Weight) -> None:
    """A tenth if the bin is still empty, else 0."""
    rating._scores[rating._capacity - rating._item] += weight / 10


def weigh_fillers(rating: Rating, weight: Weight, slack: Annotated[int, range(2, 21, 3)]) -> None:
    """The share of the items so far that would fill the room left to within `slack` percent of the capacity."""
    history = rating._history
    key = (weight, slack)
    if key not in history._features:
        fitting = history._fitting
        too_small = np.arange(len(fitting)) - 1 - slack * rating._capacity // 100
        history._features[key] = weight * (fitting - fitting[too_small.clip(0)])
    rating._scores += history._features[key]


def weigh_misfits(rating: Rating, weight: Weight) -> None:
    """The room left as a share of the capacity, times the share of the items so far that would not fit into it."""
    history = rating._history
    if weight not in history._features:
        history._features[weight] = _rising(rating._capacity, weight) * (1 - history._fitting)
    rating._scores += history._features[weight]


def weigh_alike_before(rating: Rating, weight: Weight) -> None:
    """A tenth for each bin in use that has the room that this one has now, up to 1."""
    item = rating._item
    rating._scores[:-item] += weight * rating._history._alike[item:]


def weigh_alike_after(rating: Rating, weight: Weight) -> None:
    """A tenth for each bin in use, and not full, that has the room that this one would have left, up to 1."""
    rating._scores += weight * rating._history._alike


HELPERS: tuple[Any, ...] = (
    History,
    weigh_room,
    weigh_band,
    weigh_empty,
    weigh_fillers,
    weigh_misfits,
    weigh_alike_before,
    weigh_alike_after,
)


def policy_names(helpers: bool) -> dict[str, object]:
    """What a heuristic finds in its globals."""
    return {helper.__name__: helper for helper in HELPERS} if helpers else {}


@lru_cache(maxsize=256)
def _rising(capacity: int, weight: float) -> Feature:
    return np.linspace(0, weight, capacity + 1, dtype=np.float64)


@lru_cache(maxsize=256)
def _band(capacity: int, weight: float, low: float, width: float) -> Feature:
    hundredfold = 100 * np.arange(capacity + 1)
    return np.where((low * capacity < hundredfold) & (hundredfold <= (low + width) * capacity), weight / 4, 0.0)
