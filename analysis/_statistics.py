"""Summaries over seeds. Each takes one score a run, and gives the same answer every time."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 10_000
FEWEST, ENOUGH = 5, 10  # seeds: for any verdict, and for intervals that cover as they should
_Z = 1.959963984540054


def iqm(values: ArrayLike) -> Any:
    """The mean along the last axis, without the lowest and the highest quarter (rounded down)."""
    ordered = np.sort(np.asarray(values, np.float64))
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def interval(values: Sequence[float], expand: bool = True) -> tuple[float, float] | tuple[None, None]:
    """A 95% bootstrap interval for the interquartile mean; none for fewer than three values.

    Plain percentiles are too narrow for few values, so they are moved out as far as Student's t exceeds the normal.
    A bootstrap never leaves its sample, whose whole range covers only 75% at three values; below five it is Student's.
    """
    from scipy.special import ndtr, stdtrit

    if (count := len(values)) < 3:
        return None, None
    if count < FEWEST and expand:
        half = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(count)
        return float(iqm(values)) - half, float(iqm(values)) + half
    picks = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    tail = float(ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))) if expand else 0.025
    low, high = np.quantile(iqm(np.sort(values)[picks]), [tail, 1 - tail])
    return float(low), float(high)


def improvement(first: Sequence[float], second: Sequence[float]) -> tuple[float, float, float]:
    """The chance that a run of `first` scores above one of `second`, ties counting half, and its 95% interval.

    A bootstrap would claim certainty whenever the samples do not overlap. So this is a score interval, like Wilson's,
    with Hanley and McNeil's variance as Newcombe made it symmetric.
    """
    from scipy.optimize import brentq

    chance = float((np.sign(np.subtract.outer(first, second)).mean() + 1) / 2)
    others = (len(first) + len(second)) / 2 - 1

    def excess(p: float) -> float:
        variance = p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p))) / (len(first) * len(second))
        return abs(chance - p) - _Z * math.sqrt(variance)

    low = brentq(excess, 0, chance - 1e-12) if chance > 0 else 0.0
    high = brentq(excess, chance + 1e-12, 1) if chance < 1 else 1.0
    return chance, low, high


def p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Mann and Whitney's two-sided test by permutation, which ties do not upset. It is exact up to nine seeds each."""
    both, count = np.concatenate([first, second]), len(first)
    ranks = np.sign(np.subtract.outer(both, both)).sum(axis=1)  # about their mean, and doubled
    exact = math.comb(len(both), count) <= 5 * RESAMPLES
    if exact:
        picks = np.array(list(combinations(range(len(both)), count)))
    else:
        picks = np.random.default_rng(0).random((5 * RESAMPLES, len(both))).argsort(axis=1)[:, :count]
    extreme = np.count_nonzero(abs(ranks[picks].sum(axis=1)) >= abs(ranks[:count].sum()))
    return float((extreme + (not exact)) / (len(picks) + (not exact)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for their number."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in adjusted]


def at(spent: ArrayLike, values: ArrayLike, when: ArrayLike) -> NDArray[np.float64]:
    """A step curve's values. It begins at no spend."""
    return np.asarray(values, np.float64)[np.searchsorted(spent, when, "right") - 1]


def area(spent: ArrayLike, values: ArrayLike, end: float) -> float:
    """Under a step curve from 0 to `end`, divided by `end`: its mean height."""
    if not end:
        return float(at(spent, values, 0))
    return float(np.diff(np.append(np.minimum(spent, end), end)) / end @ np.asarray(values))
