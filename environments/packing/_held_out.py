"""The held-out suite: instances made from published recipes, and from other families. None is a published file."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ._instance import Instance

_ITEMS = 1000  # in the other families


def _rounded(capacity: int, sizes: Any) -> Instance:
    return Instance.of(capacity, np.rint(sizes).clip(1, capacity))


def _weibull(count: int, rng: Generator) -> Instance:
    """FunSearch's (Romera-Paredes et al., 2024)."""
    return _rounded(100, 45 * rng.weibull(3, count))


def _uniform(count: int, rng: Generator) -> Instance:
    """Falkenauer's (1996), as in OR-Library's binpack1 to binpack4."""
    return Instance.of(150, rng.integers(20, 101, count))


def _triplets(rng: Generator) -> Instance:
    """Falkenauer's, as in binpack8: 167 bins, each cut into three items of at least a quarter."""
    first = rng.integers(380, 491, 167)
    second = rng.integers(250, (1000 - first) // 2 + 1)
    return Instance.of(1000, rng.permutation(np.concatenate([first, second, 1000 - first - second])))


def _lognormal(rng: Generator) -> Instance:
    return _rounded(120, rng.lognormal(np.log(35), 0.5, _ITEMS))


def _exponential(rng: Generator) -> Instance:
    return _rounded(100, 5 + rng.exponential(25, _ITEMS))


def _triangular(rng: Generator) -> Instance:
    return _rounded(200, rng.triangular(20, 50, 140, _ITEMS))


def _few_sizes(rng: Generator) -> Instance:
    """Twelve kinds of item, as in cutting stock."""
    return Instance.of(100, rng.choice(rng.integers(10, 71, 12), _ITEMS))


SUITE: dict[str, Callable[[Generator], Instance]] = {
    **{f"weibull-{count}": partial(_weibull, count) for count in (5000, 10_000)},
    **{f"or-{count}": partial(_uniform, count) for count in (120, 250, 500, 1000)},
    "triplets": _triplets,
    "lognormal": _lognormal,
    "exponential": _exponential,
    "triangular": _triangular,
    "few-sizes": _few_sizes,
}
