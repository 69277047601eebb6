"""Deciding what a generation proposes: an operator and its parents for each slot."""

from collections.abc import Sequence

from numpy.random import Generator

from coevo.config.plugins import blame, label
from coevo.errors import BadInput
from coevo.protocols import Order, Strategy
from coevo.records import Program, Slot
from coevo.search.history import History
from coevo.search.operators import PARENTS, Proposer, parent_count
from coevo.search.task import Task


class Planner:
    """It draws the operators by their chances, and asks the strategy for their parents."""

    def __init__(self, task: Task, strategy: Strategy, proposer: Proposer, history: History) -> None:
        self.chances: dict[int, dict[str, float]] = {}  # by generation: the operators', by their labels
        self._drawn: list[str] = []  # the operators of the latest generation's slots
        self._task = task
        self._strategy = strategy
        self._history = history
        names = [*PARENTS, *task.settings.operators]
        self._operators = {name: proposer.operator(name) for name in names}
        self._parent_counts = {name: parent_count(name) for name in names}

    def orders(self, slots: Sequence[Slot], rng: Generator) -> list[Order]:
        """For the next slots of a generation. Its operators are drawn as it begins, and parents as needed."""
        if slots[0].index == 0:
            self._drawn = self._draw_operators(slots[0].generation, rng)
        names = [self._drawn[slot.index] for slot in slots]
        waiting = self._ask(sum(self._parent_counts[name] for name in names), rng)
        orders = []
        for slot, name in zip(slots, names, strict=True):
            parents = [waiting.pop(0) for _ in range(self._parent_counts[name])]
            if name == "crossover" and parents[0] is parents[1]:
                name = "mutate"
                del parents[1]
            base = parents[0].source if parents else ""
            orders.append(Order(slot, name, self._operators[name], parents, base))
        return orders

    def _draw_operators(self, generation: int, rng: Generator) -> list[str]:
        count = self._task.settings.offspring
        chances = self._history.chances()
        self.chances[generation] = {label(name): chance for name, chance in chances.items()}
        choices = list(chances)
        names = [choices[index] for index in rng.choice(len(choices), count, p=list(chances.values()))]
        if self._task.round == generation == 1:
            fresh = int(self._task.settings.initialise * count)
            names[count - fresh :] = ["initialise"] * fresh
        if self._history.wants_ideas():
            names[count // 2 :] = ["explore"] * (count - count // 2)
        return names

    def _ask(self, count: int, rng: Generator) -> list[Program]:
        if not count:
            return []
        with blame(self._task.settings.strategy):
            parents = list(self._strategy.ask(count, rng))
        if len(parents) != count or not all(isinstance(parent, Program) for parent in parents):
            raise BadInput(f"search.strategy: ask({count}, rng) must return {count} of the programs it was told")
        return parents
