"""A game move by move, from its own payoff matrices: the regret that each environment found, and forgetting.

A move is an index into `run.history`, which has the game as it stood after each side's search.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from coevo import Run
from coevo.records import Row

from .arrays import Array


def mixture_success(game: Row, weights: Mapping[str, float]) -> Array:
    """A mixture's success on each archived environment.

    Args:
        game: An entry of `run.history`.
        weights: The mixture's, by policy.
    """
    row_weights = np.array([weights.get(id, 0.0) for id in game["policies"]])
    return np.asarray(row_weights @ np.array(game["payoff"]))


def support(weights: Mapping[str, float]) -> dict[str, float]:
    """A mixture's weights, without those that are 0."""
    return {id: weight for id, weight in weights.items() if weight}


def last_moves(run: Run) -> dict[int, int]:
    """The last move of each round, by round."""
    return {game["round"]: move for move, game in enumerate(run.history)}


def new_environments(run: Run) -> list[Row]:
    """A row for each `environment` that search found, with the `round` that it joined in.

    Its `success` is that of the meta-policy from just before it joined, and its `regret` is how far that lies below
    the same meta-policy's worst case on the earlier environments.
    """
    rows = []
    for move, (before, after) in enumerate(pairwise(run.history)):
        if len(after["environments"]) > len(before["environments"]):
            success = mixture_success(after, run.mixtures(move)["meta"])
            rows.append(
                {
                    "round": after["round"],
                    "environment": after["environments"][-1],
                    "success": float(success[-1]),
                    "regret": float(success[:-1].min() - success[-1]),
                }
            )
    return rows


def forgotten(run: Run, mixture: str, last: int) -> float:
    """How far a mixture's success on an environment ends below its best since that joined, as a mean over them.

    Args:
        run: A game's run.
        mixture: A key of `run.mixtures()`.
        last: The move that counts as the end.
    """
    by_move = [mixture_success(run.history[move], run.mixtures(move)[mixture]) for move in range(last + 1)]
    final = by_move[-1]
    best = final.copy()
    for success in by_move:
        best[: len(success)] = np.maximum(best[: len(success)], success)
    return float(np.mean(best - final).round(9))
