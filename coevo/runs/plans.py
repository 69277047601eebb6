"""The kinds of experiment behind one shape. Making a plan tries everything of the user's."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol

from coevo.config.settings import AnySettings, StudySettings, TaskSettings
from coevo.models import ensemble
from coevo.records import Program
from coevo.runs.game_plan import GamePlan
from coevo.runs.task_plan import TaskPlan
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.search.hooks import NamedMethod, with_all_hooks
from coevo.tasks.measuring import survey
from coevo.tasks.spec import TaskSpec


class Plan(Protocol):
    """An experiment that is ready to run.

    Attributes:
        proposals: In the whole run.
        operators: The names under which its searches may ask a model, apart from the methods'.
        methods: Of all its searches.
        protections: What its programs are confined in.
        notes: To tell the user as it begins.
        asks: Whether measuring calls the model.
    """

    proposals: int
    operators: Sequence[str]
    methods: Sequence[NamedMethod]
    protections: dict[str, bool]
    notes: Sequence[str]
    asks: bool

    def play(self, inherited: Sequence[Program], engine: Engine) -> str | None:
        """Search, and store the final tables. Returns why it stalled, if it did."""


def plan(settings: AnySettings, confine: bool, workers: Pool) -> Plan:
    """The plan of an experiment. Raises BadInput if anything of the user's does not work."""
    if isinstance(settings, StudySettings):
        study: Plan = settings.plan(confine, workers)
        return study
    if isinstance(settings, TaskSettings):
        workers.warm(survey, TaskSpec.of(settings, confine))
    if settings.model.label() not in ("offline", "manual"):
        import_module("openai")  # it takes a second, in which the workers get ready
    made: Plan
    if isinstance(settings, TaskSettings):
        made = TaskPlan(settings, confine, workers)
    else:
        made = GamePlan(settings, confine, workers)
    of_methods = [name for method, _ in with_all_hooks(made.methods) for name in method.operators]
    ensemble.check(settings.model, [*made.operators, *of_methods])
    return made
