"""How the throws of repeated rock-paper-scissors travel to and from a child: a byte for each match.

A message to a child has the last pair of each match as that side sees it, and is empty before the first throw. A pair
is 3 * mine + theirs. A message from a child has its throws.
"""

import math
import random
from array import array
from collections.abc import Sequence
from operator import add
from typing import Any

from ._answers import chances, drawn, plain

_THROWS = bytes([0, 1, 2])
_PAIRS = [(mine, theirs) for mine in _THROWS for theirs in _THROWS]


def _table(values: Sequence[int]) -> bytes:
    """For `bytes.translate`."""
    return bytes(values).ljust(256, b"\0")


GAINS = [(0, 1, -1)[mine - theirs] for mine, theirs in _PAIRS]  # by pair
_SIGNED_GAINS = _table([gain % 256 for gain in GAINS])
SWAPPED = _table([3 * theirs + mine for mine, theirs in _PAIRS])
_MINE = _table([mine for mine, _ in _PAIRS])
_THEIRS = _table([theirs for _, theirs in _PAIRS])
_HISTORIES = ("mine", "theirs", "pairs")


def paired(mine: bytes, theirs: bytes) -> bytes:
    """The pair of each match. None overflows its byte, so one sum of two long numbers gives them all."""
    return (3 * int.from_bytes(mine) + int.from_bytes(theirs)).to_bytes(len(mine))


class Matches:
    """A child's side of some matches. Each has one observation, which grows by a throw at each step.

    Args:
        seeds: For each match, that of the draws from its program's probabilities.
    """

    def __init__(self, seeds: Sequence[int]) -> None:
        self._seeds = seeds
        self._observations: list[dict[str, Any]] = [{name: bytearray() for name in _HISTORIES} for _ in seeds]
        self._histories = [each[name] for name in _HISTORIES for each in self._observations]
        self._live = range(len(seeds))
        self._scores = [each.setdefault("scores", [0]) for each in self._observations]
        self._totals = [0] * len(seeds)
        self._generators: list[random.Random] = []  # made in the child, as they are slow to pickle

    def observe(self, pairs: bytes) -> tuple[Sequence[int], Sequence[Any]]:
        """The `Observer`."""
        if pairs:  # `any` runs these maps to their ends, at a fraction of a loop's cost
            any(map(bytearray.append, self._histories, pairs.translate(_MINE) + pairs.translate(_THEIRS) + pairs))
            self._totals = list(map(add, self._totals, array("b", pairs.translate(_SIGNED_GAINS))))
            any(map(list.append, self._scores, self._totals))
        else:
            self._generators = list(map(random.Random, self._seeds))
        return self._live, self._observations

    def pack(self, answers: list[Any]) -> bytes:
        """The throws for a step's answers. Raises TypeError or ValueError if one is illegal."""
        try:
            return checked(bytes(answers))
        except TypeError:
            return checked(bytes(map(_thrown, answers, self._generators)))


def checked(throws: bytes) -> bytes:
    """The same bytes. Raises ValueError unless all are throws."""
    if throws.translate(None, _THROWS):
        raise ValueError("no such throw")
    return throws


def _thrown(answer: Any, generator: random.Random) -> int:
    """A tuple is what the helpers give, and its case is only quicker than the last."""
    if isinstance(answer, int):
        return answer
    if isinstance(answer, tuple) and len(answer) == 3:
        rock, paper, scissors = answer
        total = rock + paper + scissors
        if 0 < total < math.inf and rock >= 0 and paper >= 0 and scissors >= 0:
            draw = generator.random() * total
            return 0 if draw < rock else 1 if draw < rock + paper else 2
    answer = plain(answer)
    if isinstance(answer, int):
        return answer
    return drawn(chances(answer, _THROWS, len(_THROWS)), generator.random())
