"""Measuring a task's candidate. These functions run in a worker.

`measure` averages over seeds, checks determinism and repeats timings. Each evaluation goes through `_evaluate_fairly`,
which makes sure that a failing machine is not held against the candidate, and then `_evaluate`.
"""

import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from coevo.errors import BadInput, Invalid, RunFailed
from coevo.records import UNSTEADY, Directions, Score
from coevo.sandbox.client import Sandbox
from coevo.sandbox.trial import Listener, Trial
from coevo.sandbox.watching import TIMINGS
from coevo.tasks import faults
from coevo.tasks.asking import unanswered
from coevo.tasks.evaluator import Evaluator
from coevo.tasks.peers.evaluation import PeerEvaluator, file_name
from coevo.tasks.results import read_result
from coevo.tasks.spec import TaskSpec

_MAX_REASON = 6000  # characters
_FULL_DISK_BYTES = 2**26  # a disk with less than this free counts as full


class Survey(NamedTuple):
    """What a worker finds when it loads a task's evaluator.

    Attributes:
        protections: Which of the sandbox's protections work on this machine.
        takes: The optional parameters that the evaluator has, such as `split`.
        notes: What the evaluator's `doctor` says.
    """

    protections: dict[str, bool]
    takes: Sequence[str]
    notes: list[str]


class Bench(NamedTuple):
    """What a worker sets up once for a task, and uses for all its candidates."""

    sandbox: Sandbox
    evaluator: Callable[[Trial, int, str], object]  # takes the trial, the seed and the split


class _Evaluation(NamedTuple):
    score: Score
    behaviour: object  # equal in two evaluations if the candidate behaved the same
    doubtful: bool  # whether it was rejected for what may be the machine's fault


_benches: dict[tuple[str, bool], Bench] = {}


def bench(spec: TaskSpec) -> Bench:
    """This worker's sandbox and evaluator for a task."""
    key = (spec.task.evaluator, spec.task.isolate)
    if key not in _benches:
        sandbox = _start_sandbox(spec)
        evaluator = Evaluator(spec) if spec.native else PeerEvaluator(spec, sandbox)
        _benches[key] = Bench(sandbox, evaluator)
    return _benches[key]


def survey(spec: TaskSpec) -> Survey:
    """Load the evaluator of the task `spec`, and describe it. Raises BadInput if it cannot be used."""
    sandbox, evaluator = bench(spec)
    if isinstance(evaluator, Evaluator):
        return Survey(sandbox.protections(), evaluator.takes, evaluator.notes())
    return Survey(sandbox.protections(), [], [])


def measure(spec: TaskSpec, source: str, seeds: Sequence[int]) -> Score:
    """Score a candidate on the training split.

    Args:
        spec: The task.
        source: The candidate.
        seeds: It is evaluated with each of these.

    Returns:
        The first rejection, if there is one. Otherwise the first seed's score, with the objectives' means over all.

    Raises:
        RunFailed: The evaluator failed through no fault of the candidate.
    """
    scores: list[Score] = []
    for seed in seeds:
        first = _evaluate_fairly(spec, source, seed, "train", candidate_seed=seed)
        if spec.task.deterministic and not scores and not _is_repeatable(spec, source, seed, first):
            reason = "it is not deterministic: two runs on the same input gave different results"
            return Score(reason=reason, violation=UNSTEADY)
        score = _with_best_timings(spec, source, seed, first.score)
        if score.reason is not None:
            return score
        scores.append(score)
    means = {name: _mean([score.objectives[name] for score in scores]) for name in spec.task.objectives}
    return replace(scores[0], objectives=means)


def measure_once(spec: TaskSpec, source: str, seed: int, split: str, listener: Listener | None = None) -> Score:
    """Score a candidate on one seed, with no check of determinism and no repeated timing.

    Args:
        spec: The task.
        source: The candidate.
        seed: For the evaluator, and for the candidate's random generators.
        split: "train" or "held-out".
        listener: Is told of each of the evaluator's calls on the candidate.

    Raises:
        RunFailed: The evaluator failed through no fault of the candidate.
    """
    return _evaluate_fairly(spec, source, seed, split, seed, listener).score


def _start_sandbox(spec: TaskSpec) -> Sandbox:
    preload = ["coevo.sandbox.guest", "coevo.sandbox.shell"] if spec.native else ["coevo.tasks.peers.host"]
    search_path = list(sys.path)
    if spec.task.preload:  # it may name a module of the user's
        sys.path.append(str(Path(spec.task.evaluator).parent))
    try:
        sandbox = Sandbox(spec.limits.seconds, spec.limits.memory_mb, spec.confine, preload + spec.task.preload)
        sandbox.check()
        if spec.files and not sandbox.protections()["imports"]:
            raise BadInput("this system has no Landlock, so a confined program can read no file; pass --sandbox off")
    finally:
        sys.path[:] = search_path  # what else lies in the evaluator's folder must not be imported unconfined
    return sandbox


