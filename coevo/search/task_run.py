"""A [task] experiment: one search, from the checks before it to the retest of its front."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from coevo.config.settings import BUILT_IN, TaskSettings, timings_of
from coevo.errors import BadInput, OutOfBudget
from coevo.records import Program, Score, Slot, stream
from coevo.sandbox.workers import Pool
from coevo.search import operators
from coevo.search.answering import EVALUATE, submitter
from coevo.search.elitist import Elitist
from coevo.search.engine import Engine
from coevo.search.front import front
from coevo.search.loop import search
from coevo.search.method import MethodsOf
from coevo.search.retest import retest
from coevo.search.stalls import rejections, stall
from coevo.tasks import apart, probes
from coevo.tasks.asking import attempt
from coevo.tasks.diversity import Diversity
from coevo.tasks.measuring import measure, survey
from coevo.tasks.seeds import Seed
from coevo.tasks.spec import TaskSpec
from coevo.tasks.task import Probe, Task
from coevo.variation.languages import is_prose
from coevo.variation.llm.templates import render, templates

_EQUALS = 3
_FOR_RETESTS = 0.2  # of the budget, if they call the model
_ASKS = "The evaluator calls the model too, up to {} times an evaluation (task.asks). That counts against [budget]."
_SPAN = 10_000  # more seeds than any setting asks for


class TaskRun:
    """Everything of the user's is tried on construction, before a folder is made or a call is paid for."""

    def __init__(self, settings: TaskSettings, confine: bool, workers: Pool, methods_of: MethodsOf) -> None:
        self._settings, self._workers, task = settings, workers, settings.task
        self._spec = spec = TaskSpec.of(settings, confine)
        operators.check(settings.search, task.objectives, timings_of(settings))
        self.methods = methods_of(settings, settings.search, "program", spec.brief, task.objectives)
        self.protections, self._takes, notes = workers.submit(survey, spec).result()
        self.asks, self.proposals = "ask" in self._takes, settings.search.planned
        self.operators: Sequence[str] = [*operators.in_use(settings.search, self.methods), *[EVALUATE] * self.asks]
        self.notes: Sequence[str] = [*notes, *[_ASKS.format(task.asks)] * self.asks]
        # Held-out seeds are the same in every run, so that runs compare. The others follow from the run's seed.
        first = _SPAN + int(stream(settings.seed, "evaluation").integers(2**30))
        self._seeds = range(first, first + task.repeats)
        self._fresh = {"train": range(first + _SPAN, first + _SPAN + task.retests)}
        self._fresh |= {"held-out": range(task.retests)} if "split" in self._takes else {}
        self._baselines = {
            Path(file).name: Seed.read(Path(file), "the baseline", task.fixed).source for file in task.baselines
        }
        if len(self._baselines) < len(task.baselines):
            raise BadInput("task.baselines: two files have the same name")
        if any(Path(file).is_dir() != spec.brief.folder for file in task.baselines):
            raise BadInput("task.baselines must be folders if the seed is one, and files if it is not")
        self.seed_score: Score | None
        if task.format != "coevo" and task.isolate:
            self.seed_score = workers.submit(apart.seed_score, spec, self._seeds).result()
            if self.seed_score.reason:
                raise _refusal(self.seed_score, f"the seed {task.seed}")
        else:
            self.seed_score = self._tried(spec.brief.seed, f"the seed {task.seed}")
        for name, source in self._baselines.items():
            self._tried(source, f"the baseline {name}")

    def play(self, inherited: Sequence[Program], engine: Engine) -> str | None:
        """Returns why the search stalled, if it did."""
        settings, task, brief = self._settings.search, self._settings.task, self._spec.brief
        self._submit = submitter(self._workers, engine if self.asks else None)
        strategy = operators.new_strategy(settings, task.objectives, timings_of(self._settings))
        seed = Program(Slot(0, "program"), brief.files(brief.seed), (), "seed", Score())
        try:
            with engine.calls.purse.holding_back(_FOR_RETESTS * (self.asks and task.retests > 0)):
                self.seed_score = score = self._measure(seed.id, brief.seed, False).result()
                if score.reason and (engine.lasting or not engine.past.open):  # a dry run's replies are empty
                    raise _refusal(score, f"the seed {task.seed}")
                job = self._task(bool(score.features))
                measured = search(job, [seed, *inherited], [], strategy, self.methods, settings, engine)
        except OutOfBudget:
            return None
        if refused := [p for p in measured[1 : 1 + len(inherited)] if not (p.valid or p.source == seed.source)]:
            engine.reporter.say(f"Note: of {len(inherited)} programs from the earlier run, {rejections(refused)}.")
        if task.retests:
            champion = strategy.champion if isinstance(strategy, Elitist) else None
            best = [*_representatives(front(measured, task.objectives)), *filter(None, [champion]), measured[0]]
            noisy = "seed" in self._takes or task.repeats > 1 or "cpu_seconds" in task.objectives or self.asks
            shown = list({program.id: program for program in best}.values())
            rows = retest(self._spec, shown, self._baselines, self._fresh, noisy, self._submit, engine.reporter)
            engine.store.set(fresh=rows["train"], held_out=rows.get("held-out", []))
        return stall(measured[1 + len(inherited) :], engine.calls.offline)

    def _task(self, relative: bool) -> Task:
        spec, objectives = self._spec, self._spec.task.objectives
        prose = all(map(is_prose, spec.brief.files(spec.brief.seed)))
        facts = {"seconds": spec.limits.seconds, "python": spec.brief.python, "folder": spec.brief.folder}
        built_in = [name for name in BUILT_IN if name in objectives]
        own = templates(self._settings.search.prompts)
        situation = render(own, "program_situation", built_in=built_in, prose=prose, **facts).strip()
        apply = partial(self._workers.submit, probes.apply, spec.limits, spec.confine)
        relate = Diversity() if relative else None
        return Task(1, "program", spec.brief, objectives, situation, self._measure, self._probe, apply, relate)

    def _measure(self, id: str, source: str, new: bool) -> "Future[Score]":
        if new or not self.seed_score:
            return self._submit(id, measure, self._spec, source, self._seeds)
        known: Future[Score] = Future()  # only the seed is not new
        known.set_result(self.seed_score)
        return known

    def _probe(self, kind: Probe, program: Program) -> "Future[Any]":
        return self._submit(program.id, getattr(probes, kind), self._spec, self._seeds, program.source)

    def _tried(self, source: str, what: str) -> Score | None:
        """None if all went well up to the evaluator's first call of the model."""
        score = self._workers.submit(attempt, {}, measure, self._spec, source, self._seeds).result()
        if isinstance(score, Score) and score.reason:
            raise _refusal(score, what)
        return score if isinstance(score, Score) else None


def _refusal(score: Score, what: str) -> BadInput:
    error = BadInput(f"{what} is invalid, or the evaluator is broken: {score.reason}")
    for note in filter(None, (score.metrics.get("traceback"), score.log.rstrip())):
        error.add_note(note)
    return error


def _representatives(programs: Sequence[Program]) -> list[Program]:
    """The first few at each point. Offline search finds hundreds of ways to write one program."""
    points: dict[tuple[float, ...], list[Program]] = {}
    for program in programs:
        points.setdefault(tuple(program.objectives.values()), []).append(program)
    return sorted((program for equals in points.values() for program in equals[:_EQUALS]), key=lambda p: p.slot)
