"""MEMENTO's search: one elite, improved by hill climbing, by large mutations, and by crossing the two winners."""

from dataclasses import replace

from numpy.random import Generator

from coevo.protocols import BaseMethod, Context, Order, Program, Result
from coevo.records import Slot, stream
from coevo.search import best

CLIMB = "hill-climb"
LEAP = "macro-mutate"
CROSS = "crossover"


class MemeticCycle(BaseMethod):
    """It comes with the strategy `memetic`, which keeps the best program, and it orders every proposal itself.

    A step of the climb waits for the one before, so a cycle takes several of the loop's generations: each has one
    step and one macro-mutation, and the last has the crossovers.
    """

    name = "memetic"
    needs_model = False
    operators = (CLIMB, LEAP, CROSS)

    def begin(self, context: Context) -> None:
        self._winners: dict[str, Program] = {}  # of each branch in this cycle so far
        self._rejected: list[Result] = []  # the steps of this climb that did not help
        self._branches: list[str] = []  # of this generation's slots, whatever other methods make of their orders
        self._step = 0

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        if not self._winners:
            self._begin_cycle(self.context.strategy.population[0])
        self._branches = self._next_branches()
        return [self._order(replace(orders[0].slot, index=at), branch) for at, branch in enumerate(self._branches)]

    def review(self, results: list[Result]) -> None:
        for result in results:
            branch, child = self._branches[result.order.slot.index], result.child
            if child.valid:
                self._winners[branch] = self._best([self._winners.get(branch, child), child])
            if branch == CLIMB and self._winners[CLIMB].id != child.id and child.source:
                self._rejected.append(result)
        # The near-duplicate filter may have kept the winner from the strategy.
        self.context.strategy.tell([self._best(list(self._winners.values()))], stream())

    def _next_branches(self) -> list[str]:
        sizes = self.setup.search.memetic
        if self._step >= max(sizes.steps, sizes.mutations):
            if sizes.crossovers and LEAP in self._winners and CROSS not in self._branches:
                return [CROSS] * sizes.crossovers
            self._begin_cycle(self._best(list(self._winners.values())))
        self._step += 1
        return [branch for branch, size in ((CLIMB, sizes.steps), (LEAP, sizes.mutations)) if self._step <= size]

    def _begin_cycle(self, elite: Program) -> None:
        self._elite = elite
        self._winners = {CLIMB: elite}
        self._rejected = []
        self._step = 0

    def _best(self, programs: list[Program]) -> Program:
        return best(self._latest(programs), self.setup.objectives)

    def _latest(self, programs: list[Program]) -> list[Program]:
        return [self.context.programs[program.id] for program in programs]

    def _order(self, slot: Slot, branch: str) -> Order:
        operators = self.context.operators
        if branch == CROSS:
            parents = self._latest([self._winners[CLIMB], self._winners[LEAP]])
            return Order(slot, branch, operators["crossover"], parents, parents[0].source)
        parents = self._latest([self._winners[CLIMB] if branch == CLIMB else self._elite])
        if self.setup.settings.model.offline:
            return Order(
                slot, branch, operators["mutate" if branch == CLIMB else "explore"], parents, parents[0].source
            )
        advice = self.context.render("hill_climb" if branch == CLIMB else "macro_mutate", rejected=self._rejected)
        return Order(slot, branch, operators["mutate"], parents, parents[0].source).advised(advice)
