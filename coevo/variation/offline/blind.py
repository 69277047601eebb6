"""What the offline operators for tasks share: chance, and how single edits add up to a child."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import TypeVar

from numpy.random import Generator

from coevo.models.calls import Ask
from coevo.records import Program

T = TypeVar("T")


class Dice:
    def __init__(self, rng: Generator) -> None:
        self.rng = rng

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self.rng.integers(len(choices)))]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def nudge(self, value: float) -> float:
        """A number near another, of its type. Steps come in all sizes, since the right one is unknown."""
        if isinstance(value, int):
            step = max(1, int(abs(value) * self.rng.random() ** 2)) if abs(value) < 2**53 else 1
            return value + self.pick((-1, 1)) * self.pick((1, 1, 2, step))
        scale = (abs(value) if value and self.chance(0.6) else 1.0) * 10 ** self.rng.uniform(-2.5, 0.2)
        if not 1e-300 < scale < 1e300:
            return 1.0
        return round(value + scale * float(self.rng.normal()), 2 - math.floor(math.log10(scale)))

    def respell(self, text: str, alphabet: str) -> str:
        """One character changed, added or dropped."""
        at = self.pick(range(len(text) + 1))
        letter = self.pick("".join(alphabet.split()) + "abcdefghijklmnopqrstuvwxyz")
        new, dropped = self.pick(((letter, 1), (letter, 0), ("", 1)))
        return text[:at] + new + text[at + dropped :]

    def mix(self, first: Sequence[str], second: Sequence[str]) -> list[str]:
        """What the two share, and each difference from one or the other."""
        runs = SequenceMatcher(None, first, second).get_opcodes()
        return [item for _, a, b, c, d in runs for item in (first[a:b] if self.chance(0.5) else second[c:d])]


class Blind(ABC):
    seed: str

    @abstractmethod
    def edit(self, source: str, dice: Dice) -> str: ...

    def initialise(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self._edited(self.seed, int(rng.integers(2, 6)), Dice(rng))

    def mutate(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self._edited(parents[0].source, rng.geometric(0.7), Dice(rng))

    def explore(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self._edited(parents[0].source, int(rng.integers(3, 7)), Dice(rng))

    def _edited(self, source: str, count: int, dice: Dice) -> str:
        child = source
        for done in range(count + 8):  # an edit may not apply
            if done >= count and child != source:
                break
            child = self.edit(child, dice)
        return child
