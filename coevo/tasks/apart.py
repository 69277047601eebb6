"""Checking that a peer's evaluator scores the same when it is kept apart from the candidate. It runs in a worker."""

import math
from collections.abc import Sequence
from dataclasses import replace

from coevo.config.settings import BUILT_IN
from coevo.errors import Cause
from coevo.records import Score
from coevo.sandbox.usage import OUT_OF_MEMORY
from coevo.tasks.measuring import measure, measure_once
from coevo.tasks.peers.rehearsal import not_apart
from coevo.tasks.spec import TaskSpec


def seed_score(spec: TaskSpec, seeds: Sequence[int]) -> Score:
    """Score the seed program apart from its evaluator, and compare that with its score in one process with it.

    Args:
        spec: A task in a peer's format, with `task.isolate` set.
        seeds: As for `measure`.

    Returns:
        The score when they are kept apart.

    Raises:
        BadInput: The two scores differ, and chance is not the cause.
    """
    apart = measure(spec, spec.brief.seed, seeds)
    if apart.cause is Cause.TIMEOUT or apart.reason == OUT_OF_MEMORY:
        return apart
    together_spec = replace(spec, task=spec.task.model_copy(update={"isolate": False}))
    together = measure(together_spec, spec.brief.seed, seeds)
    if together.reason or _are_equal(apart, together, spec):
        return apart
    if _is_noisy(spec, apart, seeds) or _is_noisy(together_spec, together, seeds):
        return apart
    outcome = f"is rejected ({apart.reason})" if apart.reason else f"scores {_listed(apart, spec)}"
    raise not_apart(f"in one process with it the seed scores {_listed(together, spec)}, and apart it {outcome}")


def _is_noisy(spec: TaskSpec, score: Score, seeds: Sequence[int]) -> bool:
    """Whether another random seed gives the seed program another score."""
    other = measure_once(spec, spec.brief.seed, seeds[-1] + 1, "train")
    return not _are_equal(score, other, spec)


def _are_equal(first: Score, second: Score, spec: TaskSpec) -> bool:
    if first.reason or second.reason:
        return bool(first.reason and second.reason)
    return all(math.isclose(first.objectives[name], second.objectives[name]) for name in _compared(spec))


def _listed(score: Score, spec: TaskSpec) -> str:
    return ", ".join(f"{name} {score.objectives[name]:.6g}" for name in _compared(spec))


def _compared(spec: TaskSpec) -> list[str]:
    """The objectives that the evaluator gives, without its timings."""
    return [name for name in spec.task.objectives if name not in (*BUILT_IN, *spec.task.timings)]
