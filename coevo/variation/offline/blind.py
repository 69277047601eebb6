"""The base of the offline operators for tasks: random draws, and how single blind edits add up to a child.

An edit is blind in that it knows nothing of what the program is for.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from string import ascii_lowercase
from typing import TypeVar

from numpy.random import Generator

from coevo.protocols import Ask
from coevo.records import Program

T = TypeVar("T")

_MAX_EXACT_INTEGER = 2**53  # in a float
_SPARE_EDITS = 8  # tried while the child still equals its parent, since an edit may not apply


class Dice:
    """The kinds of random draw that edits are made of.

    Args:
        rng: The generator that every draw comes from.
    """

    def __init__(self, rng: Generator) -> None:
        self.rng = rng

    def pick(self, choices: Sequence[T]) -> T:
        """One of the choices, uniformly."""
        return choices[int(self.rng.integers(len(choices)))]

    def pick_weighted(self, choices: Iterable[tuple[T, int]]) -> T:
        """One of the choices, each of which is paired with its weight."""
        return self.pick([choice for choice, weight in choices for _ in range(weight)])

    def chance(self, probability: float) -> bool:
        """True with that probability."""
        return self.rng.random() < probability

    def log_uniform(self, low_exponent: float, high_exponent: float) -> float:
        """A number between two powers of ten."""
        return 10 ** self.rng.uniform(low_exponent, high_exponent)

    def nudge(self, value: float) -> float:
        """A number near `value`, of its type. Steps come in all sizes, since the right one is unknown."""
        if isinstance(value, int):
            return self._nudge_integer(value)
        unit = abs(value) if value and self.chance(0.6) else 1.0
        scale = unit * self.log_uniform(-2.5, 0.2)
        if not 1e-300 < scale < 1e300:  # near the limits of a float
            return 1.0
        decimals = 2 - math.floor(math.log10(scale))  # the step has about three significant digits
        return round(value + scale * float(self.rng.normal()), decimals)

    def _nudge_integer(self, value: int) -> int:
        long_step = 1
        if abs(value) < _MAX_EXACT_INTEGER:
            long_step = max(1, int(abs(value) * self.rng.random() ** 2))
        sign = self.pick((-1, 1))
        return value + sign * self.pick((1, 1, 2, long_step))

    def respell(self, text: str, alphabet: str) -> str:
        """A text with one character changed, added or dropped. A new one is a letter or comes from `alphabet`."""
        index = self.pick(range(len(text) + 1))
        character = self.pick("".join(alphabet.split()) + ascii_lowercase)
        changed = text[:index] + character + text[index + 1 :]
        added = text[:index] + character + text[index:]
        dropped = text[:index] + text[index + 1 :]
        return self.pick((changed, added, dropped))

    def mix(self, first: Sequence[str], second: Sequence[str]) -> list[str]:
        """What two sequences share, with each run in which they differ taken from one or the other."""
        mixed: list[str] = []
        for _, start, end, second_start, second_end in SequenceMatcher(None, first, second).get_opcodes():
            mixed += first[start:end] if self.chance(0.5) else second[second_start:second_end]
        return mixed


class Blind(ABC):
    """The four built-in operators, for a subclass that knows how to make one edit and one crossover.

    They never call `ask`.

    Args:
        seed: The source that `initialise` starts from.
    """

    def __init__(self, seed: str) -> None:
        self.seed = seed

    @abstractmethod
    def edit(self, source: str, dice: Dice) -> str:
        """Return the source after one random edit, or unchanged if the edit does not apply."""

    @abstractmethod
    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Combine the first two parents."""

    def initialise(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Make two to five edits to the seed."""
        return self._edited(self.seed, int(rng.integers(2, 6)), Dice(rng))

    def mutate(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Make one edit to the first parent, or now and then a few."""
        return self._edited(parents[0].source, rng.geometric(0.7), Dice(rng))

    def explore(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Make three to six edits to the first parent."""
        return self._edited(parents[0].source, int(rng.integers(3, 7)), Dice(rng))

    def _edited(self, source: str, count: int, dice: Dice) -> str:
        child = source
        for _ in range(count):
            child = self.edit(child, dice)
        for _ in range(_SPARE_EDITS):
            if child != source:
                break
            child = self.edit(child, dice)
        return child
