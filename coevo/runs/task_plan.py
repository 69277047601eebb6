"""A [task] experiment: one search, from the checks before it to the retest of its front."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from coevo.config.settings import BUILT_IN, TaskSettings
from coevo.errors import BadInput, OutOfBudget
from coevo.methods.registry import make_methods
from coevo.protocols import MethodSetup, Probe, Strategy
from coevo.records import TASK_ROLE, Program, Score, Slot, stream
from coevo.sandbox.workers import Pool
from coevo.search.answering import EVALUATE, Submit, submit_apart, submitter
from coevo.search.breeder import known
from coevo.search.engine import Engine
from coevo.search.front import pareto_front
from coevo.search.hooks import NamedMethod
from coevo.search.loop import search
from coevo.search.operators import check_operators, operators_in_use
from coevo.search.retest import retest
from coevo.search.stalls import rejections, stall
from coevo.search.strategies.elitist import Elitist
from coevo.search.strategies.registry import new_strategy
from coevo.search.task import Task
from coevo.tasks import apart, probes
from coevo.tasks.asking import attempt
from coevo.tasks.measuring import measure, survey
from coevo.tasks.seeds import Seed
from coevo.tasks.spec import TaskSpec
from coevo.variation.languages import is_prose
from coevo.variation.llm.templates import render, templates

_EQUALS = 3  # programs at one point of the front that are retested
_FOR_RETESTS = 0.2  # of the budget, if they call the model
_SPAN = 10_000  # more seeds than any setting asks for
_ASKS = "The evaluator calls the model too, up to {} times an evaluation (task.asks). That counts against [budget]."


class TaskPlan:
    """A `Plan`. Everything of the user's is tried as it is made, before there is a folder or a call is paid for.

    Attributes:
        seed_score: None until the run has begun, if the evaluator asks the model.
    """

    def __init__(self, settings: TaskSettings, confine: bool, workers: Pool) -> None:
        task = settings.task
        self._settings = settings
        self._workers = workers
        self._spec = TaskSpec.of(settings, confine)
        self._new_strategy()
        check_operators(settings.search)
        setup = MethodSetup(TASK_ROLE, self._spec.brief, task.objectives, settings.search, settings)
        self.methods: Sequence[NamedMethod] = make_methods(setup)
        self.protections, self._takes, notes = workers.submit(survey, self._spec).result()
        self.asks = "ask" in self._takes
        self.proposals = settings.search.planned
        operators = operators_in_use(settings.search)
        self.operators: Sequence[str] = [*operators, EVALUATE] if self.asks else operators
        self.notes: Sequence[str] = [*notes, _ASKS.format(task.asks)] if self.asks else notes
        first = _SPAN + int(stream(settings.seed, "evaluation").integers(2**30))
        self._seeds = range(first, first + task.repeats)
        self._fresh_seeds = {"train": range(first + _SPAN, first + _SPAN + task.retests)}
        if "split" in self._takes:  # these are the same in every run, so that runs compare
            self._fresh_seeds["held-out"] = range(task.retests)
        self._baselines = self._read_baselines()
        self.seed_score = self._try_seed()
        for name, source in self._baselines.items():
            self._try(source, f"the baseline {name}")

    def play(self, inherited: Sequence[Program], engine: Engine) -> str | None:
        task, brief = self._settings.task, self._spec.brief
        self._submit = submitter(self._workers, engine if self.asks else None)
        self._submit_in_search: Submit = self._submit
        if self.asks and self._settings.search.schedule == "steady":
            self._submit_in_search = partial(submit_apart, self._workers, engine)
        strategy = self._new_strategy()
        seed = Program(Slot(0, TASK_ROLE), brief.files(brief.seed), (), "seed", Score())
        try:
            with engine.calls.purse.holding_back(_FOR_RETESTS if self.asks and task.retests else 0):
                self.seed_score = self._measure(seed.id, brief.seed, new=False).result()
                if not engine.dry_run:  # whose replies are empty
                    _require_valid(self.seed_score, f"the seed {task.seed}")
                found = search(self._task([seed, *inherited], self.seed_score), strategy, self.methods, engine)
        except OutOfBudget:
            return None
        newcomers, proposals = found[1 : 1 + len(inherited)], found[1 + len(inherited) :]
        if refused := [program for program in newcomers if not program.valid and program.source != seed.source]:
            engine.reporter.say(f"Note: of {len(inherited)} programs from the earlier run, {rejections(refused)}.")
        if task.retests:
            self._retest(found, strategy, engine)
        return stall(proposals, engine)

    def _new_strategy(self) -> Strategy:
        return new_strategy(self._settings.search, self._settings.task.objectives, self._settings.timings)

    def _task(self, start: Sequence[Program], seed_score: Score) -> Task:
        spec = self._spec
        return Task(
            round=1,
            role=TASK_ROLE,
            brief=spec.brief,
            objectives=spec.task.objectives,
            situation=self._situation(),
            settings=self._settings.search,
            start=start,
            measure=self._measure,
            probe=self._probe,
            call=partial(self._workers.submit, probes.apply, spec.limits, spec.confine),
            workers=self._workers.count,
            relative=bool(seed_score.features),  # an evaluator may give an objective of that name itself
        )

    def _situation(self) -> str:
        brief = self._spec.brief
        return render(
            templates(self._settings.search.prompts),
            "program_situation",
            built_in=[name for name in BUILT_IN if name in self._spec.task.objectives],
            prose=all(map(is_prose, brief.files(brief.seed))),
            seconds=self._spec.limits.seconds,
            python=brief.python,
            folder=brief.folder,
        ).strip()

    def _measure(self, id: str, source: str, new: bool) -> Future[Score]:
        if self.seed_score and not new:  # only the seed is not new
            return known(self.seed_score)
        return self._submit_in_search(id, measure, self._spec, source, self._seeds)

    def _probe(self, kind: Probe, program: Program) -> Future[Any]:
        return self._submit_in_search(program.id, getattr(probes, kind), self._spec, self._seeds, program.source)

    def _retest(self, found: Sequence[Program], strategy: Strategy, engine: Engine) -> None:
        """Store the tables of the front, the champion, the seed and the baselines."""
        task = self._settings.task
        chosen = _representatives(pareto_front(found, task.objectives))
        if isinstance(strategy, Elitist) and (champion := strategy.champion(found)):
            chosen.append(champion)
        programs = list({program.id: program for program in [*chosen, found[0]]}.values())
        noisy = "seed" in self._takes or task.repeats > 1 or "cpu_seconds" in task.objectives or self.asks
        tables = retest(self._spec, programs, self._baselines, self._fresh_seeds, noisy, self._submit, engine.reporter)
        engine.journal.add_facts({"fresh": tables["train"], "held_out": tables.get("held-out", [])})

    def _read_baselines(self) -> dict[str, str]:
        """Their sources by name."""
        task = self._settings.task
        paths = [Path(file) for file in task.baselines]
        sources = {path.name: Seed.read(path, "the baseline", task.fixed).source for path in paths}
        if len(sources) < len(paths):
            raise BadInput("task.baselines: two files have the same name")
        if any(path.is_dir() != self._spec.brief.folder for path in paths):
            raise BadInput("task.baselines must be folders if the seed is one, and files if it is not")
        return sources

    def _try_seed(self) -> Score | None:
        task = self._settings.task
        if task.format == "coevo" or not task.isolate:
            return self._try(self._spec.brief.seed, f"the seed {task.seed}")
        score = self._workers.submit(apart.seed_score, self._spec, self._seeds).result()
        _require_valid(score, f"the seed {task.seed}")
        return score

    def _try(self, source: str, what: str) -> Score | None:
        """Its score; or None if all went well up to the evaluator's first call of the model."""
        score = self._workers.submit(attempt, {}, measure, self._spec, source, self._seeds).result()
        if not isinstance(score, Score):
            return None
        _require_valid(score, what)
        return score


def _require_valid(score: Score, what: str) -> None:
    if score.reason:
        error = BadInput(f"{what} is invalid, or the evaluator is broken: {score.reason}")
        for note in filter(None, (score.metrics.get("traceback"), score.log.rstrip())):
            error.add_note(note)
        raise error


def _representatives(programs: Sequence[Program]) -> list[Program]:
    """The first few at each point. Offline search finds hundreds of ways to write one program."""
    by_point: dict[tuple[float, ...], list[Program]] = defaultdict(list)
    for program in programs:
        by_point[tuple(program.objectives.values())].append(program)
    chosen = [program for equals in by_point.values() for program in equals[:_EQUALS]]
    return sorted(chosen, key=lambda program: program.slot)
