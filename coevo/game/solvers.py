"""Meta-solvers: a payoff matrix in, two mixtures out. The rows maximise."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.config.plugins import blame, label, resolve
from coevo.errors import BadInput, RunFailed
from coevo.records import Solution

Array = NDArray[np.float64]
# The methods and tolerances with which a linear program is tried, in turn.
_ATTEMPTS: Any = (("highs-ds", 1e-9), ("highs-ds", 1e-7), ("highs-ipm", 1e-9), ("highs-ipm", 1e-7))


def leximin(payoff: Array) -> tuple[Array, Array]:
    """Among the maximin mixtures, the one whose second-worst column is best, and so on; likewise for the columns.

    Without the tie-break, one column that beats every row makes every mixture optimal.
    """
    return _for_both_sides(payoff, _leximin)


def maximin(payoff: Array) -> tuple[Array, Array]:
    """Whichever equilibrium nashpy's linear program returns."""
    import nashpy

    def linear_program(rows: Array) -> Array:
        return np.asarray(nashpy.Game(rows).linear_program()[0])

    return _for_both_sides(payoff, linear_program)


def uniform(payoff: Array) -> tuple[Array, Array]:
    """Equal weights, as in fictitious play."""
    rows, columns = payoff.shape
    return np.full(rows, 1 / rows), np.full(columns, 1 / columns)


def newest(payoff: Array) -> tuple[Array, Array]:
    """All weight on the last row and the last column, as in naive self-play."""
    rows, columns = payoff.shape
    return np.eye(rows)[-1], np.eye(columns)[-1]


SOLVERS = {solver.__name__: solver for solver in (leximin, maximin, uniform, newest)}
EQUILIBRIUM_SOLVERS = ("leximin", "maximin")


def solve(payoff: Array, solver: str = "leximin") -> Solution:
    """Solve a game with a built-in solver or the user's `FILE.py:NAME`, whose answer is checked."""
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


def balanced(payoff: Array, merits: Sequence[tuple[float, ...]] = ()) -> int:
    """The row with the best mean plus worst case, then the highest `merits`, then the last."""
    ranks = [(row.mean() + row.min(), merits[at] if merits else (), at) for at, row in enumerate(payoff)]
    return max(ranks)[-1]


def concentrated(weights: Sequence[float], payoff: Array, merits: Sequence[tuple[float, ...]] = ()) -> list[float]:
    """The weights, with those of identical rows given to the one with the highest `merits`, or else the last."""
    _, kinds = np.unique(payoff, axis=0, return_inverse=True)
    ranked = sorted(range(len(payoff)), key=lambda at: (merits[at] if merits else (), at))
    representatives = {kinds.flat[at]: at for at in ranked}
    gathered = np.bincount([representatives[kind] for kind in kinds.flat], weights, len(payoff))
    shares: list[float] = (gathered / gathered.sum()).tolist()
    return shares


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


def _for_both_sides(payoff: Array, mixture: Callable[[Array], Array]) -> tuple[Array, Array]:
    """In a symmetric game the columns' problem is the rows', and is not solved again."""
    of_the_rows = _rescale(payoff)
    of_the_columns = 1 - of_the_rows.T
    rows = _over_distinct_rows(of_the_rows, mixture)
    if of_the_rows.shape == of_the_columns.shape and np.abs(of_the_rows - of_the_columns).max() < 1e-14:
        return rows, rows.copy()
    return rows, _over_distinct_rows(of_the_columns, mixture)


def _over_distinct_rows(payoff: Array, mixture: Callable[[Array], Array]) -> Array:
    """Identical rows share their weight equally."""
    rows, which, counts = np.unique(payoff, axis=0, return_inverse=True, return_counts=True)
    weights: Array = (np.maximum(mixture(rows), 0) / counts)[which.ravel()]
    return weights / float(weights.sum())


def _leximin(payoff: Array) -> Array:
    """Maximise the worst open column. A column with a positive dual is that low in every optimum, so fix it there.
    A row with a positive reduced cost is unused in every optimum, so drop it. Repeat until one mixture is left."""
    rows, columns = payoff.shape
    fixed = np.zeros(columns, bool)
    floors = np.zeros(columns)  # the payoff that each column is sure to give
    used = np.ones(rows, bool)
    weights = np.zeros(rows)
    while not fixed.all():
        result = _raise_the_worst(payoff[used], fixed, floors)
        if result is None:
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
        equations = np.column_stack([payoff[used][:, fixed], np.ones(used.sum())])
        if np.linalg.matrix_rank(equations) == used.sum():  # they leave only this mixture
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
        if not result.success or result.x is None:
            continue
        weights, worst = np.maximum(result.x[:-1], 0), result.x[-1]
        if not weights.any():
            continue
        weights /= weights.sum()
        promised = np.where(fixed, floors, np.maximum(floors, worst))
        if (weights @ payoff >= promised - 2e-7).all():
            return weights, -result.ineqlin.marginals, result.lower.marginals[:-1]
    return None
