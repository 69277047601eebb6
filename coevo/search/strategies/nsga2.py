"""NSGA-II as a strategy."""

from collections import Counter
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pymoo.algorithms.moo.nsga2 import binary_tournament
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.operators.selection.tournament import TournamentSelection
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding

from coevo.records import Directions, Program
from coevo.search import costs


class NSGA2:
    """pymoo's survival and binary tournament, with invalidity as a constraint.

    Args:
        objectives: Their directions by name.
        size: Of the population.
        thin: Of programs that score exactly the same, let only the newest compete, and the others take what room is
            left. Otherwise they share a rank, and a hundred ways to write one idea push out every other.
    """

    def __init__(self, objectives: Directions, size: int, thin: bool = False) -> None:
        self.population: list[Program] = []
        self._objectives = objectives
        self._size = size
        self._thin = thin
        self._problem = Problem(n_obj=len(objectives), n_ieq_constr=1)
        self._ranked = Population()

    def ask(self, count: int, rng: Generator) -> list[Program]:
        algorithm = SimpleNamespace(tournament_type="comp_by_dom_and_crowding", random_state=rng)
        winners = TournamentSelection(func_comp=binary_tournament).do(
            self._problem, self._ranked, count, 1, to_pop=False, algorithm=algorithm, random_state=rng
        )
        return [self.population[index] for index in winners[:, 0]]

    def tell(self, programs: Sequence[Program], rng: Generator) -> None:
        pool = [*self.population, *programs]
        points = costs(pool, self._objectives, standing=True, guided=True)
        violations = _violations(pool)
        if self._thin:
            violations += _redundancy(pool, points)
        members = Population.new(F=points, CV=violations[:, None])  # from G, pymoo would work out each in turn
        kept = RankAndCrowding().do(self._problem, members, n_survive=self._size, random_state=rng, return_indices=True)
        self._ranked = members[kept]
        self.population = [pool[index] for index in kept]


def _violations(pool: Sequence[Program]) -> NDArray[np.float64]:
    """0 for the valid, and else a rank from 1. pymoo's sort is unstable, so ties are settled here, in slot order."""
    order = np.argsort([program.score.violation for program in pool], kind="stable")
    return np.where([program.valid for program in pool], 0.0, 1.0 + np.argsort(order))


def _redundancy(pool: Sequence[Program], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """For a valid program with newer ones at its point, a violation below 1 that grows with their number."""
    redundancy = np.zeros(len(pool))
    newer = Counter[tuple[float, ...]]()
    for at in sorted(range(len(pool)), key=lambda at: pool[at].slot, reverse=True):
        point = tuple(points[at])
        if not pool[at].valid:
            continue
        if newer[point]:
            redundancy[at] = (newer[point] + at / len(pool)) / (len(pool) + 1)
        newer[point] += 1
    return redundancy
