import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import coevo
from coevo.game.solvers import best_single, solve

tied = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, max_side=8),
    elements=st.sampled_from([0, 0.25, 0.5, 1]),
    fill=st.nothing(),
)


def test_degenerate_game_has_value_zero():
    solution = coevo.solve([[0, 1, 0, -1], [-1, 0, 1, 1], [0, -1, 0, 1], [1, -1, -1, 0]])
    assert (solution["value"], solution["gap"]) == pytest.approx((0, 0), abs=1e-9)


def test_unsolved_environment_does_not_make_every_mixture_optimal():
    solution = coevo.solve([[1, 0, 0], [0, 0.5, 0]])
    assert solution["value"] == pytest.approx(0)
    assert solution["policy_weights"] == pytest.approx([1 / 3, 2 / 3])
    assert solution["environment_weights"] == pytest.approx([0, 0, 1])


def test_tie_break_goes_past_the_second_worst_column():
    assert coevo.solve([[0, 0.2, 1, 0.3], [0, 0.2, 0.3, 1], [0, 0.2, 0.4, 0.4]])["policy_weights"] == pytest.approx(
        [0.5, 0.5, 0]
    )


@settings(max_examples=120)
@given(
    tied,
    st.sampled_from([(1, 0), (1e-9, 0), (1e12, 0), (1, 1e12), (-3, 2), (1e308, 0)]),
    st.sampled_from(["leximin", "maximin"]),
)
def test_any_shape_and_scale_gives_an_equilibrium(unit, change, solver):
    scale, shift = change
    solution = solve(unit * scale + shift, solver)
    p, q, signed = np.array(solution.row_weights), np.array(solution.column_weights), unit * np.sign(scale)
    assert (len(p), len(q)) == unit.shape
    assert min(p.min(), q.min()) >= 0
    assert (p.sum(), q.sum()) == pytest.approx((1, 1))
    assert (signed @ q).max() - (p @ signed).min() <= 1e-6
    assert solution.gap <= 1e-6 * abs(scale)
    assert solution.value == pytest.approx(p @ unit @ q * scale + shift, abs=1e-6 * abs(scale))


@settings(max_examples=60)
@given(tied, st.integers(0, 2**32))
def test_no_mixture_is_lexicographically_better(payoff, seed):
    rng, weights = np.random.default_rng(seed), np.array(solve(payoff).row_weights)
    pure = np.eye(len(payoff))
    rivals = [*pure, *(0.9 * weights + 0.1 * pure), *rng.dirichlet(np.ones(len(payoff)), 20)]
    for rival in [*rivals, solve(payoff, "maximin").row_weights]:
        differences = np.sort(rival @ payoff) - np.sort(weights @ payoff)
        assert next((d for d in differences if abs(d) > 1e-6), -1) < 0


def test_identical_rows_share_their_weight():
    assert coevo.solve([[1, 0], [1, 0], [0, 1]])["policy_weights"] == pytest.approx([0.25, 0.25, 0.5])


def test_gap_shows_a_solver_that_is_no_equilibrium():
    assert solve(np.array([[1.0, 0.0], [0.0, 1.0]]), "newest").gap == 1


def test_best_single_has_the_best_worst_case():
    assert best_single(np.array([[1, 1, 0], [0.4, 0.5, 0.4], [0.4, 0.4, 0.4]])) == 1


@settings(max_examples=150)
@given(tied, st.sampled_from([1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5]), st.booleans(), st.integers(0, 2**32))
def test_nearly_equal_payoffs_and_outliers_still_give_an_equilibrium(payoff, noise, outlier, seed):
    rng = np.random.default_rng(seed)
    payoff = np.vstack([payoff, payoff])
    payoff = payoff + noise * rng.integers(-3, 4, payoff.shape)
    payoff[0, 0] -= outlier / noise
    assert solve(payoff).gap <= 1e-6 * np.ptp(payoff)
