"""Scoring an episode with the user's own functions, which run in the trusted process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from coevo.config import blame, label, resolve
from coevo.errors import BadInput, RunFailed
from coevo.tasks import is_of_the_machine

from ..levels.scale import OPTION, SUCCESS, OutOfRange, Scale, is_score
from ._level import AboveRange, Broken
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
    """A function of a trajectory."""

    name: str  # as the settings give it, or in words
    function: Callable[[Trajectory], Any]

    def __call__(self, trajectory: Trajectory) -> Any:
        """Its value, which is a finite number or a bool. Raises BadInput or RunFailed."""
        with blame(self.name):
            value: Any = self.function(trajectory)
        if not is_score(value):
            raise BadInput(f"{label(self.name)} must return a finite number or a bool, not {str(value)[:80]}")
        return value


class Scoring:
    """An episode's payoff and progress, by the options. Unless the environment is `trusted`, a failure is Broken.

    Attributes:
        scale: The range of payoffs.
        score: The user's function, or else the sum of rewards.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self.scale = options.payoff_range or SUCCESS
        self.score = _load("score", options.score) if options.score else Measure("the sum of rewards", _total_reward)
        self._progress = _load("progress", options.progress) if options.progress else None

    def payoff(self, trajectory: Trajectory, trusted: bool) -> float:
        """The score of an episode that has ended, on `scale`."""
        with _blaming_the_variant(trusted):
            value = self.score(trajectory)
            if not self._options.payoff_range:
                return self._success(float(value))
        try:
            return self.scale.read(value)
        except OutOfRange as error:
            reason = f"{label(self.score.name)} gave {error}"
            if trusted or self._options.bounds_every_variant:  # the score is true, so the range is wrong
                raise BadInput(f"{reason}. Widen the range, or bound the score in game.options.score") from None
            raise (AboveRange if error.is_above else Broken)(reason) from None

    def progress(self, trajectory: Trajectory, trusted: bool) -> float:
        """From 0 to 1. It is 0 if the user has no such function, or the episode was cut short."""
        if self._progress is None or not (trajectory.terminated or trajectory.truncated):
            return 0.0
        with _blaming_the_variant(trusted):
            return _clipped(float(self._progress(trajectory)))

    def _success(self, value: float) -> float:
        if self._options.range:
            return _clipped(Scale(*self._options.range).share(value))
        if not 0 <= value <= 1:
            raise BadInput(
                f"{label(self.score.name)} returned {value:.6g}; for scores beyond 0 to 1, set {OPTION} = "
                "[lowest, highest] to keep their units, or set game.options.range to scale them"
            )
        return value


@contextmanager
def _blaming_the_variant(trusted: bool) -> Iterator[None]:
    """A function that fails on a trusted environment has a bug. On a model's, the model may be to blame."""
    try:
        yield
    except (BadInput, RunFailed) as error:
        if trusted or is_of_the_machine(error.__cause__ or error):
            raise
        raise Broken(str(error)) from None


def _total_reward(trajectory: Trajectory) -> float:
    return sum(trajectory.rewards)


def _clipped(share: float) -> float:
    return min(1.0, max(0.0, share))


def _load(option: str, name: str) -> Measure:
    if name.endswith(".py"):  # a file alone stands for its function that is named like the option
        name = f"{name}:{option}"
    return Measure(name, resolve(name, {}, f"game.options.{option}"))
