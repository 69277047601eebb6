"""The range of a domain's scores. Payoffs are in its units, and thresholds are shares of it."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from coevo.errors import BadInput
from coevo.records import SUCCESS_RANGE

OPTION = "game.options.payoff_range"
_LARGEST = 1e300  # so that the width of a range is finite too
_ROUNDING = 1e-6  # of the range. A sum of float32 rewards may pass its true bound by this much


class Scale(NamedTuple):
    """The lowest and the highest payoff of an episode."""

    lowest: float
    highest: float

    def __str__(self) -> str:
        return f"from {self.lowest:.12g} to {self.highest:.12g}"

    @property
    def is_success(self) -> bool:
        """Whether a mean payoff is spoken of as a success rate, and an episode as won or lost."""
        return (self.lowest, self.highest) == SUCCESS_RANGE

    def share(self, payoff: float) -> float:
        """Where a payoff lies in the range: 0 at the bottom, and 1 at the top."""
        return (payoff - self.lowest) / (self.highest - self.lowest)

    def payoff(self, share: float) -> float:
        """The inverse of `share`, exact at both ends."""
        return (1 - share) * self.lowest + share * self.highest

    def text(self, payoff: float) -> str:
        """A payoff to a hundredth of the range or finer, for a prompt or a message."""
        decimals = max(0, 2 - math.floor(math.log10(self.highest - self.lowest)))
        return f"{payoff:z.{decimals}f}"

    def verdict(self, payoff: float) -> str:
        """One episode's payoff with what it could have been, for a prompt."""
        if self.is_success:
            return f"Score {payoff:.3g} of 1"
        return f"Score {self.text(payoff)}, on a scale {self}"

    def read(self, score: Any) -> float:
        """The payoff for what a user's function gave, a finite number or a bool. True is the top, and False the bottom.

        Raises:
            OutOfRange: It is further outside the range than rounding explains.
        """
        if isinstance(score, bool | np.bool_):
            return self.highest if score else self.lowest
        value = float(score)
        if not -_ROUNDING <= self.share(value) <= 1 + _ROUNDING:
            message = f"{value:.12g}, outside {OPTION} = [{self.lowest:.12g}, {self.highest:.12g}]"
            raise OutOfRange(message, is_above=value > self.highest)
        return min(self.highest, max(self.lowest, value))


SUCCESS = Scale(0.0, 1.0)


class OutOfRange(ValueError):
    """A score that the range does not hold. The domain knows whose fault that is.

    Attributes:
        is_above: Whether it has passed the top, and not the bottom.
    """

    def __init__(self, message: str, is_above: bool) -> None:
        super().__init__(message)
        self.is_above = is_above


def declared_scale(options: Mapping[str, Any]) -> Scale | None:
    """The option `payoff_range` among `game.options`, if it is set. Raises BadInput unless it is a range."""
    given = options.get("payoff_range")
    if given is None:
        return None
    if not (isinstance(given, list | tuple) and len(given) == 2 and all(map(_is_finite_number, given))):
        raise BadInput(f"{OPTION} must be two finite numbers [lowest, highest], such as [-200, 0], not {given!r:.80}")
    scale = Scale(*map(float, given))
    if scale.lowest >= scale.highest:
        raise BadInput(f"{OPTION} = {list(given)} must be [lowest, highest], with the lowest below the highest")
    return scale


def is_score(value: Any) -> bool:
    """Whether a user's function gave what `Scale.read` takes: a bool, or a number that a finite float can hold."""
    try:
        return isinstance(value, Real | np.bool_) and math.isfinite(value)
    except OverflowError:
        return False


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _LARGEST
