"""NSGA-II as a strategy. pymoo takes half a second to import, so this module is loaded when it is needed."""

from collections import Counter
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from numpy.random import Generator
from pymoo.algorithms.moo.nsga2 import binary_tournament
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.operators.selection.tournament import TournamentSelection
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding

from coevo.records import Directions, Program
from coevo.search.front import costs


class NSGA2:
    """pymoo's survival and binary tournament, with invalidity as a constraint.

    With `thin`, of programs that score exactly the same only the newest competes, and the others take what room is
    left. Otherwise they share a rank, and a hundred ways to write one idea push out every other.
    """

    def __init__(self, objectives: Directions, size: int, thin: bool = False) -> None:
        self.population: Sequence[Program] = []
        self._objectives, self._size, self._thin = objectives, size, thin
        self._problem = Problem(n_obj=len(objectives), n_ieq_constr=1)
        self._ranked = Population()

    def ask(self, count: int, rng: Generator) -> Sequence[Program]:
        algorithm = SimpleNamespace(tournament_type="comp_by_dom_and_crowding", random_state=rng)
        winners = TournamentSelection(func_comp=binary_tournament).do(
            self._problem, self._ranked, count, 1, to_pop=False, algorithm=algorithm, random_state=rng
        )
        return [self.population[index] for index in winners[:, 0]]

    def tell(self, programs: Sequence[Program], rng: Generator) -> None:
        pool = [*self.population, *programs]
        # pymoo sorts the invalid with an unstable sort, so their ties are settled here, in slot order.
        order = np.argsort([program.score.violation for program in pool], kind="stable")
        violations = np.where([program.valid for program in pool], 0.0, 1.0 + np.argsort(order))
        points, seen = costs(pool, self._objectives, standing=True, guided=True), Counter[tuple[float, ...]]()
        for at in sorted(range(len(pool)), key=lambda at: pool[at].slot, reverse=True) if self._thin else ():
            if pool[at].valid:
                violations[at] = (
                    (seen[point := tuple(points[at])] > 0) * (seen[point] + at / len(pool)) / (len(pool) + 1)
                )
                seen[point] += 1
        members = Population.new(F=points, G=violations[:, None])
        kept = RankAndCrowding().do(self._problem, members, n_survive=self._size, random_state=rng, return_indices=True)
        self._ranked, self.population = members[kept], [pool[index] for index in kept]
