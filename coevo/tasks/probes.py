"""Closer looks at a task's valid program, which methods ask for. They run in a worker, and none changes a score."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from coevo.config.settings import BUILT_IN, Limits
from coevo.errors import Invalid
from coevo.records import Row, Score, digest
from coevo.sandbox import values
from coevo.sandbox.client import Sandbox
from coevo.sandbox.proxy import Candidate
from coevo.sandbox.trial import Trial
from coevo.sandbox.watching import watching
from coevo.tasks.measuring import bench, measure_once, survey
from coevo.tasks.peers.evaluation import file_name
from coevo.tasks.spec import TaskSpec

STATES = 64  # the most inputs on which behaviour is compared
STEPS = 32  # the most steps that a rollout shows
_MAX_ROLLOUTS = 16
_MAX_RECORDED_CALLS = 10_000
_MAX_PARTS = 1024  # of a lone answer, in `marks`
_EXACT_FROM = 1000  # integers this large are compared exactly, and all other numbers to three digits
T = TypeVar("T")


class _Call(NamedTuple):
    """One of the evaluator's calls on a candidate, with None for whatever in it is not plain data."""

    name: str
    arguments: Any
    keywords: Any
    answer: Any
    repeatable: bool  # it calls a top-level function, with plain data
    informative: bool  # its answer is plain data, and not None


class _Function(NamedTuple):
    name: str
    top_level: bool
    proxy: object  # holding it keeps its id from being reused


class _Recorder:
    """A trial's listener, which records the evaluator's calls on the candidate."""

    def __init__(self) -> None:
        self.calls: list[_Call] = []
        self._program: object = None
        self._functions: dict[int, _Function] = {}  # by the id of the proxy

    def __call__(self, operation: str, arguments: Sequence[Any], keywords: Mapping[str, Any], answer: Any) -> None:
        target = arguments[0]
        if self._program is None:  # the evaluator has nothing else to begin with
            self._program = target
        if operation == "getattr" and callable(answer):
            self._functions[id(answer)] = _Function(arguments[1], target is self._program, answer)
        elif operation == "call" and len(self.calls) < _MAX_RECORDED_CALLS:
            function = self._functions.get(id(target), _Function("", False, None))
            (plain_arguments, plain_keywords), input_is_whole = _plain_copy([arguments[1:], dict(keywords)])
            plain_answer, answer_is_whole = _plain_copy(answer)
            repeatable = function.top_level and input_is_whole
            informative = answer_is_whole and plain_answer is not None
            self.calls.append(
                _Call(function.name, plain_arguments, plain_keywords, plain_answer, repeatable, informative)
            )


def profile(spec: TaskSpec, seeds: Sequence[int], source: str) -> Row:
    """Where the program `source` spends its time when the task `spec` evaluates it on the first of `seeds`."""
    with watching(source, True, f"/{Path(file_name(spec.brief.file)).name}") as watch:
        measure_once(spec, source, seeds[0], "train")
    return watch.hot_spots()


def rollouts(spec: TaskSpec, seeds: Sequence[int], source: str) -> list[Row]:
    """Evaluate the program `source` on each of `seeds`, up to a limit, and describe the evaluations.

    Returns:
        For each seed: the `objectives`, the `feedback`, the number of calls on the program as `length`, and some of
        those calls as `steps`.
    """
    return [_rollout(spec, seed, source) for seed in seeds[:_MAX_ROLLOUTS]]


def behaviour(spec: TaskSpec, seeds: Sequence[int], source: str) -> dict[str, float]:
    """The `marks` of what the program `source` does, on the first of `seeds`.

    They come from the first of these that is available: its answers to the calls that the evaluator makes on the seed
    program; its answers in its evaluation; its objectives and feedback.
    """
    seed = seeds[0]
    if calls := _reference_calls(spec, seed):
        return marks(_answers_to(calls, spec, seed, source))
    score, calls = _record(spec, seed, source)
    informative = [call for call in calls if call.informative]
    if informative:
        return marks([call.answer for call in evenly(informative, STATES)])
    lines = score.feedback.split("\n")[:STATES] if score.feedback else []
    return marks([*_public_objectives(spec, score).values(), *lines])


