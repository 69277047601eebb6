"""Strategies with one parent."""

from numpy.random import Generator

from coevo.records import Directions, Program
from coevo.search import best


class FixedParent:
    """No selection: every child comes from the first starting program."""

    def __init__(self) -> None:
        self.population: list[Program] = []

    def ask(self, count: int, rng: Generator) -> list[Program]:
        return self.population * count

    def tell(self, programs: list[Program], rng: Generator) -> None:
        if not self.population:
            self.population = programs[:1]


class BestParent:
    """Every child comes from the best program so far. Of equals that is the newest, so that search can drift.

    Args:
        objectives: Compared in their order.
    """

    def __init__(self, objectives: Directions) -> None:
        self.population: list[Program] = []
        self._objectives = objectives

    def ask(self, count: int, rng: Generator) -> list[Program]:
        return self.population * count

    def tell(self, programs: list[Program], rng: Generator) -> None:
        self.population = [best([*self.population, *programs], self._objectives)]
