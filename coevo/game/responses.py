"""Each side's best response to the other, as an ordinary search task."""

import math
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from coevo.config.settings import GameSettings
from coevo.game import jobs, probes
from coevo.game.domain import Play
from coevo.game.spec import DomainSpec
from coevo.game.table import Table
from coevo.records import Program, Role, Row, Score, stream
from coevo.sandbox.workers import Pool
from coevo.tasks import probes as task_probes
from coevo.tasks.diversity import Diversity
from coevo.tasks.task import Probe, Task
from coevo.variation.llm.templates import render, templates

SAMPLE = 16  # archived environments behind mean_payoff, so that a candidate's cost does not grow with the run
SAMPLE_EPISODES = 4
_SHOWN = 2  # generators in a prompt, at each of the strong and the weak end


class Responses:
    def __init__(self, settings: GameSettings, spec: DomainSpec, table: Table, workers: Pool) -> None:
        self._game, self._seed, self._spec = settings.game, settings.seed, spec
        self._table, self._workers = table, workers
        self._explain = not settings.model.offline  # nobody else reads feedback
        windows = [model.window for model, _ in settings.model.members()]
        self._room = min(windows, default=0) // 2  # characters: a sixth of the smallest context window
        self._trials: dict[Role, jobs.PolicyTrial | jobs.EnvironmentTrial] = {}

    def task(self, round: int, role: Role) -> Task:
        trial, facts = self._policy(round) if role == "policy" else self._environment()
        objectives, self._trials[role] = self._game.directions(role), trial
        situation = render(
            templates(self._game.side(role).search.prompts), f"{role}_situation", objectives=objectives, **facts
        )

        def measure(_: str, source: str, new: bool) -> "Future[Score]":
            return self._workers.submit(jobs.measure, self._spec, trial, list(objectives), source, new)

        brief = replace(self._spec.load().briefs[role], seed=self._table.archives[role][0].source)
        apply = partial(self._workers.submit, task_probes.apply, self._spec.limits, self._spec.confine)
        relate = Diversity() if "diversity" in objectives else None
        return Task(
            round, role, brief, objectives, situation.strip(), measure, partial(self._probe, trial), apply, relate
        )

    def retest(self, program: Program) -> "Future[Row]":
        """Play a program against its side's latest opponent again, on the payoff seeds, which selection never saw."""
        trial, table = self._trials[program.role], self._table
        if isinstance(trial, jobs.PolicyTrial):
            trial = replace(trial, opponents=[replace(o, episodes=table.levels[o.id].payoff) for o in trial.opponents])
        else:
            trial = replace(trial, seeds=jobs.Seeds(table.seeds.payoff, range(0)))
        objectives = self._game.side(program.role).objectives
        return self._workers.submit(jobs.retest, self._spec, replace(trial, explain=False), objectives, program.source)

    def _probe(self, trial: probes.Trial, kind: Probe, program: Program) -> "Future[Any]":
        return self._workers.submit(getattr(probes, kind), self._spec, trial, program.source)

    def _policy(self, round: int) -> tuple[jobs.PolicyTrial, Row]:
        table, game = self._table, self._game
        archive, weights = table.archives["environment"], table.mixture("environment", game.policy.opponent)
        older = stream(self._seed, round, "sample").permutation(len(archive) - 1)[: SAMPLE - 1].tolist()
        sample = {len(archive) - 1, *older} if "mean_payoff" in game.policy.objectives else {int(np.argmax(weights))}
        opponents = []
        for index, (environment, weight) in enumerate(zip(archive, weights, strict=True)):
            if weight or index in sample:
                count = max(SAMPLE_EPISODES, math.ceil(weight * game.selection_episodes))
                # Other episodes each round, so that a flaw which the last few missed comes to light.
                order = stream(self._seed, round, environment.id).permutation(game.selection_episodes)[:count]
                episodes = [table.levels[environment.id].selection[at] for at in order]
                opponents.append(jobs.Opponent(environment.id, weight, index in sample, episodes))
        how, champion = Play(game.dense_progress, game.cut_stalls), table.best("policy")
        return (
            jobs.PolicyTrial(opponents, 0.75 * champion.objectives.get("size", 0), how, self._explain, champion.source),
            {"opponents": [opponent for opponent in opponents if opponent.weight]},
        )

    def _environment(self) -> tuple[jobs.EnvironmentTrial, Row]:
        table, side = self._table, self._game.environment
        weights = table.mixture("policy", side.opponent)
        mixture = [(policy.source, w) for policy, w in zip(table.archives["policy"], weights, strict=True) if w]
        features = [levels.features for levels in table.levels.values()]
        how = Play(cut_stalls=self._game.cut_stalls)
        enough = {"failure": side.min_failure + 1e-6, "novelty": side.min_novelty} if side.archive == "simplest" else {}
        success = (np.array(weights) @ table.payoff).tolist()
        ranked = sorted(zip(table.archives["environment"], success, strict=True), key=lambda pair: pair[1])
        shown = [pair for at, pair in enumerate(ranked) if at < _SHOWN or at >= len(ranked) - _SHOWN]
        return (
            jobs.EnvironmentTrial(table.seeds, mixture, table.witnesses(), features, enough, how, self._explain),
            {
                "ranked": ranked,
                "shown": shown,
                "rival": table.archives["policy"][int(np.argmax(weights))],
                "room": self._room,
                "min_failure": side.min_failure if enough else None,
                "min_novelty": side.min_novelty,
            },
        )
