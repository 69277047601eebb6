"""How the throws of repeated rock-paper-scissors travel to and from a child: a byte for each match.

A message to a child has the last `pair` of each match as that side sees it, and is empty before the first throw. A
pair is 3 * mine + theirs.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

from . import _answers
from ._throw_helpers import EVEN

THROWS = (0, 1, 2)
AT_RANDOM = 3  # in a message from a child; it stands for equal probabilities
_CODES: dict[Any, int] = {0: 0, 1: 1, 2: 2, EVEN: AT_RANDOM}


def _table(values: Sequence[int]) -> bytes:
    """For `bytes.translate`, from a value for each pair."""
    return bytes(values).ljust(256, b"\0")


_PAIRS = [(mine, theirs) for mine in THROWS for theirs in THROWS]
TRIPLED = _table([3 * throw for throw in THROWS])
SWAPPED = _table([3 * theirs + mine for mine, theirs in _PAIRS])
RESULTS = _table([(mine - theirs) % 3 for mine, theirs in _PAIRS])  # 0 is a draw, 1 a win and 2 a loss
_VIEWS = {
    "mine": _table([mine for mine, _ in _PAIRS]),
    "theirs": _table([theirs for _, theirs in _PAIRS]),
    "pairs": _table(range(len(_PAIRS))),
    "results": RESULTS,
}


class Histories:
    """The `Observer`. Each match has one observation, which grows by a throw at each step."""

    def __init__(self, matches: int) -> None:
        self._live = range(matches)
        self._observations = [{name: bytearray() for name in _VIEWS} for _ in self._live]
        self._views = [(table, [each[name] for each in self._observations]) for name, table in _VIEWS.items()]

    def __call__(self, pairs: bytes) -> tuple[Sequence[int], Sequence[Any]]:
        for table, histories in self._views:
            deque(map(bytearray.append, histories, pairs.translate(table)), maxlen=0)  # a loop, without Python's cost
        return self._live, self._observations


def pack(answers: list[Any]) -> bytes:
    """A byte for each answer; or JSON, if one has probabilities of its own. Raises TypeError or ValueError."""
    try:
        return bytes(map(_CODES.__getitem__, answers))
    except (KeyError, TypeError):
        return _answers.pack([_probabilities(answer) for answer in answers])


def unpack(message: bytes) -> bytes | list[dict[int, float]]:
    """Codes, or each answer's probabilities. Raises ValueError."""
    if not message.translate(None, delete=bytes(_CODES.values())):
        return message
    return [_answers.chances(answer, THROWS, len(THROWS)) for answer in _answers.unpack(message)]


def probabilities_of(answer: int | dict[int, float]) -> dict[int, float]:
    """Those of an item of what `unpack` gives."""
    if isinstance(answer, dict):
        return answer
    return dict(enumerate(EVEN)) if answer == AT_RANDOM else {answer: 1.0}


def thrown(answers: Sequence[Any], draws: Any) -> bytes:
    """The throws for what `unpack` gives, with an array that has a uniform draw for each match."""
    if not isinstance(answers, bytes):
        return bytes(map(_answers.drawn, answers, draws.tolist()))
    if AT_RANDOM not in answers:
        return answers
    pairs = zip(answers, draws.tolist(), strict=True)
    return bytes([int(3 * draw) if answer == AT_RANDOM else answer for answer, draw in pairs])


def _probabilities(answer: Any) -> dict[int, float]:
    try:
        return probabilities_of(_CODES[answer])
    except (KeyError, TypeError):
        return _answers.chances(_answers.plain(answer), THROWS, len(THROWS))
