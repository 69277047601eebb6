import math

import numpy as np
import pytest
from coevo.analysis.statistics import holm, improvement, interval, iqm, p_value
from coevo.analysis.statistics.arrays import area
from coevo.analysis.statistics.growth import hypervolume_or_estimate
from coevo.analysis.statistics.pareto import knee
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

SAMPLE = st.lists(st.integers(-5, 5), min_size=1, max_size=8)


@pytest.mark.parametrize(
    ("values", "expected"), [([7], 7), ([1, 2, 6], 3), ([9, 1, 2, 4], 3), ([-1e9, 1, 2, 6, 1e9], 3), (range(8), 3.5)]
)
def test_interquartile_mean_drops_a_quarter_at_each_end(values, expected):
    assert iqm(values) == expected


def test_interval_of_known_samples():
    assert interval([1, 2]) == (None, None)
    assert interval([4] * 6) == (4, 4)
    assert interval([0, 1, 5], expand=False) == (0, 5)  # each end has a chance of 1 in 27, above the tail
    assert interval([0, 1, 5]) == pytest.approx(stats.ttest_1samp([0, 1, 5], 0).confidence_interval())
    # In a large normal sample the 25% trimmed mean has the variance 1.195 / n.
    low, high = interval(stats.norm.ppf((np.arange(400) + 0.5) / 400))
    assert (-low, high) == pytest.approx([1.96 * math.sqrt(1.195 / 400)] * 2, rel=0.05)
    assert interval([3, 1, 4, 1, 5, 9]) == interval([9, 5, 4, 3, 1, 1])


@pytest.mark.filterwarnings("error")
def test_interval_of_huge_scores_is_finite_and_silent():
    assert interval([-1e200, 1e200] * 3) == (-1e200, 1e200)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "least", "plain_most"), [(5, 0.9, 0.93), (10, 0.93, 0.96)])
def test_intervals_cover_in_simulation(count, least, plain_most):
    samples = np.random.default_rng(0).normal(size=(600, 2, count))
    expanded, plain = (np.array([interval(first, expand) for first, _ in samples]) for expand in (True, False))
    assert least < np.mean(expanded.prod(axis=1) < 0) < 0.985
    assert np.mean(plain.prod(axis=1) < 0) < min(plain_most, np.mean(expanded.prod(axis=1) < 0))
    truth, bounds = stats.norm.cdf(1 / math.sqrt(2)), np.array([improvement(a + 1, b)[1:] for a, b in samples])
    assert 0.93 < np.mean((bounds[:, 0] < truth) & (truth < bounds[:, 1])) < 0.995


def test_probability_of_improvement_counts_ties_half_and_is_never_certain():
    assert improvement([1, 2, 3], [2, 2])[0] == 0.5
    assert improvement([3, 5], [1, 4])[0] == 0.75
    chance, low, high = improvement([2] * 5, [1] * 5)
    assert (chance, high) == (1, 1)
    assert 0.5 < low < 0.7
    # With one run each it is Wilson's interval for one win.
    assert improvement([1], [0])[1] == pytest.approx(1 / (1 + 1.959964**2))


@given(SAMPLE, SAMPLE)
def test_comparison_is_symmetric_and_agrees_with_scipy(first, second):
    chance, low, high = improvement(first, second)
    assert improvement(second, first) == pytest.approx((1 - chance, 1 - high, 1 - low))
    assert chance == pytest.approx(stats.mannwhitneyu(first, second).statistic / len(first) / len(second))
    assert p_value(first, second) == p_value(second, first)


def test_p_values_are_exact():
    assert p_value(range(5), range(5, 10)) == pytest.approx(2 / 252)
    assert p_value([1, 1, 1], [1, 1]) == 1
    assert p_value([0, 0, 0, 1], [1, 1, 1, 1]) == 10 / 70  # as Fisher's exact test
    fisher = stats.fisher_exact([[9, 3], [4, 8]]).pvalue  # too many splits to try them all
    assert p_value([0] * 9 + [1] * 3, [0] * 4 + [1] * 8) == pytest.approx(fisher, abs=0.005)
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_area_is_the_mean_height_of_the_steps():
    assert area([0, 2, 6, 20], [1, 3, 5, 99], 10) == pytest.approx((2 * 1 + 4 * 3 + 4 * 5) / 10)
    assert area([0, 0], [1, 2], 0) == area([0, 0], [1, 2], 5) == 2


def test_hypervolume_of_boxes():
    assert hypervolume_or_estimate(np.array([[1.0, 3], [2, 2], [3, 1], [0, 9]]), np.array([4.0, 4])) == 6
    assert hypervolume_or_estimate(np.array([[5.0, 5]]), np.array([4.0, 4])) == 0
    scales, two = 10.0 ** np.arange(-3, 4), np.array([[0, 0.5, 0, 0, 0, 0, 0], [0.5, 0, 0, 0, 0, 0, 0]])
    assert hypervolume_or_estimate(two * scales, scales) == pytest.approx(0.75, rel=0.02)  # estimated


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([(0, 0), (1, 70), (2, 90), (10, 100)], 2),
        ([(0, 0), (5, 50), (10, 100)], None),
        ([(0, 0), (8, 10), (10, 100)], None),
        ([(0, 0), (0, 0), (1, 1)], None),
    ],
)
def test_knee_is_furthest_from_the_chord_toward_the_ideal(points, expected):
    front = [{"id": str(at), "objectives": {"cost": cost, "gain": gain}} for at, (cost, gain) in enumerate(points)]
    assert knee(front, {"cost": "min", "gain": "max"}) == (expected and str(expected))
