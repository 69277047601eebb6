"""What is played in a game, and how it ends."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from coevo.errors import Cause

SUCCESS_RANGE = (0, 1)  # payoffs in this range are also shown as success rates


@dataclass(frozen=True)
class Outcome:
    """How one episode between a row and a column ended.

    Attributes:
        payoff: The row's, within the domain's `payoff_range`. The column wants it low.
        steps: How long the episode was, if the domain counts steps.
        reason: Why the row did not get the top payoff. Reports count episodes by it.
        fault: Whether a program ended it by an exception, an illegal move or its time limit.
        progress: From 0 to 1, how near the row came to doing better. It only breaks ties in search.
        actions: Whatever the domain needs to show the episode again.
        broken: Whether the fault was the column's.
        cause: The kind of fault.
    """

    payoff: float
    steps: int = 0
    reason: str = ""
    fault: bool = False
    progress: float = 0.0
    actions: bytes = b""
    broken: bool = False
    cause: Cause = Cause.OTHER


class PlayedCell(NamedTuple):
    """The episodes between a row and a column, with their ids and the key under which a run stores them."""

    key: str
    row: str
    column: str
    outcomes: Sequence[Outcome]


class Instances(dict[int, Hashable]):
    """What a generator has built for each seed, such as its levels. A domain's `prepare` may return one.

    The engine then sends a worker only the instances that it plays, and counts equal ones as one observation.
    """


class FixedInstances(Instances):
    """A file's instances, by their places from 0. An evaluation plays each once, however many episodes it has."""

    def __missing__(self, seed: int) -> Hashable:
        return self[seed % len(self)]
