"""Estimates, intervals and tests over seeds. Each takes one score a run, and gives the same answer every time.

scipy is imported where it is used: `scipy.stats` takes most of a second, which every finished run would have to wait.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coevo.search import student_interval

from .arrays import Array

SEEDS_FOR_AN_INTERVAL = 3  # that of two is too wide to say anything, and would flatten a figure
SEEDS_FOR_A_VERDICT = 5
SEEDS_FOR_COVERAGE = 10  # from here on, intervals hold the truth as often as they should

_SEEDS_FOR_A_BOOTSTRAP = 5
_TAIL = 0.025  # on each side of a 95% interval
_RESAMPLES = 10_000
_PERMUTATIONS = 50_000
_MOST_EXACT_PAIRS = 10_000  # of runs; the time for the exact distribution grows with their square


def iqm(values: ArrayLike, axis: int = -1) -> Any:
    """The interquartile mean: the mean without the lowest and the highest quarter, rounded down.

    Args:
        values: The scores.
        axis: The axis of `values` that goes over seeds.
    """
    scores = np.asarray(values, np.float64)
    if scores.shape[axis] < 4:  # nothing is trimmed, so a single run's figures can do without scipy.stats
        return scores.mean(axis=axis)
    from scipy.stats import trim_mean

    return trim_mean(scores, 0.25, axis=axis)


def interval(values: Sequence[float], expand: bool = True) -> tuple[float, float] | tuple[None, None]:
    """A 95% bootstrap interval for the interquartile mean.

    Plain percentiles are too narrow for few values, so they are moved out as far as Student's t exceeds the normal.
    A bootstrap never leaves its sample, whose whole range covers only 75% at three values; below five it is Student's.

    Args:
        values: The scores.
        expand: False gives the plain percentile bootstrap, to measure this one against.

    Returns:
        The bounds, which are None for fewer than three values.
    """
    count = len(values)
    if count < SEEDS_FOR_AN_INTERVAL:
        return None, None
    if expand and count < _SEEDS_FOR_A_BOOTSTRAP:
        return _student_around_iqm(values)
    from scipy import special, stats

    tail = _TAIL
    if expand:
        tail = float(special.ndtr(math.sqrt(count / (count - 1)) * special.stdtrit(count - 1, _TAIL)))
    with np.errstate(over="ignore"):  # huge scores overflow the standard error, which is not used
        result = stats.bootstrap(
            (np.sort(values),),  # so that the runs' order does not matter
            iqm,
            n_resamples=_RESAMPLES,
            confidence_level=1 - 2 * tail,
            method="percentile",
            rng=np.random.default_rng(0),
        )
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


def _student_around_iqm(values: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    student = student_interval([float(value) for value in values])
    if student["high"] is None:
        return None, None
    half_width = student["high"] - student["value"]
    middle = float(iqm(values))
    return middle - half_width, middle + half_width


def improvement(first: Sequence[float], second: Sequence[float]) -> tuple[float, float, float]:
    """The probability that a run of `first` scores above a run of `second`, ties counting half.

    A bootstrap would claim certainty whenever the samples do not overlap. So the interval is a score interval, like
    Wilson's, with Hanley and McNeil's variance as Newcombe made it symmetric. scipy has none such.

    Returns:
        The probability, and the lower and upper bound of its 95% interval.
    """
    from scipy.optimize import brentq
    from scipy.special import ndtri

    observed = float((np.sign(np.subtract.outer(first, second)).mean() + 1) / 2)
    mean_size = (len(first) + len(second)) / 2
    pairs = len(first) * len(second)
    z = float(ndtri(1 - _TAIL))

    def beyond_the_margin(p: float) -> float:
        variance = p * (1 - p) * (1 + (mean_size - 1) * ((1 - p) / (2 - p) + p / (1 + p))) / pairs
        return abs(observed - p) - z * math.sqrt(variance)

    step = 1e-12  # an observed 0 or 1 is itself a root
    low = brentq(beyond_the_margin, 0, observed - step) if observed > 0 else 0.0
    high = brentq(beyond_the_margin, observed + step, 1) if observed < 1 else 1.0
    return observed, low, high


def p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """The p-value of Mann and Whitney's two-sided test, by permutation, that two samples have one distribution.

    It is exact up to a hundred seeds each; if any scores are tied, up to nine each.
    """
    from scipy import stats

    both = np.concatenate([first, second])
    tied = len(np.unique(both)) < len(both)
    if not tied and len(first) * len(second) <= _MOST_EXACT_PAIRS:
        return float(stats.mannwhitneyu(first, second, method="exact").pvalue)
    ranks = stats.rankdata(both)
    return _share_as_extreme(ranks - ranks.mean(), len(first))


def _share_as_extreme(centred_ranks: Array, count: int) -> float:
    """How often `count` of the ranks sum to as far from 0 as the first `count` do.

    scipy's exact test is wrong for ties, and its `permutation_test` takes five times as long as this.
    """
    total = len(centred_ranks)
    if math.comb(total, count) <= _PERMUTATIONS:
        picks = np.array(list(combinations(range(total), count)))
    else:
        shuffled = np.random.default_rng(0).random((_PERMUTATIONS, total)).argsort(axis=1)
        picks = np.vstack([np.arange(count), shuffled[:, :count]])  # the observed split counts too, so p is never 0
    observed = abs(centred_ranks[:count].sum())
    return float(np.mean(abs(centred_ranks[picks].sum(axis=1)) >= observed))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, adjusted for their number by Holm's method, which scipy lacks."""
    ascending = np.argsort(p_values)
    remaining = np.arange(len(p_values), 0, -1)
    adjusted = np.empty(len(p_values))
    adjusted[ascending] = np.maximum.accumulate(np.take(p_values, ascending) * remaining)
    return [min(1.0, float(p)) for p in adjusted]
