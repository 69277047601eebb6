"""One search as ask and tell, whatever its schedule."""

import math
from collections import Counter
from collections.abc import Sequence

from numpy.random import Generator

from coevo.config.plugins import blame
from coevo.protocols import Order, Strategy
from coevo.records import Program, Slot, stream
from coevo.search.breeder import Breeder, readable
from coevo.search.context import SearchContext
from coevo.search.engine import Engine
from coevo.search.found import Found
from coevo.search.history import History
from coevo.search.hooks import Hooks, NamedMethod
from coevo.search.operators import Proposer
from coevo.search.planner import Planner
from coevo.search.similarity import distinct
from coevo.search.task import Task


class Evolution:
    """The strategy and the methods together. Making it measures the task's start, and tells them of that.

    Attributes:
        breeder: What carries out its orders.
    """

    def __init__(self, task: Task, strategy: Strategy, methods: Sequence[NamedMethod], engine: Engine) -> None:
        self._task = task
        self._strategy = strategy
        self._engine = engine
        self._found = Found(task, strategy, engine.journal)
        self._history = History(task, self._found)
        proposer = Proposer.of(task, engine.calls)
        self._planner = Planner(task, strategy, proposer, self._history)
        self._near_duplicates = Counter[int]()  # by generation, for each that has children and is not yet stored
        self.breeder = Breeder(task, proposer, self._history, engine)

        start = self.breeder.admit()
        self._found.add(start)
        context = SearchContext(task, strategy, self._found, proposer, engine)
        self._hooks = Hooks(methods, task, context, self._found, engine)
        self._hooks.assess(start)
        self._history.add(start, [], share=1)
        self._select(readable(self._found.latest(start)), self.stream(0))

    @property
    def programs(self) -> list[Program]:
        """All that have been measured, beginning with the task's start."""
        return list(self._found.programs.values())

    def stream(self, *key: object) -> Generator:
        """A random stream of this search's."""
        return stream(self._engine.seed, self._task.round, self._task.role, *key)

    def ready(self) -> float:
        """How many orders the methods can plan without further results."""
        return self._hooks.ready()

    def ask(self, slots: Sequence[Slot], rng: Generator) -> list[Order]:
        """The orders for the next slots, which are of one generation. There are none if the budget ends meanwhile."""
        if slots[0].index == 0:
            self._engine.reporter.stage(f"{self._task.label}generation {slots[0].generation}")
        return self._hooks.plan(self._planner.orders(slots, rng), rng)

    def tell(self, orders: Sequence[Order], children: Sequence[Program], rng: Generator, share: float) -> None:
        """Take in what came of some orders.

        Args:
            orders: As `ask` gave them.
            children: With their repairs, in slot order.
            rng: For selection.
            share: Of a generation that they make up.
        """
        self._found.add(children)
        self._hooks.assess(children)
        self._found.relate(children)

        usable = readable(self._found.latest(children))
        kept = distinct(usable, self._strategy.population, self._task.objectives, self._task.settings.similarity)
        self._select(kept, rng)
        self._count_near_duplicates(children, usable, kept)

        advanced = self._history.add(children, orders, share)
        self._hooks.learn(orders, children, advanced)

    def store(self, before: float = math.inf) -> None:
        """Store the notes on the generations before that one, which are over."""
        for generation in sorted(number for number in self._near_duplicates if number < before):
            notes = {
                "weights": self._planner.chances[generation],
                "near_duplicates": self._near_duplicates.pop(generation),
                **self._hooks.store(),
            }
            self._engine.journal.add_generation(self._task.round, self._task.role, generation, notes)

    def _select(self, programs: list[Program], rng: Generator) -> None:
        with blame(self._task.settings.strategy):
            self._strategy.tell(programs, rng)

    def _count_near_duplicates(self, children: Sequence[Program], usable: list[Program], kept: list[Program]) -> None:
        dropped = {program.id for program in usable} - {program.id for program in kept}
        for child in children:
            self._near_duplicates[child.slot.generation] += child.id in dropped
