"""The words that domains of levels share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from coevo.game import Match
from coevo.sandbox import is_memoryless

POLICY = "policy"
ENVIRONMENT = "environment"
WITNESSES = 8  # archived policies that may vouch for an environment, so that this costs no more as the run grows
Episode = tuple[int, Any]  # a seed and its level


@dataclass(frozen=True)
class Admission:
    """A generator that has passed the gates.

    Attributes:
        levels: One for each seed, proved solvable.
        features: What the levels ask for. Novelty is a distance between these.
        witness: A policy that came with the generator and does well on it. It joins the archive.
        bar: If nothing has proved the levels, the share of the range that some policy must reach to win one.
    """

    levels: Sequence[Any]
    features: tuple[float, ...]
    witness: str = ""
    bar: float | None = None


@dataclass(frozen=True)
class Play:
    """How search may play episodes. Payoff and held-out episodes are played with none of these.

    Attributes:
        progress: Fill in `Outcome.progress`.
        cut_stalls: End an episode that goes round in circles.
        strict: Raise Invalid at the first hang or crash.
    """

    progress: bool = False
    cut_stalls: bool = False
    strict: bool = False

    def of(self, policy: str) -> "Play":
        """The same for one policy. One with memory or randomness may leave a circle, so it is never cut."""
        return replace(self, cut_stalls=self.cut_stalls and is_memoryless(policy))


def episodes_of(matches: Sequence[Match]) -> list[Episode]:
    """All the episodes of matches against prepared generators, in order."""
    return [(seed, levels[seed]) for levels, seeds in matches for seed in seeds]
