"""MEMENTO's search: one elite, improved by hill climbing, by large mutations, and by crossing the two winners."""

from collections import Counter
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

    A step of the climb waits for the one before, and the crossovers wait for both branches. So a cycle takes several
    generations: each has one step and one macro-mutation, and the last has the crossovers. Under the schedule `steady`
    all the macro-mutations may start at once.
    """

    name = "memetic"
    needs_model = False
    operators = (CLIMB, LEAP, CROSS)

    def begin(self, context: Context) -> None:
        self._winners: dict[str, Program] = {}  # of each branch in this cycle so far
        self._rejected: list[Result] = []  # the steps of this climb that did not help
        self._left = Counter[str]()  # what each branch is yet to propose in this cycle
        self._open: dict[Slot, str] = {}  # the branch of each slot, whatever other methods make of its order

    def ready(self) -> float:
        return len(self._due())

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        if self.setup.search.schedule == "steady":
            planned = dict(zip((order.slot for order in orders), self._due(), strict=False))
        else:
            self._open.clear()  # a later method may have dropped an order
            due = self._due()
            branches = due if CROSS in due else dict.fromkeys(due)
            planned = {replace(orders[0].slot, index=at): branch for at, branch in enumerate(branches)}
        self._left.subtract(planned.values())
        self._open |= planned
        return [self._order(slot, branch) for slot, branch in planned.items()]

    def review(self, results: list[Result]) -> None:
        for result in results:
            branch, child = self._open.pop(result.order.slot), result.child
            if child.valid:
                self._winners[branch] = self._best([self._winners.get(branch, child), child])
            if branch == CLIMB and self._winners[CLIMB].id != child.id and child.source:
                self._rejected.append(result)
        # The near-duplicate filter may have kept the winner from the strategy.
        self.context.strategy.tell([self._best(list(self._winners.values()))], stream())

    def _due(self) -> list[str]:
        """The branches of the proposals that can start now. A cycle that is over gives way to the next."""
        if not self._winners:
            self._begin_cycle(self.context.strategy.population[0])
        waiting_for = set(self._open.values())
        if self._left[CLIMB] or self._left[LEAP] or waiting_for - {CROSS}:
            may_climb = self._left[CLIMB] and CLIMB not in waiting_for
            return [CLIMB] * bool(may_climb) + [LEAP] * self._left[LEAP]
        if self._left[CROSS] and LEAP in self._winners:
            return [CROSS] * self._left[CROSS]
        if waiting_for:
            return []
        self._begin_cycle(self._best(list(self._winners.values())))
        return self._due()

    def _begin_cycle(self, elite: Program) -> None:
        sizes = self.setup.search.memetic
        self._elite = elite
        self._winners = {CLIMB: elite}
        self._rejected = []
        self._left = Counter({CLIMB: sizes.steps, LEAP: sizes.mutations, CROSS: sizes.crossovers})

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
