"""The kinds of experiment behind one shape. Making a plan tries everything of the user's."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Protocol

from coevo.config.settings import AnySettings, GameSettings, LearnerSettings, TaskSettings
from coevo.errors import BadInput
from coevo.experiments.replay.study import Study
from coevo.game import evaluation, loop
from coevo.game.preparation import prepare
from coevo.game.spec import DomainSpec
from coevo.methods import methods_of
from coevo.models import ensemble
from coevo.records import ROLES, Program
from coevo.runs.snapshot import read
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.search.method import Method
from coevo.search.operators import in_use
from coevo.search.task_run import TaskRun
from coevo.tasks.measuring import survey
from coevo.tasks.spec import TaskSpec


class Plan(Protocol):
    proposals: int
    operators: Sequence[str]
    methods: Sequence[Method]
    protections: dict[str, bool]
    notes: Sequence[str]
    asks: bool  # whether measuring calls the model

    def play(self, inherited: Sequence[Program], engine: Engine) -> str | None:
        """Search and report. Returns why it stalled, if it did."""


def plan(settings: AnySettings, confine: bool, workers: Pool) -> Plan:
    if isinstance(settings, LearnerSettings):
        return Study(settings, confine, workers)
    if isinstance(settings, TaskSettings):
        workers.warm(survey, TaskSpec.of(settings, confine))
    if settings.model.label() not in ("offline", "manual"):
        import_module("openai")  # it takes a second, in which the workers get ready
    made: Plan = (
        TaskRun(settings, confine, workers, methods_of)
        if isinstance(settings, TaskSettings)
        else _GameRun(settings, confine, workers)
    )
    ensemble.check(settings.model, made.operators)
    return made


class _GameRun:
    notes: Sequence[str] = ()
    asks = False

    def __init__(self, settings: GameSettings, confine: bool, workers: Pool) -> None:
        self._settings, self._workers, self._spec = settings, workers, DomainSpec.of(settings, confine)
        self._seeds = prepare(settings, self._spec)
        game = settings.game
        self.proposals = sum(game.search(round + 1, role).planned for round in range(game.rounds) for role in ROLES)
        briefs = {role: replace(self._spec.load().briefs[role], seed=self._seeds[role].source) for role in ROLES}
        self._methods = {
            role: methods_of(settings, game.side(role).search, role, briefs[role], game.directions(role))
            for role in ROLES
        }
        self.methods: Sequence[Method] = [method for own in self._methods.values() for method in own]
        if not self._spec.load().controls and (idle := {m.name for m in self.methods} & {"behaviour", "judge"}):
            raise BadInput(f"search.methods: {min(idle)} looks at steps, and the domain {game.domain} has none")
        self.operators: Sequence[str] = [
            name for role in ROLES for name in in_use(game.side(role).search, self._methods[role])
        ]
        self.protections = self._spec.load().sandbox.protections()

    def play(self, inherited: Sequence[Program], engine: Engine) -> str | None:
        spec, workers = self._spec, self._workers
        stall = loop.play(self._settings, spec, self._seeds, inherited, self._methods, workers, engine)
        if episodes := self._settings.game.held_out_episodes:
            state = read(engine.store.folder)
            mixtures = evaluation.baselines(state.equilibria[-1], {p.id: p.source for p in state.programs})
            suite = evaluation.held_out(spec, self._settings.game.held_out)
            rows = evaluation.evaluate(spec, workers, mixtures, {}, suite, range(episodes), False, engine.reporter)
            engine.store.set(held_out=rows)
        return stall
