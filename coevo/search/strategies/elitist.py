"""Skill evolution's selection: one weighted fitness, an elite that survives, and culling."""

import math
from collections.abc import Iterable, Mapping, Sequence

from numpy.random import Generator

from coevo.config import ElitistTable
from coevo.records import Directions, Program
from coevo.search.strategies.fitness import Fitness, weights_of


class Elitist:
    """The fittest survive, and the least fit do not breed.

    Args:
        objectives: Their directions by name.
        size: Of the population.
        settings: The weights, and the shares of the elite and of the culled.
        timings: The objectives that are times.

    Attributes:
        population: The fittest first.
        weights: Of the fitness, by objective and for `feedback`.
        ratings: The `feedback` of programs by id, which is for a method to fill in.
        recalled: Earlier programs that are to compete again at the next `tell`, such as those that the user has rated.
    """

    def __init__(self, objectives: Directions, size: int, settings: ElitistTable, timings: Sequence[str]) -> None:
        self.population: list[Program] = []
        self.weights = weights_of(settings, objectives, timings)
        self.ratings: dict[str, float] = {}
        self.recalled: Sequence[Program] = ()
        self._objectives = objectives
        self._size = size
        self._settings = settings
        self._baseline: Mapping[str, float] = {}  # the first valid program's objectives

    def fitness(self, program: Program) -> float:
        """A valid program's."""
        fitness = Fitness(self.weights, self._objectives, self._baseline)
        return fitness(program.objectives, self.ratings.get(program.id))

    def champion(self, programs: Iterable[Program]) -> Program | None:
        """The fittest of these programs, if any is valid. Of equals, the first."""
        return max((program for program in programs if program.valid), key=self.fitness, default=None)

    def ask(self, count: int, rng: Generator) -> list[Program]:
        """Tournaments of two, among those that are not culled."""
        culled = math.floor(_share(self._settings.cull, len(self.population)))
        breeding = max(1, len(self.population) - culled)
        return [self.population[at] for at in rng.integers(breeding, size=(count, 2)).min(axis=1)]

    def tell(self, programs: Sequence[Program], rng: Generator) -> None:
        """The elite stays, children take the other places, and the rest of the old fill what is left."""
        if not self._baseline:
            self._baseline = next((program.objectives for program in programs if program.valid), {})
        new = {program.id for program in programs}
        earlier = {program.id: program for program in (*self.recalled, *self.population) if program.id not in new}
        old = self._ranked(earlier.values())
        elite = math.ceil(_share(self._settings.elite, self._size))
        survivors = [*old[:elite], *self._ranked(programs), *old[elite:]][: self._size]
        if survivors:
            self.population = self._ranked(survivors)
        elif programs:  # with nothing valid, search has to go on from something
            self.population = [programs[0]]

    def _ranked(self, programs: Iterable[Program]) -> list[Program]:
        """The valid ones, the fittest first. Of equals the newest, so that search can drift."""
        valid = [program for program in programs if program.valid]
        newest_first = sorted(valid, key=lambda program: program.slot, reverse=True)
        return sorted(newest_first, key=lambda program: -self.fitness(program) - program.score.guide)


def _share(share: float, count: int) -> float:
    """Without the rounding error that would make a tenth of 30 more than 3."""
    return round(share * count, 9)
