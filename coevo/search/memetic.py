"""MEMENTO's search: one elite, improved by hill climbing, by large mutations, and by crossing the two winners."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from coevo.records import Directions, Program
from coevo.search.front import best
from coevo.search.method import Method, Order, Result

CLIMB, LEAP, CROSS = "hill-climb", "macro-mutate", "crossover"


class Memetic(Method):
    """A strategy that is a method too, since it chooses the operators.

    A step of the climb waits for the one before, so a cycle takes several of the loop's generations: each has one
    step and one macro-mutation, and the last has the crossovers.
    """

    operators = (CLIMB, LEAP, CROSS)

    def __init__(self, objectives: Directions, size: int) -> None:
        self._objectives = objectives
        self._branches: dict[str, Program] = {}  # the winner of each so far
        self._rejected: list[Result] = []
        self._names: list[str] = []  # of this generation's orders, whatever other methods make of them
        self._step = 0

    @property
    def population(self) -> Sequence[Program]:
        return [best([*self._branches.values()], self._objectives)] if self._branches else []

    def ask(self, count: int, rng: Generator) -> Sequence[Program]:
        return [self._elite] * count

    def tell(self, programs: Sequence[Program], rng: Generator) -> None:
        if not self._branches:  # children come through `learn`, which also sees those that selection is spared
            self._crown(best(programs, self._objectives))

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        sizes = self.scene.settings.memetic
        if self._step >= max(sizes.steps, sizes.mutations):
            if CROSS not in self._names and LEAP in self._branches and sizes.crossovers:
                self._names = [CROSS] * sizes.crossovers
                return [self._order(orders[0], at) for at in range(sizes.crossovers)]
            self._crown(self.population[0])
        self._names = [CLIMB] * (self._step < sizes.steps) + [LEAP] * (self._step < sizes.mutations)
        self._step += 1
        return [self._order(orders[0], at) for at in range(len(self._names))]

    def learn(self, results: Sequence[Result]) -> None:
        for result in results:
            name, child = self._names[result.order.slot.index], result.child
            if child.valid:
                self._branches[name] = best([self._branches.get(name, child), child], self._objectives)
            if name == CLIMB and self._branches[CLIMB] is not child and child.source:
                self._rejected.append(result)

    def _crown(self, elite: Program) -> None:
        self._elite, self._branches, self._rejected, self._step = elite, {CLIMB: elite}, [], 0

    def _order(self, like: Order, index: int) -> Order:
        scene, name, climber = self.scene, self._names[index], self._branches[CLIMB]
        parents = [climber, self._branches[LEAP]] if name == CROSS else [climber if name == CLIMB else self._elite]
        offline = scene.engine.calls.offline
        operator = scene.operators[CROSS if name == CROSS else "explore" if name == LEAP and offline else "mutate"]
        order = Order(replace(like.slot, index=index), name, operator, parents, parents[0].source)
        if offline or name == CROSS:
            return order
        return order.advised(scene.prompted.text(name.replace("-", "_"), rejected=self._rejected))
