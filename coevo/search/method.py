"""The seam for methods that learn as a search goes. docs/methods.md describes those that plug into it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from numpy.random import Generator

from coevo.config.settings import Search, Settings
from coevo.errors import OutOfBudget
from coevo.models.calls import Ask
from coevo.records import Brief, Directions, Program, Role, Row, Slot
from coevo.search.engine import Engine
from coevo.search.front import gain
from coevo.tasks.task import Task
from coevo.variation.llm.prompted import Prompted

if TYPE_CHECKING:
    from coevo.search.strategies import Strategy

Operator = Callable[[Sequence[Program], Generator, Ask], str]


@dataclass(frozen=True)
class Order:
    """What is to be proposed in a slot."""

    slot: Slot
    name: str
    operator: Operator
    parents: Sequence[Program]
    base: str  # the program that the proposal changes
    advice: Sequence[str] = ()  # sections for its first prompt
    finish: Callable[[str], str] = str  # mends the child or raises Invalid; its repairs are held to it too
    calls: int = 1  # that it cannot do without

    def advised(self, text: str) -> "Order":
        return replace(self, advice=(*self.advice, text.strip())) if text.strip() else self


@dataclass(frozen=True)
class Result:
    """What came of an order, after any repairs."""

    order: Order
    child: Program
    first: Program  # its first attempt
    parent: Program  # the first; the search's first program for a child that has none
    gain: float
    advanced: bool  # it moved the search's front


@dataclass
class Scene:
    """One search, as its methods see it."""

    task: Task
    settings: Search
    engine: Engine
    strategy: "Strategy"
    prompted: Prompted
    operators: Mapping[str, Operator]  # the built-in ones, with a model or without
    notes: dict[str, Row] = field(default_factory=lambda: defaultdict(dict))  # by program; stored each generation


class Method:
    """One lasts for a task, or for a side through all of a game's rounds.

    Hooks run between generations. A resumed run calls them all again from the top, so a method keeps no state of its
    own on disk, and takes whatever may differ a second time through `Engine.recorded`.
    """

    name = ""
    needs_model = True
    reserve = 0.0  # the share of the budget that `finish` needs
    operators: Sequence[str] = ()  # the names under which it calls a model, for an ensemble to be shared out by
    scene: Scene

    def __init__(self, settings: Settings, search: Search, role: Role) -> None:
        self.settings, self.search, self.role = settings, search, role

    def check(self, brief: Brief, objectives: Directions) -> None:
        """Raise BadInput if it cannot work here. Nothing has been paid for yet."""

    def most_calls(self, proposals: int, generations: int) -> int:
        """Beyond one for each proposal."""
        return 0

    def begin(self, scene: Scene) -> None:
        self.scene = scene

    def assess(self, programs: Sequence[Program]) -> None:
        """Valid programs have been measured, and selection is yet to see them. It may add to their scores in place."""

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        return orders

    def learn(self, results: Sequence[Result]) -> None:
        pass

    def state(self) -> Any:
        """What it has learned, as plain data."""

    def finish(self) -> None:
        """The run's searches are over."""


MethodsOf = Callable[[Settings, Search, Role, Brief, Directions], Sequence[Method]]


class Methods:
    """All the methods of one search, in turn."""

    def __init__(self, methods: Sequence[Method], scene: Scene, first: Program) -> None:
        self._scene, self._first = scene, first
        self._all = [scene.strategy, *methods] if isinstance(scene.strategy, Method) else methods
        for method in self._all:
            method.begin(scene)

    def assess(self, programs: Sequence[Program]) -> None:
        for method in self._all:
            method.assess([program for program in programs if program.valid])

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """None, if the budget ends on a method's own call."""
        try:
            for method in self._all:
                orders = method.plan(orders, rng)
        except OutOfBudget:
            return []
        return orders

    def learn(self, orders: Sequence[Order], children: Sequence[Program], advanced: Collection[int]) -> Row:
        """Returns what to store with the generation."""
        if not self._all:
            return {}
        scene, task, last = self._scene, self._scene.task, {child.slot.index: child for child in children}
        results, first = [], {child.slot.index: child for child in reversed(children)}
        for order in (order for order in orders if order.slot.index in last):
            child, moved, parents = last[order.slot.index], order.slot.index in advanced, order.parents or [self._first]
            change = min(gain(child, parent, task.objectives, moved) for parent in parents)
            results.append(Result(order, child, first[order.slot.index], parents[0], change, moved))
        for method in self._all:
            method.learn(results)
        states = {method.name: state for method in self._all if (state := method.state()) is not None}
        scene.engine.store.set(**{f"learned/{task.role}": states})
        notes = dict(scene.notes)
        scene.notes.clear()
        return {"programs": notes}