def _is_repeatable(spec: TaskSpec, source: str, seed: int, first: _Evaluation) -> bool:
    """Evaluate again, with the same seed for the evaluator and another for the candidate's unseeded generators."""
    if first.score.violation >= UNSTEADY:  # it is rejected for something at least as bad
        return True
    second = _evaluate_fairly(spec, source, seed, "train", candidate_seed=seed + 1)
    return first.behaviour == second.behaviour


def _with_best_timings(spec: TaskSpec, source: str, seed: int, score: Score) -> Score:
    """Repeat the evaluation, and keep the best value of each objective that is a time. Every repeat has to pass."""
    timings = ("cpu_seconds", *spec.task.timings)
    timed: Directions = {name: direction for name, direction in spec.task.objectives.items() if name in timings}
    if not timed or score.reason is not None:
        return score
    objectives = dict(score.objectives)
    for _ in range(TIMINGS - 1):
        again = measure_once(spec, source, seed, "train")
        if again.reason is not None:
            return again
        for name, direction in timed.items():
            best = min if direction == "min" else max
            objectives[name] = best(objectives[name], again.objectives[name])
    return replace(score, objectives=objectives)


def _mean(values: list[float]) -> float:
    if len(set(values)) == 1:  # it stays exact, and an integer stays one
        return values[0]
    return fmean(value / len(values) for value in values) * len(values)  # the plain sum could overflow


def _evaluate_fairly(
    spec: TaskSpec, source: str, seed: int, split: str, candidate_seed: int, listener: Listener | None = None
) -> _Evaluation:
    """If a rejection may be the machine's fault, evaluate the seed program as a control, and then try once more.

    Raises RunFailed if the seed program fails in such a way too.
    """
    first = _evaluate(spec, source, seed, split, candidate_seed, listener)
    if not first.doubtful or source == spec.brief.seed:
        return first
    with unanswered():  # an evaluator that asks the model gets as far as its first prompt
        control = _evaluate(spec, spec.brief.seed, seed, split, candidate_seed)
        if control.doubtful:
            raise faults.machine_fault(f"{control.score.reason} (the seed fails too)")
    return _evaluate(spec, source, seed, split, candidate_seed, listener)


def _evaluate(
    spec: TaskSpec, source: str, seed: int, split: str, candidate_seed: int, listener: Listener | None = None
) -> _Evaluation:
    sandbox, evaluator = bench(spec)
    result = None
    rejection = None
    with _new_trial(spec, sandbox, source, candidate_seed) as trial:
        trial.listener = listener
        trial.timed = "cpu_seconds" in spec.task.objectives
        try:
            result = evaluator(trial, seed, split)
        except Invalid as error:
            rejection = error
    if rejection:
        _stop_if_disk_is_full(rejection, sandbox)

    rejection = trial.failure or rejection  # a broken limit stands even if the evaluator caught the exception
    if rejection:
        score = _rejected(rejection, trial)
    else:
        try:
            score = read_result(result, spec, trial)
        except Invalid as error:
            rejection = error
            score = _rejected(rejection, trial)
    score = replace(score, log=trial.log, resources={"cpu_seconds": trial.cpu_seconds, "memory_mb": trial.memory_mb})
    doubtful = rejection is not None and faults.is_doubtful(rejection)
    return _Evaluation(score, _behaviour(spec, trial, score), doubtful)


def _new_trial(spec: TaskSpec, sandbox: Sandbox, source: str, candidate_seed: int) -> Trial:
    if spec.native:
        return Trial(sandbox, spec.brief.file, source, spec.files, candidate_seed, spec.brief.main)
    # A peer's evaluation lays out the task's files itself.
    return Trial(sandbox, file_name(spec.brief.file), source, {}, candidate_seed, spec.brief.main)


def _stop_if_disk_is_full(rejection: Invalid, sandbox: Sandbox) -> None:
    if "[Errno 28]" in rejection.reason and shutil.disk_usage(sandbox.scratch_root()).free < _FULL_DISK_BYTES:
        raise RunFailed("the disk that holds the scratch folders (TMPDIR) is full")


def _rejected(rejection: Invalid, trial: Trial) -> Score:
    reason = trial.tidy(rejection.reason[:_MAX_REASON])
    reason = re.sub(r" at 0x[0-9a-f]+", "", reason)  # addresses differ from run to run
    metrics = {}
    if hasattr(rejection, "__notes__"):
        metrics["traceback"] = trial.tidy("\n".join(rejection.__notes__))
    return Score(
        reason=reason or "rejected by the evaluator",
        violation=rejection.violation,
        metrics=metrics,
        cause=rejection.cause,
    )


def _behaviour(spec: TaskSpec, trial: Trial, score: Score) -> object:
    """A hash of the candidate's answers. A peer's evaluator does not show us those, so there its verdict stands in."""
    if spec.native:
        return trial.answers.digest()
    return score.reason, {name: value for name, value in score.objectives.items() if name != "cpu_seconds"}
