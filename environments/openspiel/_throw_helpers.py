"""What programs of repeated rock-paper-scissors find in their globals.

The helpers count what has been thrown. Which count to trust, when, and how to answer it is the program's part. They
give counts and not the likeliest throw, since self-play seldom finds the one opponent that beats a program which never
plays at random, and stronger opponents do. They have few choices, so that offline search can find a program's counter.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Literal, NewType


class Throw(IntEnum):
    ROCK = 0
    PAPER = 1
    SCISSORS = 2


Observation = dict[Any, Any]
Counts = NewType("Counts", Sequence[int])  # of rock, paper and scissors
Answer = Throw | tuple[float, float, float]
Whose = Literal["theirs", "mine"]
Margin = Literal[0, 5, 10]  # chance alone reaches these, so self-play tests what a program does beyond them

_NOTHING_SEEN = (1, 1, 1)
_ONLY = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


def last(obs: Observation, whose: Whose) -> Counts:
    """Counts of rock, paper and scissors: 1 for what was thrown last, and 0 for the others."""
    throws = obs[whose]
    return Counts(_ONLY[throws[-1]] if throws else _NOTHING_SEEN)


def lately(obs: Observation, whose: Whose, window: Literal[20, 1000]) -> Counts:
    """Counts of the last `window` throws, each plus one."""
    throws = obs[whose][-window:]
    return Counts((throws.count(0) + 1, throws.count(1) + 1, throws.count(2) + 1))


def after(obs: Observation, whose: Whose, history: Literal["theirs", "mine", "pairs"]) -> Counts:
    """Counts of what was thrown next whenever `history` ended in the same entry as now, each plus one."""
    record = obs[history]
    key = (whose, history)  # under which `obs` keeps the counts so far
    counted, by_entry = obs[key] if key in obs else (1, [[1, 1, 1] for _ in range(9)])
    for at in range(counted, len(record)):
        by_entry[record[at - 1]][obs[whose][at]] += 1
    obs[key] = max(1, len(record)), by_entry
    return Counts(by_entry[record[-1]] if record else _NOTHING_SEEN)


def beat(counts: Counts) -> Answer:
    """Weights for the throws that beat the counted ones: the counts cubed."""
    rock, paper, scissors = counts
    return scissors**3, rock**3, paper**3


def tie(counts: Counts) -> Answer:
    """The same weights, for the counted throws themselves."""
    rock, paper, scissors = counts
    return rock**3, paper**3, scissors**3


def lose_to(counts: Counts) -> Answer:
    """The same weights, for the throws that the counted ones beat."""
    rock, paper, scissors = counts
    return paper**3, scissors**3, rock**3


def at_random() -> Answer:
    """Equal weights for the three throws."""
    return _NOTHING_SEEN


def ahead(obs: Observation, margin: Margin) -> bool:
    """Whether your wins outnumber your losses by more than `margin`."""
    return bool(obs["scores"][-1] > margin)


def behind(obs: Observation, margin: Margin) -> bool:
    """Whether your losses outnumber your wins by more than `margin`."""
    return bool(obs["scores"][-1] < -margin)


HELPERS = (last, lately, after, beat, tie, lose_to, at_random, ahead, behind)


def names(with_helpers: bool) -> dict[str, object]:
    """A program's globals."""
    helpers = {helper.__name__: helper for helper in HELPERS} if with_helpers else {}
    return {**Throw.__members__, **helpers}
