"""A [task] experiment: one search, from the checks before it to the retest of its front."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from coevo._errors import BadInput, gist
from coevo._files import read_text
from coevo._records import UNREADABLE, Program, Score, Slot, stream
from coevo._sandbox.workers import Pool
from coevo._search import operators
from coevo._search.engine import Engine
from coevo._search.front import front
from coevo._search.loop import STALL, search
from coevo._search.method import MethodsOf
from coevo._search.retest import retest
from coevo._settings import BUILT_IN, TaskSettings
from coevo._tasks import probes
from coevo._tasks.diversity import Diversity
from coevo._tasks.measuring import measure, survey
from coevo._tasks.spec import TaskSpec
from coevo._tasks.task import Probe, Task
from coevo._variation.languages import is_prose
from coevo._variation.prompted import render, templates

_EQUALS = 3
_SPAN = 10_000  # more seeds than any setting asks for


class TaskRun:
    """Everything of the user's is tried on construction, before a folder is made or a call is paid for."""

    def __init__(self, settings: TaskSettings, confine: bool, workers: Pool, methods_of: MethodsOf) -> None:
        self._settings, self._workers, task = settings, workers, settings.task
        self._spec = spec = TaskSpec.of(settings, confine)
        operators.check(settings.search, task.objectives)
        self.methods = methods_of(settings, settings.search, "program", spec.brief, task.objectives)
        self.operators, self.proposals = operators.in_use(settings.search, self.methods), settings.search.planned
        self.protections, self._takes, self.notes = workers.submit(survey, spec).result()
        # Held-out seeds are the same in every run, so that runs compare. The others follow from the run's seed.
        first = _SPAN + int(stream(settings.seed, "evaluation").integers(2**30))
        self._seeds = range(first, first + task.repeats)
        self._fresh = {"train": range(first + _SPAN, first + _SPAN + task.retests)}
        self._fresh |= {"held-out": range(task.retests)} if "split" in self._takes else {}
        self._baselines = {Path(file).name: read_text(Path(file), "the baseline") for file in task.baselines}
        if len(self._baselines) < len(task.baselines):
            raise BadInput("task.baselines: two files have the same name")
        score = self._must_pass(spec.brief.seed, f"the seed {task.seed}")
        self._seed = Program(Slot(0, "program"), {spec.brief.file: spec.brief.seed}, (), "seed", score)
        for name, source in self._baselines.items():
            self._must_pass(source, f"the baseline {name}")

    def play(self, inherited: Sequence[Program], engine: Engine) -> str | None:
        """Returns why the search stalled, if it did."""
        settings, task, seed = self._settings.search, self._settings.task, self._seed
        facts = {
            "seconds": self._settings.limits.seconds,
            "python": self._spec.brief.python,
            "prose": is_prose(self._spec.brief.file),
        }
        built_in = [name for name in BUILT_IN if name in task.objectives]
        situation = render(templates(settings.prompts), "program_situation", built_in=built_in, **facts).strip()
        relate = Diversity() if seed.score.features else None
        job = Task(
            1,
            "program",
            self._spec.brief,
            task.objectives,
            situation,
            self._measure,
            self._probe,
            partial(self._workers.submit, probes.apply, self._spec.limits, self._spec.confine),
            relate,
        )
        measured = search(
            job,
            [seed, *inherited],
            [],
            operators.new_strategy(settings, task.objectives),
            self.methods,
            settings,
            engine,
        )
        if refused := [p for p in measured[1 : 1 + len(inherited)] if not (p.valid or p.source == seed.source)]:
            engine.reporter.say(f"Note: of {len(inherited)} programs from the earlier run, {_rejections(refused)}.")
        if task.retests:
            best = _representatives(front(measured, task.objectives))
            noisy = "seed" in self._takes or task.repeats > 1 or "cpu_seconds" in task.objectives
            shown = best if seed.id in (program.id for program in best) else [*best, measured[0]]
            rows = retest(self._spec, shown, self._baselines, self._fresh, noisy, self._workers, engine.reporter)
            engine.store.set(fresh=rows["train"], held_out=rows.get("held-out", []))
        return _stall(measured[1 + len(inherited) :], engine.calls.offline)

    def _measure(self, source: str, new: bool) -> "Future[Score]":
        if new:
            return self._workers.submit(measure, self._spec, source, self._seeds)
        known: Future[Score] = Future()  # only the seed is not new
        known.set_result(self._seed.score)
        return known

    def _probe(self, kind: Probe, source: str) -> "Future[Any]":
        return self._workers.submit(getattr(probes, kind), self._spec, self._seeds, source)

    def _must_pass(self, source: str, what: str) -> Score:
        score = self._measure(source, True).result()
        if score.reason is None:
            return score
        error = BadInput(f"{what} is invalid, or the evaluator is broken: {score.reason}")
        for note in filter(None, (score.metrics.get("traceback"), score.log.rstrip())):
            error.add_note(note)
        raise error


def _representatives(programs: Sequence[Program]) -> list[Program]:
    """The first few at each point. Offline search finds hundreds of ways to write one program."""
    points: dict[tuple[float, ...], list[Program]] = {}
    for program in programs:
        points.setdefault(tuple(program.objectives.values()), []).append(program)
    return sorted((program for equals in points.values() for program in equals[:_EQUALS]), key=lambda p: p.slot)


def _stall(proposals: Sequence[Program], offline: bool) -> str | None:
    last = proposals[-STALL:]
    if not offline and len(last) == STALL and all(program.score.violation >= UNREADABLE for program in last):
        proposals = last
    if not proposals or any(program.valid for program in proposals):
        return None
    return f"stalled with no valid proposal in the last {len(proposals)}; {_rejections(proposals)}"


def _rejections(programs: Sequence[Program]) -> str:
    reason, count = Counter(gist(p.score.reason) for p in programs if p.score.reason).most_common(1)[0]
    return f"{count} rejected as: {reason}"
