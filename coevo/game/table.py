"""The two archives, the payoff matrix between them, and its solution."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import count
from statistics import fmean

import numpy as np

from coevo.config.settings import GameSettings
from coevo.game import equilibrium, jobs
from coevo.game.domain import Episode
from coevo.game.equilibrium import Array, Solution
from coevo.game.spec import DomainSpec
from coevo.records import Program, Role, Score, Slot, digest, stream
from coevo.runs.store import Store
from coevo.sandbox.workers import Pool
from coevo.variation.syntax import shape

_WITNESS = "witness"  # the operator of a policy that came with an environment


def seeds_of(settings: GameSettings) -> jobs.Seeds:
    """Disjoint ranges, both above any seed that `evaluate` accepts: the best of noisy scores is biased on its seeds."""
    first = 2**32 + int(stream(settings.seed, "episodes").integers(2**20)) * 100_000
    second = first + 50_000
    return jobs.Seeds(
        range(first, first + settings.game.selection_episodes), range(second, second + settings.game.episodes)
    )


@dataclass(frozen=True)
class Levels:
    """An archived environment's levels. They are built once, so no later score depends on running it again."""

    selection: list[Episode]
    payoff: list[Episode]
    features: tuple[float, ...]
    witness: str


class Table:
    def __init__(
        self, settings: GameSettings, spec: DomainSpec, workers: Pool, store: Store, cells: Mapping[str, float]
    ) -> None:
        self.archives: dict[Role, list[Program]] = {"environment": [], "policy": []}
        self.levels: dict[str, Levels] = {}
        self.seeds = seeds_of(settings)
        self.payoff: Array = np.zeros((0, 0))
        self.solution = Solution(0.0, 0.0, [], [])
        self._solver, self._spec, self._workers, self._store = settings.game.solver, spec, workers, store
        self._cells, self._steps = dict(cells), count()

    def add(self, program: Program) -> None:
        """Raises Invalid if an environment fails its gates."""
        if program.role == "environment":
            weights = self.solution.policy_weights
            rival = self.archives["policy"][int(np.argmax(weights))].source if weights else None
            admission, pictures = self._workers.submit(
                jobs.admit, self._spec, program.source, self.seeds, self.witnesses(), rival
            ).result()
            episodes = list(zip([*self.seeds.selection, *self.seeds.payoff], admission.levels, strict=True))
            split = len(self.seeds.selection)
            self.levels[program.id] = Levels(episodes[:split], episodes[split:], admission.features, admission.witness)
            self._store.add_pictures(program.id, pictures)
        self.archives[program.role].append(program)

    def add_witness(self, environment: Program, round: int, first: int) -> None:
        """Archive the policy that an environment came with, if it is new, so that a secret known to both gains the
        designer nothing. The slots before `first` are taken."""
        source = self.levels[environment.id].witness
        if not source or shape(source).fingerprint in (shape(p.source).fingerprint for p in self.archives["policy"]):
            return
        slot = Slot(max(1, round), "policy", 0, first + len(self.levels) - 1)
        self.add(witness := Program(slot, {"policy.py": source}, (environment.id,), _WITNESS, Score()))
        self._store.add_programs([witness], 0)  # like a seed, it has no scores until a search measures it

    def witnesses(self) -> list[str]:
        """The archived policies, newest first."""
        return [policy.source for policy in reversed(self.archives["policy"])]

    def solve(self, round: int, role: Role) -> None:
        """Fill the new cells, solve the game, and store how it stands after that side's move."""
        policies, environments = self.archives["policy"], self.archives["environment"]
        pairs = {(p.id, e.id): (p, e) for p in policies for e in environments}
        limits = [float(limit) for _, limit in self._spec.limits]  # a default of 10 is 10.0 once it has been stored
        keys = {ids: digest(p.source, e.source, self.seeds.payoff, limits) for ids, (p, e) in pairs.items()}
        missing = {key: pairs[ids] for ids, key in keys.items() if key not in self._cells}
        playing = [
            self._workers.submit(jobs.play, self._spec, p.source, self.levels[e.id].payoff) for p, e in missing.values()
        ]
        for (key, (policy, environment)), job in zip(missing.items(), playing, strict=True):
            outcomes = job.result()
            self._cells[key] = fmean(outcome.payoff for outcome in outcomes)
            losses = Counter(outcome.reason for outcome in outcomes if outcome.reason)
            self._store.add_cell(
                key, policy.id, environment.id, self._cells[key], sum(o.steps for o in outcomes), losses
            )
        self.payoff = np.array([[self._cells[keys[p.id, e.id]] for e in environments] for p in policies])
        self.solution = equilibrium.solve(self.payoff, self._solver)
        game = {
            "round": round,
            "role": role,
            "policies": [policy.id for policy in policies],
            "environments": [environment.id for environment in environments],
            "payoff": self.payoff.tolist(),
            **asdict(self.solution),
            "same_level": [id for id, own in self.levels.items() if _constant(own.selection + own.payoff)],
        }
        if merits := self._merits():
            game["champion"] = policies[equilibrium.best_single(self.payoff, merits)].id
        self._store.add_equilibrium(next(self._steps), game)

    def mixture(self, role: Role, opponent: str) -> list[float]:
        """The weights over `role`'s archive that the other side answers."""
        if opponent == "mixture":
            return self.solution.policy_weights if role == "policy" else self.solution.environment_weights
        weights: list[float] = equilibrium.SOLVERS[opponent](self.payoff)[role == "environment"].tolist()
        return weights

    def best(self, role: Role) -> Program:
        """The archived program that does best on average against the other archive."""
        means = self.payoff.mean(axis=1) if role == "policy" else -self.payoff.mean(axis=0)
        merits = (role == "policy" and self._merits()) or [()] * len(means)
        return self.archives[role][max(range(len(means)), key=lambda index: (means[index], merits[index], index))]

    def _merits(self) -> list[tuple[float, ...]]:
        """What decides between policies that tie: success in the seed environment, and then having won a search.

        Of two that have, the later has beaten the earlier there, while a witness has joined with no contest.
        """
        policies = self.archives["policy"] if self._spec.scoring > 1 else []
        return [(self.payoff[row, 0], policy.operator != _WITNESS) for row, policy in enumerate(policies)]


def _constant(episodes: list[Episode]) -> bool:
    return len({level for _, level in episodes}) == 1
