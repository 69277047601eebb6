"""Selection, as ask and tell. A strategy knows nothing of how programs are made or measured."""

from collections.abc import Sequence
from typing import Protocol

from numpy.random import Generator

from coevo.records import Directions, Program


class Strategy(Protocol):
    """Made as `Strategy(objectives, size)` for each search, and told its starting programs first."""

    @property
    def population(self) -> Sequence[Program]:
        """What carries over into the next round."""

    def ask(self, count: int, rng: Generator) -> Sequence[Program]:
        """That many parents."""

    def tell(self, programs: Sequence[Program], rng: Generator) -> None:
        """Measured programs, in slot order. Invalid ones have a violation and no objectives."""


class FixedParent:
    """No selection: every child comes from the one starting program."""

    def __init__(self, objectives: Directions, size: int) -> None:
        self.population: Sequence[Program] = []

    def ask(self, count: int, rng: Generator) -> Sequence[Program]:
        return [self.population[0]] * count

    def tell(self, programs: Sequence[Program], rng: Generator) -> None:
        self.population = self.population or programs[:1]
