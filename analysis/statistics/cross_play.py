"""The policies of several runs, played on one common pool of their environments.

As in results, a game's rows are called policies here and its columns environments, whatever its sides' names are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import coevo
from coevo import BadInput, Run, RunFailed

from .arrays import Array, evenly
from .roles import wording
from .rounds import support
from .text import counted

POOL_SIZE = 64
EPISODES = 16


@dataclass(frozen=True)
class PlayOptions:
    """How runs are cross-played.

    Attributes:
        pool_size: The most environments in the common pool.
        episodes: How many are played on each environment.
        workers: How many processes play.
        sandbox: Whether the programs are confined.
        quiet: Whether to show no progress.
    """

    pool_size: int = POOL_SIZE
    episodes: int = EPISODES
    workers: int | None = None
    sandbox: bool = True
    quiet: bool = False


@dataclass(frozen=True)
class CrossPlay:
    """The results on the common pool. Each array has an entry for each of its environments.

    Attributes:
        owners: The index of the run that gave the environment.
        payoffs: Each policy's, by its run and id.
        winnable: Whether the environment counts in worst cases. One that no policy ever wins would make them all
            the lowest payoff.
        note: A sentence that tells the reader what the pool holds.
    """

    owners: NDArray[np.intp]
    payoffs: Mapping[tuple[Run, str], Array]
    winnable: NDArray[np.bool_]
    note: str

    def mixture_payoffs(self, run: Run, weights: Mapping[str, float]) -> Array:
        """The expected payoff on each environment of a mixture of that run's policies."""
        expected = np.zeros(len(self.owners))
        for id, weight in support(weights).items():
            expected += weight * self.payoffs[run, id]
        return expected


def play_common_pool(moves: Mapping[Run, int], mixtures: Sequence[str], options: PlayOptions) -> CrossPlay:
    """Play the runs' policies on a pool to which each run gives equally many environments, spread over its rounds.

    Args:
        moves: For each run, the last move that counts.
        mixtures: Keys of `run.mixtures()`. Every policy that they weigh at any of those moves is played.
        options: How to play.

    Raises:
        BadInput: The pool's size is below 1.
        RunFailed: No environment passes its gates.
    """
    if options.pool_size < 1:
        raise BadInput(f"the pool must hold at least 1 environment, not {options.pool_size}")
    words = wording(next(iter(moves)))
    offers = {run: _offered(run, move) for run, move in moves.items()}
    sizes = {run: len(ids) for run, ids in offers.items()}
    room = options.pool_size // len(moves)
    share = max(1, min(room, *sizes.values()))
    environments = [(run, id) for run, ids in offers.items() for id in evenly(ids, share)]
    policies = [(run, id) for run, last in moves.items() for id in _weighted(run, last, mixtures)]

    payoffs = coevo.cross_play(
        policies,
        environments,
        episodes=options.episodes,
        workers=options.workers,
        sandbox=options.sandbox,
        quiet=options.quiet,
    )
    built = ~np.isnan(payoffs[0])
    if not built.any():
        raise RunFailed(f"none of the runs' {words.columns} passes its gates on fresh seeds")
    payoffs = payoffs[:, built]
    lowest, _ = next(iter(moves)).payoff_range
    winnable = payoffs.max(axis=0) > lowest
    if not winnable.any():
        winnable[:] = True  # a worst case needs something to be taken over

    note = f"The common pool is {counted(share, words.column)} of each run, {counted(options.episodes, 'episode')} each"
    if not built.all():
        note += f"; {np.count_nonzero(~built)} failed their gates on every fresh seed and are left out"
    if share < min(room, max(sizes.values())):
        note += f", since {min(sizes, key=sizes.__getitem__).path} has no more"
    if not winnable.all():
        hopeless = (
            f"that no {words.row} ever wins" if words.is_success else f"that hold every {words.row} to {lowest:g}"
        )
        note += f"; worst cases leave out {np.count_nonzero(~winnable)} {hopeless}"
    owners = np.repeat(np.arange(len(moves)), share)[built]
    return CrossPlay(owners, dict(zip(policies, payoffs, strict=True)), winnable, note + ".")


def _offered(run: Run, move: int) -> list[str]:
    """Every run has the seed environment, so only a run that has no other offers it."""
    seed, *found = run.history[move]["environments"]
    return found or [seed]


def _weighted(run: Run, last: int, mixtures: Sequence[str]) -> list[str]:
    """The policies that any of those mixtures weighs, up to the move `last`."""
    ids: list[str] = []
    for move in range(last + 1):
        weights = run.mixtures(move)
        for name in mixtures:
            ids += support(weights[name])
    return list(dict.fromkeys(ids))
