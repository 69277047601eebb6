"""What a learner is trained on: the user's own trusted class, and the checks on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

from coevo.config.plugins import blame, label, require, resolve
from coevo.config.settings import Limits
from coevo.errors import BadInput, RunFailed
from coevo.records import Row
from coevo.tasks.probes import apply

from .buffer import TERMS, Genome
from .settings import Learner

_SETTING = "learner.problem"


@dataclass(frozen=True)
class LearnerSpec:
    """All that a worker needs to run a trial."""

    learner: Learner
    limits: Limits
    confine: bool


class Problem:
    """The class that `learner.problem` names, with its attributes and its scores checked."""

    def __init__(self, spec: LearnerSpec) -> None:
        self._spec = spec
        self._name = spec.learner.problem
        plugin = _instance(self._name, resolve(self._name, {}, _SETTING))
        self._plugin = plugin
        require(plugin, ("tokens", "length", "rewards", "score"), _SETTING, self._name)
        with blame(self._name):
            self.tokens = list(plugin.tokens)
            self.length = int(plugin.length)
            self.tasks = int(getattr(plugin, "tasks", 1))
            self.lowest, self.highest = map(float, plugin.rewards)
            self.kinds = getattr(plugin, "kinds", None)
            self.shifts = bool(getattr(plugin, "shifts", False))
        too_small = len(self.tokens) < 2 or self.length < 1 or self.tasks < 1
        if too_small or not 0 < self.highest - self.lowest < math.inf:
            raise BadInput(
                f"{_SETTING}: {label(self._name)} needs two tokens or more, a length, and as `rewards` the lowest and "
                "the highest"
            )
        if "syntax-aware" in spec.learner.arms and len(self.kinds or ()) != len(self.tokens):
            raise BadInput(f"learner.arms: syntax-aware needs `kinds` in {label(self._name)}, one for each token")

    def score(self, genomes: Sequence[Genome], shifted: bool) -> list[Row]:
        programs = [(task, tuple(self.tokens[token] for token in tokens)) for task, tokens in genomes]
        with blame(self._name):
            scores = list(self._plugin.score(programs, shifted, self._confined))
        if len(scores) != len(programs) or not all(map(_is_score, scores)):
            raise BadInput(
                f"{_SETTING}: `score` of {label(self._name)} must give each program a dict of finite numbers, with "
                f"`reward`, `passed` and any of {', '.join(TERMS)}"
            )
        return scores

    def _confined(self, source: str, function: str, argument: Any) -> Any:
        answers = apply(self._spec.limits, self._spec.confine, source, function, [argument])
        if isinstance(answers, str):
            raise RunFailed(f"{label(self._name)}: `{function}` failed in the sandbox: {answers}")
        return answers[0]


@lru_cache(maxsize=1)
def _instance(name: str, kind: Any) -> Any:
    """The class is instantiated once in each process."""
    with blame(name):
        return kind()


def _is_score(score: object) -> bool:
    if not (isinstance(score, dict) and {"reward", "passed"} <= score.keys() <= {"reward", "passed", *TERMS}):
        return False
    numbers = (value for name, value in score.items() if name != "passed")
    return all(isinstance(value, Real) and math.isfinite(value) for value in numbers)
