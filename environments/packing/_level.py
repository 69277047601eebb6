"""What a generator builds with, inside the confined child. `_admission` checks what comes out.

The helpers' signatures are the grammar of offline search, and their docstrings go into prompts.
"""

import operator
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator

CAPACITIES = range(10, 1001)
MOST_SIZES = 10_000
Parts = Annotated[int, range(1, 6)]
_PART = 100  # sizes


class Level:
    """Bins of a capacity from 10 to 1,000, and a pool of item sizes that is empty at first."""

    def __init__(self, capacity: Annotated[int, range(50, 201, 10)]) -> None:
        self.capacity = operator.index(capacity)
        self._sizes: list[int] = []

    def add(self, sizes: Iterable[float]) -> None:
        """Put sizes into the pool, which holds up to 10,000. Each is rounded, and clipped to 1 and the capacity."""
        rounded = np.rint(np.array(list(sizes), float))
        if not np.isfinite(rounded).all():
            raise ValueError("a size must be a finite number")
        self._sizes += rounded.clip(1, self.capacity).astype(int).ravel().tolist()

    def _plain(self) -> list[Any]:
        return [self.capacity, self._sizes]


def uniform(
    level: Level,
    rng: Generator,
    low: Annotated[int, range(0, 56, 5)],
    width: Annotated[int, range(10, 101, 10)],
    parts: Parts,
) -> None:
    """Add 100 x `parts` sizes between `low` and `low + width` percent of the capacity, but no more than it."""
    level.add(rng.uniform(low, min(100, low + width), _PART * parts) * level.capacity / 100)


def bell(
    level: Level,
    rng: Generator,
    mean: Annotated[int, range(10, 71, 5)],
    spread: Annotated[int, range(2, 21, 3)],
    parts: Parts,
) -> None:
    """Add 100 x `parts` sizes from a normal distribution. `mean` and `spread` are in percent of the capacity."""
    level.add(rng.normal(mean, spread, _PART * parts) * level.capacity / 100)


BUILDERS = (uniform, bell)
