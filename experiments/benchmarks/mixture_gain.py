"""Is a run's mixture harder to beat than its best single policy, on the environments of other runs?

Usage: python mixture_gain.py FOLDER [EPISODES]   The folder holds runs of one game, such as a sweep over seeds.

The lowest of many noisy payoffs is too low, and more so for one policy than for a mixture. So a worst environment is
found on EPISODES episodes, and then scored on three times as many others.
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import coevo
from coevo.search import student_interval

POLICIES = ("meta", "best-single")
MORE = 4  # times the episodes, of which the first part is left out again


class Table:
    """The payoffs of each run's two policies on all the runs' environments, but for their seeds."""

    def __init__(self, runs: Sequence[coevo.Run], episodes: int) -> None:
        self.runs = runs
        self.episodes = episodes
        self.environments = [(run, id) for run in runs for id in run.game["environments"][1:]]
        members = [
            (run, id) for run in runs for id in dict.fromkeys([*weights(run, "meta"), *weights(run, "best-single")])
        ]
        payoffs = coevo.cross_play(members, self.environments, episodes=episodes, quiet=True)
        self.rows = dict(zip(members, payoffs, strict=True))
        lowest, _ = runs[0].payoff_range
        self.playable = payoffs.max(axis=0) > lowest  # as in `coevo compare`, one that nobody ever wins is left out

    def payoffs(self, run: coevo.Run, policy: str) -> NDArray[np.float64]:
        return np.sum([weight * self.rows[run, id] for id, weight in weights(run, policy).items()], axis=0)

    def of(self, owners: Sequence[coevo.Run]) -> NDArray[np.intp]:
        """The places of their environments."""
        return np.flatnonzero(self.playable & [run in owners for run, _ in self.environments])

    def worst(self, run: coevo.Run, policy: str, groups: Sequence[Sequence[coevo.Run]]) -> list[float]:
        """For each group of runs: the payoff on fresh episodes of their environment on which it did worst."""
        first = self.payoffs(run, policy)
        places = [min(self.of(group), key=lambda at: first[at]) for group in groups]
        distinct = list(dict.fromkeys(places))
        mixture = weights(run, policy)
        members = [(run, id) for id in mixture]
        environments = [self.environments[at] for at in distinct]
        payoffs = coevo.cross_play(members, environments, episodes=MORE * self.episodes, quiet=True)
        overall = dict(zip(distinct, np.dot(list(mixture.values()), payoffs), strict=True))
        return [(MORE * overall[at] - first[at]) / (MORE - 1) for at in places]


def weights(run: coevo.Run, policy: str) -> dict[str, float]:
    return {id: weight for id, weight in run.mixtures()[policy].items() if weight}


def measures(table: Table, run: coevo.Run, policy: str) -> dict[str, float]:
    others = [other for other in table.runs if other is not run]
    pooled, *by_run = table.worst(run, policy, [others, *([other] for other in others)])
    rows = [run.game["policies"].index(id) for id in weights(run, policy)]
    return {
        "worst of its own archive": float(np.dot(list(weights(run, policy).values()), run.payoff[rows]).min()),
        "worst of all the other runs'": pooled,
        "worst of one other run's": float(np.mean(by_run)),
        "mean on the other runs'": float(table.payoffs(run, policy)[table.of(others)].mean()),
    }


def report(by_policy: Mapping[str, Sequence[Mapping[str, float]]]) -> None:
    print(f"{'':30}{'meta':>9}{'single':>9}   gain, with its paired 95% interval; and by run")
    for name in by_policy["meta"][0]:
        meta, single = (np.array([row[name] for row in by_policy[policy]]) for policy in POLICIES)
        gain = student_interval((meta - single).tolist())
        interval = f"{gain['value']:.3f} ({gain['low']:.3f} to {gain['high']:.3f})"
        print(f"{name:30}{meta.mean():9.3f}{single.mean():9.3f}   {interval}; {np.round(meta - single, 2).tolist()}")


def main(folder: str, episodes: str = "16") -> None:
    runs = [coevo.open(path.parent) for path in sorted(Path(folder).rglob("run.sqlite"))]
    table = Table(runs, int(episodes))
    report({policy: [measures(table, run, policy) for run in runs] for policy in POLICIES})
    for run in runs:
        mixture = weights(run, "meta")
        payoffs = np.array([table.rows[run, id] for id in mixture])[:, table.of([r for r in runs if r is not run])]
        print(
            f"{run.path}: weights {np.round(list(mixture.values()), 2).tolist()};",
            f"its members' worst cases {np.round(payoffs.min(axis=1), 2).tolist()};",
            f"the best of them on each environment has {payoffs.max(axis=0).min():.2f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
