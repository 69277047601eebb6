"""Meta-solvers: a payoff matrix in, two mixtures out. Rows are policies and maximise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.config.plugins import blame, label, resolve
from coevo.errors import BadInput, RunFailed

Array = NDArray[np.float64]
_ATTEMPTS: Any = (("highs-ds", 1e-9), ("highs-ds", 1e-7), ("highs-ipm", 1e-9), ("highs-ipm", 1e-7))


@dataclass(frozen=True)
class Solution:
    value: float
    gap: float  # max(Mq) - min(pM), which is 0 at an equilibrium
    policy_weights: list[float]
    environment_weights: list[float]


def leximin(payoff: Array) -> tuple[Array, Array]:
    """Among the maximin mixtures, the one whose second-worst column is best, and so on; likewise for the columns.

    Without the tie-break, one environment that nobody solves makes every mixture optimal.
    """
    scaled = _rescale(payoff)
    return _over_distinct_rows(scaled, _leximin), _over_distinct_rows(1 - scaled.T, _leximin)


def maximin(payoff: Array) -> tuple[Array, Array]:
    """Whichever equilibrium nashpy's linear program returns."""
    import nashpy

    def linear_program(rows: Array) -> Array:
        return np.asarray(nashpy.Game(rows).linear_program()[0])

    scaled = _rescale(payoff)
    return _over_distinct_rows(scaled, linear_program), _over_distinct_rows(1 - scaled.T, linear_program)


def uniform(payoff: Array) -> tuple[Array, Array]:
    rows, columns = payoff.shape
    return np.full(rows, 1 / rows), np.full(columns, 1 / columns)


def newest(payoff: Array) -> tuple[Array, Array]:
    rows, columns = payoff.shape
    return np.eye(rows)[-1], np.eye(columns)[-1]


SOLVERS = {solver.__name__: solver for solver in (leximin, maximin, uniform, newest)}


def solve(payoff: Array, solver: str = "leximin") -> Solution:
    function = resolve(solver, SOLVERS, "game.solver")
    with blame(solver):
        answer = function(payoff.copy())
    rows, columns = _mixtures(answer, payoff.shape, label(solver))
    base = payoff.min() / 2 + payoff.max() / 2  # without it, large payoffs close together lose their differences
    centred = payoff - base
    gap = max(0.0, float((centred @ columns).max() - (rows @ centred).min()))
    return Solution(float(rows @ centred @ columns + base), gap, rows.tolist(), columns.tolist())


def best_single(payoff: Array, merits: Sequence[tuple[float, ...]] | None = None) -> int:
    """The row with the best worst case, then the best mean, then the highest `merits`, then the last."""
    ranks = [(row.min(), row.mean(), merits[at] if merits else (), at) for at, row in enumerate(payoff)]
    return max(ranks)[-1]


def _mixtures(answer: Any, shape: tuple[int, ...], solver: str) -> list[Array]:
    try:
        mixtures = [np.asarray(weights, np.float64) for weights in answer]
    except (TypeError, ValueError):
        mixtures = []
    if [weights.shape for weights in mixtures] != [(size,) for size in shape]:
        raise BadInput(f"game.solver: {solver} must return two lists, of {shape[0]} and {shape[1]} weights")
    if not all(weights.min() > -1e-6 and abs(weights.sum() - 1) < 1e-6 for weights in mixtures):
        raise BadInput(f"game.solver: the weights from {solver} must not be negative and must add up to 1")
    cleaned = [np.where(weights > 1e-9, weights, 0.0) for weights in mixtures]
    return [weights / weights.sum() for weights in cleaned]


def _rescale(payoff: Array) -> Array:
    """To [0, 1], since the solvers' tolerances are absolute. Halving first keeps the range finite."""
    shifted: Array = payoff / 2 - payoff.min() / 2
    return shifted / (shifted.max() or 1.0)


def _over_distinct_rows(payoff: Array, mixture: Callable[[Array], Array]) -> Array:
    """Identical rows share their weight equally."""
    rows, which, counts = np.unique(payoff, axis=0, return_inverse=True, return_counts=True)
    weights: Array = (np.maximum(mixture(rows), 0) / counts)[which.ravel()]
    return weights / float(weights.sum())


def _leximin(payoff: Array) -> Array:
    """Maximise the worst open column. A column with a positive dual is that low in every optimum, so fix it there.
    A row with a positive reduced cost is unused in every optimum, so drop it. Repeat until one mixture is left."""
    rows, columns = payoff.shape
    fixed, floors, used = np.zeros(columns, bool), np.zeros(columns), np.ones(rows, bool)
    weights = np.zeros(rows)
    while not fixed.all():
        if (result := _raise_the_worst(payoff[used], fixed, floors)) is None:
            if not fixed.any():
                raise RunFailed("the linear program for the equilibrium failed")
            break  # rounding has closed what little room was left; the last mixture is an equilibrium
        weights[:] = 0
        weights[used], duals, reduced_costs = result
        tight = ~fixed & (duals >= min(1e-6, duals[~fixed].max()))
        floors[tight] = (weights @ payoff)[tight]
        fixed |= tight
        floors[~fixed] = floors[tight].min()
        used[used] = reduced_costs < 1e-6
        if np.linalg.matrix_rank(np.column_stack([payoff[used][:, fixed], np.ones(used.sum())])) == used.sum():
            break
    return weights


def _raise_the_worst(payoff: Array, fixed: NDArray[np.bool_], floors: Array) -> tuple[Array, Array, Array] | None:
    """Weights, duals and reduced costs, with no column below its floor.

    On nearly equal payoffs HiGHS can fail, or report success with an answer that is far off. So each answer is
    checked, and another method is tried.
    """
    from scipy.optimize import linprog

    count = len(payoff)
    for method, tolerance in _ATTEMPTS:
        result = linprog(
            np.append(np.zeros(count), -1.0),
            A_ub=np.column_stack([-payoff.T, ~fixed]),
            b_ub=-floors * fixed,
            A_eq=[[1.0] * count + [0.0]],
            b_eq=[1.0],
            method=method,
            options={
                "primal_feasibility_tolerance": tolerance,
                "dual_feasibility_tolerance": tolerance,
                "maxiter": 10**5,
            },
        )
        if result.success and result.x is not None and (weights := np.maximum(result.x[:-1], 0)).any():
            weights /= weights.sum()
            promised = np.where(fixed, floors, np.maximum(floors, result.x[-1]))
            if (weights @ payoff >= promised - 2e-7).all():
                return weights, -result.ineqlin.marginals, result.lower.marginals[:-1]
    return None