def apply(limits: Limits, confine: bool, source: str, entry: str, inputs: Sequence[Any]) -> list[Any] | str:
    """Call a function of untrusted code on each input, in a sandbox.

    Args:
        limits: For all the calls together.
        confine: Whether the sandbox is on.
        source: The code.
        entry: The function's name.
        inputs: Its one argument in each call.

    Returns:
        The results as plain data, or a text that says why it failed.
    """
    with Trial(sandbox_of(limits, confine), "program.py", source, {}, 0) as trial:
        try:
            function = getattr(Candidate(trial, ()), entry)
            if not callable(function):
                return f"{entry} is no function"
            return [_plain_copy(function(given))[0] for given in inputs]
        except Invalid as error:
            return error.reason


@lru_cache(maxsize=1)
def sandbox_of(limits: Limits, confine: bool) -> Sandbox:
    """The sandbox that `apply` uses in this worker, given the same `limits` and `confine`."""
    return Sandbox(limits.seconds, limits.memory_mb, confine, ["coevo.sandbox.guest"])


def evenly(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of `items`, evenly spaced from the first to the last."""
    positions = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[position] for position in positions.round().astype(int)]


def marks(answers: Sequence[Any]) -> dict[str, float]:
    """Turn a program's `answers`, which are plain data, into features.

    The Bray-Curtis distance between two programs' features is the share of their answers that differ, with numbers
    compared to three digits. If there is only one answer, it is the share of that answer's parts.
    """
    parts: Sequence[object]
    if len(answers) == 1:
        parts = list(_leaves(answers[0]))[:_MAX_PARTS]
    else:
        parts = [list(_leaves(answer)) for answer in answers]
    if not parts:
        parts = [None]
    return {digest(position, part)[:8]: 1.0 for position, part in enumerate(parts)}


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        for pair in value.items():
            yield from _leaves(pair)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    elif isinstance(value, set | frozenset):
        yield from sorted(leaf for item in value for leaf in _leaves(item))
    elif isinstance(value, int) and abs(value) >= _EXACT_FROM:
        yield hex(value)  # `str` refuses very long integers
    elif isinstance(value, int | float):
        yield f"{value + 0.0:.3g}"  # the sum turns -0.0 into 0.0
    else:
        yield repr(value)


def _plain_copy(value: object) -> tuple[Any, bool]:
    """A copy with None for all that is not plain data, and whether nothing was lost."""
    lost: list[object] = []
    copy = values.loads(values.dumps(value, lost.append), lambda _: None)
    return copy, not lost


def _record(spec: TaskSpec, seed: int, source: str) -> tuple[Score, list[_Call]]:
    recorder = _Recorder()
    score = measure_once(spec, source, seed, "train", recorder)
    return score, recorder.calls


def _rollout(spec: TaskSpec, seed: int, source: str) -> Row:
    score, calls = _record(spec, seed, source)
    steps = [
        {"step": step, "call": call.name, "arguments": call.arguments, "keywords": call.keywords, "answer": call.answer}
        for step, call in evenly(list(enumerate(calls)), STEPS)
    ]
    objectives = _public_objectives(spec, score)
    return {"objectives": objectives, "feedback": score.feedback, "length": len(calls), "steps": steps}


def _public_objectives(spec: TaskSpec, score: Score) -> dict[str, float]:
    """The objectives without the built-in ones, the timings, and those that a peer's evaluator keeps private."""
    hidden = [*BUILT_IN, *spec.task.timings]
    private = score.metrics.get("private")
    if isinstance(private, dict):
        hidden.extend(private)
    return {name: value for name, value in score.objectives.items() if name not in hidden}


_known_reference_calls: dict[tuple[str, int], list[_Call]] = {}


def _reference_calls(spec: TaskSpec, seed: int) -> list[_Call]:
    """A sample of the evaluator's calls on the seed program. It is empty if they cannot be made on other programs."""
    key = (spec.task.evaluator, seed)
    if key not in _known_reference_calls:
        calls: list[_Call] = []
        if "ask" not in survey(spec).takes:  # or else every worker would pay for the seed program's prompts again
            _, calls = _record(spec, seed, spec.brief.seed)
        usable = all(call.repeatable for call in calls) and any(call.informative for call in calls)
        _known_reference_calls[key] = evenly(calls, STATES) if usable else []
    return _known_reference_calls[key]


def _answers_to(calls: Sequence[_Call], spec: TaskSpec, seed: int, source: str) -> list[Any]:
    answers = []
    with Trial(bench(spec).sandbox, spec.brief.file, source, spec.files, seed, spec.brief.main) as trial:
        candidate = Candidate(trial, spec.classes)
        for call in calls:
            try:
                function = getattr(candidate, call.name)
                answer, _ = _plain_copy(function(*call.arguments, **call.keywords))
            except Invalid:
                answer = "failed"
            answers.append(answer)
    return answers
