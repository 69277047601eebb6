"""Closer looks at a task's valid program, for methods. These are workers' jobs, and none changes a score."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from coevo.config.settings import BUILT_IN, Limits
from coevo.errors import Invalid
from coevo.records import Row, digest
from coevo.sandbox import values
from coevo.sandbox.client import Sandbox
from coevo.sandbox.proxy import Candidate
from coevo.sandbox.trial import Trial
from coevo.sandbox.watching import watching
from coevo.tasks.measuring import bench, measure_once, survey
from coevo.tasks.peers.evaluation import file_name
from coevo.tasks.spec import TaskSpec

STATES, STEPS = 64, 32  # that behaviour is compared on, and that a rollout shows
_RECORDED = 10_000
T = TypeVar("T")


class _Call(NamedTuple):
    name: str
    arguments: Any
    keywords: Any
    answer: Any
    repeatable: bool  # of a top-level function, and with plain data
    telling: bool  # its answer is plain data, and not None


class _Recorder:
    """The evaluator's calls on a candidate."""

    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self._program: object = None
        self._names: dict[int, tuple[str, bool, object]] = {}  # holding the object keeps its id from being reused

    def __call__(self, operation: str, arguments: Sequence[Any], keywords: Mapping[str, Any], answer: Any) -> None:
        self._program = arguments[0] if self._program is None else self._program
        if operation == "getattr" and callable(answer):
            self._names[id(answer)] = (arguments[1], arguments[0] is self._program, answer)
        elif operation == "call" and len(self.calls) < _RECORDED:
            name, top, _ = self._names.get(id(arguments[0]), ("", False, None))
            (own, named), whole = plain([arguments[1:], dict(keywords)])
            told, all_of_it = plain(answer)
            self.calls.append(_Call(name, own, named, told, top and whole, all_of_it and told is not None))


def plain(value: object) -> tuple[Any, bool]:
    """A copy with None for all that is not plain data, and whether that is all of it."""
    lost: list[object] = []
    return values.loads(values.dumps(value, lost.append), lambda _: None), not lost


def evenly(items: Sequence[T], count: int) -> list[T]:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def marks(answers: Sequence[Any]) -> dict[str, float]:
    """Features whose Bray-Curtis distance is the share of answers that differ, to three digits. A lone answer counts
    by its parts."""
    parts = list(_leaves(answers[0]))[:1024] if len(answers) == 1 else [list(_leaves(answer)) for answer in answers]
    return {digest(at, part)[:8]: 1.0 for at, part in enumerate(parts or [None])}


def _leaves(value: Any) -> Iterator[str]:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, set | frozenset):
        yield from sorted(leaf for item in value for leaf in _leaves(item))
    elif isinstance(value, int):
        yield f"{value + 0.0:.3g}" if abs(value) < 1000 else hex(value)
    else:
        yield f"{value + 0.0:.3g}" if isinstance(value, float) else repr(value)


def profile(spec: TaskSpec, seeds: Sequence[int], source: str) -> Row:
    with watching(source, True, f"/{Path(file_name(spec.brief.file)).name}") as watch:
        measure_once(spec, source, seeds[0], "train")
    return watch.hot_spots()


def rollouts(spec: TaskSpec, seeds: Sequence[int], source: str) -> list[Row]:
    return [_rollout(spec, seed, source)[0] for seed in seeds[:16]]


def _rollout(spec: TaskSpec, seed: int, source: str) -> tuple[Row, list[_Call]]:
    score = measure_once(spec, source, seed, "train", recorder := _Recorder())
    hidden = [*BUILT_IN, *spec.task.timings, *(own if isinstance(own := score.metrics.get("private"), dict) else ())]
    steps = [
        {"step": at, "call": call.name, "arguments": call.arguments, "keywords": call.keywords, "answer": call.answer}
        for at, call in evenly(list(enumerate(recorder.calls)), STEPS)
    ]
    objectives = {name: value for name, value in score.objectives.items() if name not in hidden}
    rollout = {"objectives": objectives, "feedback": score.feedback, "length": len(recorder.calls), "steps": steps}
    return rollout, recorder.calls


_shared: dict[tuple[str, int], list[_Call]] = {}


def behaviour(spec: TaskSpec, seeds: Sequence[int], source: str) -> dict[str, float]:
    """Its answers to the calls that the evaluator makes on the seed program.

    Where those cannot be repeated, its answers in its own evaluation; where there are none, what the evaluator says.
    """
    if (key := (spec.task.evaluator, seeds[0])) not in _shared:
        asks = "ask" in survey(spec).takes  # then every worker would pay for the seed's calls again
        calls = [] if asks else _rollout(spec, seeds[0], spec.brief.seed)[1]
        usable = all(call.repeatable for call in calls) and any(call.telling for call in calls)
        _shared[key] = evenly(calls, STATES) if usable else []
    if not _shared[key]:
        rollout, calls = _rollout(spec, seeds[0], source)
        said = [*rollout["objectives"].values(), *rollout["feedback"].split("\n")[:STATES] * bool(rollout["feedback"])]
        return marks([call.answer for call in evenly([c for c in calls if c.telling], STATES)] or said)
    answers: list[Any] = []
    with Trial(bench(spec).sandbox, spec.brief.file, source, spec.files, seeds[0], spec.brief.main) as trial:
        candidate = Candidate(trial, spec.classes)
        for call in _shared[key]:
            answers.append("failed")
            with contextlib.suppress(Invalid):
                answers[-1] = plain(getattr(candidate, call.name)(*call.arguments, **call.keywords))[0]
    return marks(answers)


def apply(limits: Limits, confine: bool, source: str, entry: str, inputs: Sequence[Any]) -> list[Any] | str:
    """What a function of untrusted code returns for each input, or why it failed."""
    with Trial(sandbox_of(limits, confine), "program.py", source, {}, 0) as trial:
        try:
            function = getattr(Candidate(trial, ()), entry)
            return [plain(function(given))[0] for given in inputs] if callable(function) else f"{entry} is no function"
        except Invalid as error:
            return error.reason


@lru_cache(maxsize=1)
def sandbox_of(limits: Limits, confine: bool) -> Sandbox:
    return Sandbox(limits.seconds, limits.memory_mb, confine, ["coevo.sandbox.guest"])
