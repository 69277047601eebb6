"""A game move by move, from its own payoff matrices: the regret that each new column found, and forgetting.

A move is an index into `run.history`, which has the game as it stood after each side's search.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from coevo import Run
from coevo.records import GameResult, Row

from .arrays import Array


def mixture_payoffs(game: GameResult, weights: Mapping[str, float]) -> Array:
    """A mixture's payoff against each archived column.

    Args:
        game: An entry of `run.history`.
        weights: The mixture's, by the id of a row.
    """
    row_weights = np.array([weights.get(id, 0.0) for id in game["policies"]])
    return np.asarray(row_weights @ np.array(game["payoff"]))


def support(weights: Mapping[str, float]) -> dict[str, float]:
    """A mixture's weights, without those that are 0."""
    return {id: weight for id, weight in weights.items() if weight}


def last_moves(run: Run) -> dict[int, int]:
    """The last move of each round, by round."""
    return {game["round"]: move for move, game in enumerate(run.history)}


def new_columns(run: Run) -> list[Row]:
    """A row for each column that search found, with its `id` and the `round` that it joined in.

    Its `payoff` is that of the rows' mixture from just before it joined. Its `regret` is how much more the best of all
    the run's rows gets against it, so that is never negative, and is a lower bound on the regret against any program.
    """
    best = dict(zip(run.game["environments"], run.payoff.max(axis=0).tolist(), strict=True))
    rows = []
    for move, (before, after) in enumerate(pairwise(run.history)):
        earlier = len(before["environments"])
        payoffs = mixture_payoffs(after, run.mixtures(move)["meta"])
        for id, payoff in zip(after["environments"][earlier:], payoffs[earlier:].tolist(), strict=True):
            regret = max(0.0, best[id] - payoff)  # rounding, or a cell that was later played in full, may undercut it
            rows.append({"round": after["round"], "id": id, "payoff": payoff, "regret": regret})
    return rows


def forgotten(run: Run, mixture: str, last: int) -> float:
    """How far a mixture's payoff against a column ends below its best since that joined, as a mean over them.

    Args:
        run: A game's run.
        mixture: A key of `run.mixtures()`.
        last: The move that counts as the end.
    """
    by_move = [mixture_payoffs(run.history[move], run.mixtures(move)[mixture]) for move in range(last + 1)]
    final = by_move[-1]
    best = final.copy()
    for payoffs in by_move:
        best[: len(payoffs)] = np.maximum(best[: len(payoffs)], payoffs)
    return float(np.mean(best - final).round(9))
