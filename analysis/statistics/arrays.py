"""Thinning a sequence, and reading a step curve."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
T = TypeVar("T")


def evenly(items: Sequence[T], most: int) -> list[T]:
    """At most `most` evenly spaced items, in order. The last is among them, and the first if there is room for two."""
    backwards = np.linspace(len(items) - 1, 0, min(most, len(items))).round().astype(int)
    return [items[index] for index in backwards[::-1]]


def values_at(spent: ArrayLike, values: ArrayLike, when: ArrayLike) -> Array:
    """Read a step curve.

    Args:
        spent: Where the curve steps, ascending from 0.
        values: Its height from each step on.
        when: Where to read it.
    """
    return np.asarray(values, np.float64)[np.searchsorted(spent, when, "right") - 1]


def area(spent: ArrayLike, values: ArrayLike, end: float) -> float:
    """The area under a step curve from 0 to `end`, divided by `end`: its mean height. See `values_at`."""
    if not end:
        return float(values_at(spent, values, 0))
    widths = np.diff(np.append(np.minimum(spent, end), end))
    return float(widths / end @ np.asarray(values))
