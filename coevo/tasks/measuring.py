"""Measuring a task's candidate, in a worker: the bounded run, the determinism check, and the evaluator's verdict."""

import math
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from coevo.config.files import suggestion
from coevo.config.settings import BUILT_IN
from coevo.errors import BadInput, Invalid, RunFailed
from coevo.records import UNSTEADY, Directions, Score
from coevo.sandbox.client import Sandbox
from coevo.sandbox.trial import Listener, Trial
from coevo.sandbox.watching import TIMINGS
from coevo.tasks import faults
from coevo.tasks.asking import unanswered
from coevo.tasks.evaluator import Evaluator
from coevo.tasks.peers.evaluation import Peer, file_name
from coevo.tasks.spec import TaskSpec
from coevo.variation.brief import shape_of

_MAX_TEXT, _MAX_REASON, _MAX_METRICS = 100_000, 6000, 1000
_SPECIAL = ("feedback", "features", "artifacts")


class Survey(NamedTuple):
    protections: dict[str, bool]
    takes: Sequence[str]  # the evaluator's optional parameters
    notes: list[str]


class _Bench(NamedTuple):
    sandbox: Sandbox
    evaluate: Callable[[Trial, int, str], object]


_benches: dict[tuple[str, bool], _Bench] = {}


def bench(spec: TaskSpec) -> _Bench:
    task = spec.task
    key = (task.evaluator, task.isolate)
    if key not in _benches:
        native = task.format == "coevo"
        before = list(sys.path)
        if task.preload:  # it may be a module of the user's own. What else lies there must not be imported unconfined.
            sys.path.append(str(Path(task.evaluator).parent))
        preload = ["coevo.sandbox.guest", "coevo.sandbox.shell"] if native else ["coevo.tasks.peers.host"]
        sandbox = Sandbox(spec.limits.seconds, spec.limits.memory_mb, spec.confine, preload + task.preload)
        sandbox.check()
        if spec.files and not sandbox.protections()["imports"]:
            raise BadInput("this system has no Landlock, so a confined program can read no file; pass --sandbox off")
        sys.path[:] = before
        _benches[key] = _Bench(sandbox, Evaluator(spec) if native else Peer(spec, sandbox))
    return _benches[key]


def survey(spec: TaskSpec) -> Survey:
    sandbox, evaluator = bench(spec)
    own = isinstance(evaluator, Evaluator) and evaluator
    return Survey(sandbox.protections(), own.takes if own else [], own.notes() if own else [])


def measure(spec: TaskSpec, source: str, seeds: Sequence[int]) -> Score:
    """The mean over `seeds`, on the training split. One failure makes the candidate invalid."""
    scores: list[Score] = []
    timed = {name: way for name, way in spec.task.objectives.items() if name in ("cpu_seconds", *spec.task.timings)}
    for seed in seeds:
        score, answers, _ = _once(spec, source, seed, "train", seed)
        checked = spec.task.deterministic and not scores and score.violation < UNSTEADY
        # The evaluator gets the same seed, and the candidate's unseeded generators another.
        if checked and answers != _once(spec, source, seed, "train", seed + 1).answers:
            reason = "it is not deterministic: two runs on the same input gave different results"
            return Score(reason=reason, violation=UNSTEADY)
        for _ in range(TIMINGS - 1 if timed else 0):
            if score.reason is None:
                score = _quicker(score, _once(spec, source, seed, "train", seed).score, timed)
        if score.reason is not None:
            return score
        scores.append(score)
    means = {name: _mean([score.objectives[name] for score in scores]) for name in spec.task.objectives}
    return replace(scores[0], objectives=means)


def _quicker(first: Score, again: Score, timed: Directions) -> Score:
    """Every run has to pass."""
    if again.reason is not None:
        return again
    times = {n: (min if way == "min" else max)(first.objectives[n], again.objectives[n]) for n, way in timed.items()}
    return replace(first, objectives=first.objectives | times)


def measure_once(spec: TaskSpec, source: str, seed: int, split: str, listener: Listener | None = None) -> Score:
    return _once(spec, source, seed, split, seed, listener).score


class _Try(NamedTuple):
    score: Score
    answers: object  # equal if the candidate behaved the same
    doubtful: bool  # whether it was rejected for what may be the machine's fault


def _once(spec: TaskSpec, source: str, seed: int, split: str, chance: int, listener: Listener | None = None) -> _Try:
    """After a doubtful rejection the seed program is the control. If it fails like that too, this raises RunFailed."""
    first = _try(spec, source, seed, split, chance, listener)
    if not first.doubtful or source == spec.brief.seed:
        return first
    with unanswered():  # an evaluator that asks the model gets as far as its first prompt
        control = _try(spec, spec.brief.seed, seed, split, chance)
        if control.doubtful:
            raise faults.stop(f"{control.score.reason} (the seed fails too)")
    return _try(spec, source, seed, split, chance, listener)


