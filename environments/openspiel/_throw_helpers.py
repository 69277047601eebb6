"""What programs of repeated rock-paper-scissors find in their globals.

The helpers read the match so far. Which of their readings to trust, when, and how to answer it is the program's part.
"""

from enum import IntEnum
from typing import Literal, NewType


class Throw(IntEnum):
    ROCK = 0
    PAPER = 1
    SCISSORS = 2


Observation = dict[str, bytearray]
Seen = NewType("Seen", int)  # a throw that has been read off the match; with nothing to read, it is rock
Answer = Throw | tuple[float, float, float]
Whose = Literal["theirs", "mine"]
History = Literal["theirs", "mine", "pairs"]
Window = Literal[5, 20, 100, 1000]
Margin = Literal[0, 2, 5, 10, 20, 40]

EVEN = (1 / 3, 1 / 3, 1 / 3)
_BY_NUMBER = (*Throw, *Throw)
_WIN, _LOSS = 1, 2


def last(obs: Observation, whose: Whose, ago: Literal[1, 2, 3]) -> Seen:
    """What was thrown that many throws ago."""
    throws = obs[whose]
    return Seen(throws[-ago] if len(throws) >= ago else 0)


def commonest(obs: Observation, whose: Whose, window: Window) -> Seen:
    """What was thrown most often in the last `window` throws."""
    throws = obs[whose][-window:]
    counts = [throws.count(0), throws.count(1), throws.count(2)]
    return Seen(counts.index(max(counts)))


def last_time(obs: Observation, whose: Whose, history: History, depth: Literal[1, 2, 3, 5, 8]) -> Seen:
    """What was thrown next, the last time that `history` ended as it does now: in up to `depth` throws, most first."""
    record = obs[history]
    end = len(record) - 1  # where the latest earlier occurrence ends
    throw = 0
    for length in range(1, depth + 1):
        start = record.rfind(record[-length:], 0, end)
        if start < 0 or not record:
            break
        end = start + length
        throw = obs[whose][end]
    return Seen(throw)


def usually_next(obs: Observation, whose: Whose, depth: Literal[1, 2]) -> Seen:
    """What most often came after the last `depth` throws, within the last 200."""
    throws = obs[whose][-200:]
    run = throws[-depth:]
    counts = [throws.count(run + b"\0"), throws.count(run + b"\1"), throws.count(run + b"\2")]
    return Seen(counts.index(max(counts)))


def beat(throw: Seen) -> Answer:
    """The throw that beats this one."""
    return _BY_NUMBER[throw + 1]


def tie(throw: Seen) -> Answer:
    """The same throw."""
    return _BY_NUMBER[throw]


def lose_to(throw: Seen) -> Answer:
    """The throw that this one beats."""
    return _BY_NUMBER[throw + 2]


def at_random() -> Answer:
    """Equal probabilities for the three throws."""
    return EVEN


def ahead(obs: Observation, window: Window, margin: Margin) -> bool:
    """Whether wins outnumber losses by more than `margin` in the last `window` throws."""
    results = obs["results"][-window:]
    return results.count(_WIN) - results.count(_LOSS) > margin


def behind(obs: Observation, window: Window, margin: Margin) -> bool:
    """Whether losses outnumber wins by more than `margin` in the last `window` throws."""
    results = obs["results"][-window:]
    return results.count(_LOSS) - results.count(_WIN) > margin


def just(obs: Observation, result: Literal["drew", "won", "lost"]) -> bool:
    """Whether the last throw ended so."""
    results = obs["results"]
    return bool(results) and ("drew", "won", "lost")[results[-1]] == result


def every(obs: Observation, period: Literal[2, 3, 5]) -> bool:
    """Whether the number of throws so far is a multiple of `period`."""
    return len(obs["mine"]) % period == 0


HELPERS = (last, commonest, last_time, usually_next, beat, tie, lose_to, at_random, ahead, behind, just, every)


def names(with_helpers: bool) -> dict[str, object]:
    """A program's globals."""
    helpers = {helper.__name__: helper for helper in HELPERS} if with_helpers else {}
    return {**Throw.__members__, **helpers}
