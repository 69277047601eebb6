"""The policies of several runs on one common pool of their environments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import coevo
from coevo import BadInput, Run

from ._pareto import Array, evenly
from ._text import counted

POOL, EPISODES = 64, 16


@dataclass(frozen=True)
class Pool:
    owners: NDArray[np.intp]  # for each environment, the place of its run
    success: Mapping[tuple[Run, str], Array]  # each policy's, on each environment
    telling: NDArray[np.bool_]  # an environment that no policy ever wins would make every worst case 0
    note: str

    def of(self, run: Run, weights: Mapping[str, float]) -> Array:
        """A mixture's expected success on each environment."""
        return sum((w * self.success[run, id] for id, w in weights.items() if w), np.zeros(len(self.owners)))


def play(moves: Mapping[Run, int], mixtures: Sequence[str], size: int, episodes: int, **options: Any) -> Pool:
    """Each run gives an equal share of what it had archived by its move, spread over its rounds. The seed environment
    is every run's own, so it is given only by a run that has no other."""
    if size < 1:
        raise BadInput(f"the pool must hold at least 1 environment, not {size}")
    archives = {run: (ids := run.history[move]["environments"])[1:] or ids for run, move in moves.items()}
    share = max(1, min(size // len(moves), *map(len, archives.values())))
    environments = [(run, id) for run, ids in archives.items() for id in evenly(ids, share)]
    policies = {
        (run, id): None
        for run, last in moves.items()
        for move in range(last + 1)
        for name in mixtures
        for id, weight in run.mixtures(move)[name].items()
        if weight
    }
    success = coevo.cross_play(list(policies), environments, episodes=episodes, **options)
    built = ~np.isnan(success[0])
    if not built.any():
        raise coevo.RunFailed("none of the runs' environments passes its gates on fresh seeds")
    note = f"The common pool is {counted(share, 'environment')} of each run, {counted(episodes, 'episode')} each"
    note += f"; {len(built) - built.sum()} failed their gates on every fresh seed and are left out" * (not built.all())
    if share < min(size // len(moves), max(map(len, archives.values()))):
        note += f", since {min(archives, key=lambda run: len(archives[run])).path} has no more"
    won = success[:, built].max(axis=0) > 0
    note += f"; worst cases leave out {len(won) - won.sum()} that no policy ever wins" * bool(
        won.any() and not won.all()
    )
    owners = np.repeat(np.arange(len(moves)), share)
    return Pool(owners[built], dict(zip(policies, success[:, built], strict=True)), won | ~won.any(), note + ".")