def _try(spec: TaskSpec, source: str, seed: int, split: str, chance: int, listener: Listener | None = None) -> _Try:
    sandbox, evaluate = bench(spec)
    native, brief = spec.task.format == "coevo", spec.brief
    file, links = (brief.file, spec.files) if native else (file_name(brief.file), {})
    result: object = None
    rejection = None
    with Trial(sandbox, file, source, links, chance, brief.main) as trial:
        trial.listener, trial.timed = listener, "cpu_seconds" in spec.task.objectives
        try:
            result = evaluate(trial, seed, split)
        except Invalid as error:
            rejection = error
    if rejection and "[Errno 28]" in rejection.reason and shutil.disk_usage(sandbox.scratch_root()).free < 2**26:
        raise RunFailed("the disk that holds the scratch folders (TMPDIR) is full")
    doubtful = False
    try:
        if failure := trial.failure or rejection:
            raise failure
        try:
            score = _read(result, spec, trial)
        except (TypeError, ValueError, RecursionError) as error:  # such as an integer too long to print
            raise Invalid(f"the evaluator's result cannot be stored: {error}", UNSTEADY) from None
    except Invalid as error:
        trace = {"traceback": trial.tidy("\n".join(error.__notes__))} if hasattr(error, "__notes__") else {}
        reason = re.sub(r" at 0x[0-9a-f]+", "", trial.tidy(error.reason[:_MAX_REASON])) or "rejected by the evaluator"
        score = Score(reason=reason, violation=error.violation, metrics=trace, cause=error.cause)
        doubtful = faults.is_doubtful(error)
    score = replace(score, log=trial.log, resources={"cpu_seconds": trial.cpu_seconds, "memory_mb": trial.memory_mb})
    steady = {name: value for name, value in score.objectives.items() if name != "cpu_seconds"}
    return _Try(score, trial.answers.digest() if native else (score.reason, steady), doubtful)


def _read(result: Any, spec: TaskSpec, trial: Trial) -> Score:
    wanted = spec.task.objectives
    if not isinstance(result, Mapping):
        raise Invalid(f"the evaluator must return a dict of objectives, not {type(result).__name__}", UNSTEADY)
    objectives, features = {}, {}
    for name in wanted:
        if name in result:
            objectives[name] = _number(result[name], f"the objective {name}")
        elif name == "size":
            objectives[name] = shape_of(spec.brief, trial.source).size
        elif name == "cpu_seconds":
            objectives[name] = trial.cpu_seconds
        elif name == "diversity":  # the search fills it in
            objectives[name], features = 0.0, _features(result.get("features"), trial.source)
        else:
            given = [str(key) for key in result if key not in _SPECIAL]
            hint = suggestion(name, [*given, *BUILT_IN]) or f"; it gave {', '.join(given[:20]) or 'nothing'}"
            raise Invalid(f"the evaluator gave no value for the objective {name}{hint}", UNSTEADY)
    artifacts = {
        str(name): trial.tidy(str(text)[:_MAX_TEXT]) for name, text in dict(result.get("artifacts") or {}).items()
    }
    if bad := [name for name in artifacts if PurePosixPath(name).name != name or name in ("", "..") or "\0" in name]:
        raise Invalid(f"an artifact needs a plain file name, not {bad[0]!r}", UNSTEADY)
    others = {key: value for key, value in result.items() if key not in (*wanted, *_SPECIAL)}
    feedback = trial.tidy(str("" if result.get("feedback") is None else result["feedback"])[:_MAX_TEXT])
    return Score(objectives, feedback=feedback, metrics=_plain(others, trial), features=features, artifacts=artifacts)


def _number(value: Any, what: str) -> float:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real | Decimal):
        shown = repr(value[:40]) if isinstance(value, str) else "None" if value is None else f"a {type(value).__name__}"
        raise Invalid(f"{what} is {shown}, not a number", UNSTEADY)
    try:
        number = float(value)
    except (OverflowError, ValueError):
        number = math.inf
    if not math.isfinite(number):
        raise Invalid(f"{what} is {number}, not a finite number", UNSTEADY)
    return int(value) if isinstance(value, int) and abs(number) < 2**53 else number


def _mean(values: list[float]) -> float:
    return values[0] if len(set(values)) == 1 else fmean(value / len(values) for value in values) * len(values)


def _features(given: Any, source: str) -> dict[str, float]:
    """By default, how often each pair of neighbouring tokens occurs."""
    if given is None:
        tokens = re.findall(r"\w+|\S", source)
        return dict(Counter(f"{first} {second}" for first, second in zip(["", *tokens], tokens, strict=False)))
    if not isinstance(given, Mapping | Sequence | np.ndarray) or not len(given):
        raise Invalid("features must be a dict or a list of numbers, and not empty", UNSTEADY)
    pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
    return {str(name): _number(value, f"the feature {name}") for name, value in pairs}


def _plain(value: Any, trial: Trial, depth: int = 0) -> Any:
    """Strict JSON of a bounded size."""
    if isinstance(value, Mapping) and depth < 2:
        return {trial.tidy(str(key)): _plain(value[key], trial, depth + 1) for key in list(value)[:_MAX_METRICS]}
    if isinstance(value, list | tuple | np.ndarray) and np.iterable(value) and depth < 2:
        return [_plain(item, trial, depth + 1) for item in value[:_MAX_METRICS]]
    if isinstance(value, str | bool):
        return trial.tidy(value[:2000]) if isinstance(value, str) else value
    try:
        return _number(value, "")
    except Invalid:
        return None
