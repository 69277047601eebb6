"""A worker's job: checking on the seed that keeping a peer's evaluator apart from the candidate changes no score."""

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
    """Raises BadInput if the seed scores otherwise in one process with its evaluator, and chance is not the cause."""
    score = measure(spec, spec.brief.seed, seeds)
    if score.cause is Cause.TIMEOUT or score.reason == OUT_OF_MEMORY:
        return score
    together = replace(spec, task=spec.task.model_copy(update={"isolate": False}))
    shared = measure(together, spec.brief.seed, seeds)
    if shared.reason or _is_same(score, shared, spec):
        return score
    for own, first in ((spec, score), (together, shared)):
        if not _is_same(first, measure_once(own, spec.brief.seed, seeds[-1] + 1, "train"), spec):
            return score
    apart = f"is rejected ({score.reason})" if score.reason else f"scores {_listed(score, spec)}"
    raise not_apart(f"in one process with it the seed scores {_listed(shared, spec)}, and apart it {apart}")


def _is_same(first: Score, second: Score, spec: TaskSpec) -> bool:
    if first.reason or second.reason:
        return bool(first.reason and second.reason)
    return all(math.isclose(first.objectives[name], second.objectives[name]) for name in _compared(spec))


def _listed(score: Score, spec: TaskSpec) -> str:
    return ", ".join(f"{name} {score.objectives[name]:.6g}" for name in _compared(spec))


def _compared(spec: TaskSpec) -> list[str]:
    return [name for name in spec.task.objectives if name not in (*BUILT_IN, *spec.task.timings)]
