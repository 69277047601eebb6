"""Calling the hooks of a search's methods, each method in turn."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from numpy.random import Generator

from coevo.config.plugins import blame
from coevo.errors import BadInput, OutOfBudget
from coevo.protocols import BaseMethod, Method, MethodSetup, Order, Result
from coevo.records import Program, Row, Slot, stream
from coevo.search.context import SearchContext
from coevo.search.engine import Engine
from coevo.search.found import Found
from coevo.search.front import gain
from coevo.search.task import Task


@dataclass(frozen=True)
class NamedMethod:
    """A method of a run.

    Attributes:
        method: The object, which has only `advise` and `learn` unless it is a `BaseMethod`.
        name: For messages and results.
        origin: A built-in's name, or the `FILE.py:NAME` that an exception is blamed on.
        setup: The task or side that it works for.
    """

    method: Method
    name: str
    origin: str
    setup: MethodSetup


MakeMethods = Callable[[MethodSetup], Sequence[NamedMethod]]


def with_all_hooks(methods: Sequence[NamedMethod]) -> Iterator[tuple[BaseMethod, NamedMethod]]:
    """Those that subclass `BaseMethod`. On any other, a name such as `state` is the user's own and no hook."""
    return ((named.method, named) for named in methods if isinstance(named.method, BaseMethod))


class Hooks:
    """The methods of one search. Making this calls their `begin`."""

    def __init__(
        self, methods: Sequence[NamedMethod], task: Task, context: SearchContext, found: Found, engine: Engine
    ) -> None:
        self._methods = methods
        self._task = task
        self._context = context
        self._found = found
        self._engine = engine
        for method, named in with_all_hooks(methods):
            method.context = context
            with blame(named.origin):
                method.begin(context)

    def assess(self, programs: Sequence[Program]) -> None:
        """Show each method the valid programs, as those before it have rescored them."""
        for method, named in with_all_hooks(self._methods):
            with blame(named.origin):
                method.assess([program for program in self._found.latest(programs) if program.valid])

    def ready(self) -> float:
        """How many orders all the methods can plan without further results."""
        most = math.inf
        for method, named in with_all_hooks(self._methods):
            with blame(named.origin):
                most = min(most, method.ready())
        return most

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """The orders as the methods have changed and advised them; or none, if the budget ends on a method's call."""
        try:
            for named in self._methods:
                with blame(named.origin):
                    if orders and isinstance(named.method, BaseMethod):
                        orders = named.method.plan(orders, rng)
                    orders = [self._advised(order, named) for order in orders]
        except OutOfBudget:
            return []
        return orders

    def learn(self, orders: Sequence[Order], children: Sequence[Program], advanced: Collection[Slot]) -> None:
        """Tell the methods what came of some orders."""
        if not self._methods:
            return
        results = self._results(orders, self._found.latest(children), advanced)
        for named in self._methods:
            with blame(named.origin):
                for result in results:
                    named.method.learn(result.child, result.parent, result.gain)
                if isinstance(named.method, BaseMethod):
                    named.method.review(list(results))

    def store(self) -> Row:
        """Store the methods' states, as a generation is over. Returns what to store with that."""
        if not self._methods:
            return {}
        states = {}
        for method, named in with_all_hooks(self._methods):
            with blame(named.origin):
                if (state := method.state()) is not None:
                    states[named.name] = state
        self._engine.journal.add_facts({f"learned/{self._task.role}": states})
        return {"programs": self._context.take_notes()}

    def _advised(self, order: Order, named: NamedMethod) -> Order:
        rng = stream(self._engine.seed, order.slot.id, named.name)  # its own, so that it does not shift selection's
        text = named.method.advise(list(order.parents), rng) or ""
        if not isinstance(text, str):
            raise BadInput(f"search.methods: `advise` of {named.name} must return text or None")
        return order.advised(text)

    def _results(self, orders: Sequence[Order], children: Sequence[Program], moved: Collection[Slot]) -> list[Result]:
        last = {child.slot.first: child for child in children}
        first = {child.slot.first: child for child in reversed(children)}
        results = []
        for order in orders:
            if child := last.get(order.slot):
                parents = self._found.latest(order.parents or self._task.start[:1])
                advanced = order.slot in moved
                least = min(gain(child, parent, self._task.objectives, advanced) for parent in parents)
                results.append(Result(order, child, first[order.slot], parents[0], least, advanced))
        return results
