"""Scoring an episode with the user's own functions, which run in the trusted process."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from coevo.config import blame, label, resolve
from coevo.errors import BadInput, RunFailed
from coevo.tasks import is_of_the_machine

from ._level import Broken
from ._options import Options


@dataclass
class Trajectory:
    """One episode, as the user's `score` gets it. There is one observation and info more than there are actions."""

    observations: list[Any]
    infos: list[dict[str, Any]]
    max_steps: int
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    truncated: bool = False

    @property
    def steps(self) -> int:
        return len(self.actions)


class Measure(NamedTuple):
    """A user's function of a trajectory, scaled to lie between 0 and 1."""

    name: str  # as the settings give it
    function: Callable[[Trajectory], Any]
    bounds: Sequence[float] | None  # the values that become 0 and 1; without them a value must lie from 0 to 1

    def __call__(self, trajectory: Trajectory, trusted: bool) -> float:
        """A function that fails on a trusted environment has a bug. On a model's, the model may be to blame."""
        try:
            value = self._checked_value(trajectory)
        except (BadInput, RunFailed) as error:
            if trusted or is_of_the_machine(error.__cause__ or error):
                raise
            raise Broken(str(error)) from None
        low, high = (0, 1) if self.bounds is None else self.bounds
        return min(1.0, max(0.0, (value - low) / (high - low)))

    def _checked_value(self, trajectory: Trajectory) -> float:
        with blame(self.name):
            value: Any = self.function(trajectory)
        if not (isinstance(value, Real | np.bool_) and math.isfinite(value)):
            raise BadInput(f"{label(self.name)} must return a finite number or a bool, not {str(value)[:80]}")
        if self.bounds is None and not 0 <= float(value) <= 1:
            raise BadInput(f"{label(self.name)} returned {value:.6g}; for scores beyond 0 to 1, set game.options.range")
        return float(value)


class Scoring:
    """Loads the functions that the options `score` and `progress` name."""

    def __init__(self, options: Options) -> None:
        self.score = _load("score", options.score, options.range)
        self.progress = _load("progress", options.progress, (0, 1)) if options.progress else None


def _load(option: str, name: str, bounds: Sequence[float] | None) -> Measure:
    if name.endswith(".py"):  # a file alone stands for its function that is named like the option
        name = f"{name}:{option}"
    return Measure(name, resolve(name, {}, f"game.options.{option}"), bounds)
