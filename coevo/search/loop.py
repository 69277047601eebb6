"""The search loop."""

from collections.abc import Iterator, Sequence
from itertools import count, takewhile

from numpy.random import Generator

from coevo.config.plugins import blame
from coevo.protocols import Strategy
from coevo.records import Program, stream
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


def search(task: Task, strategy: Strategy, methods: Sequence[NamedMethod], engine: Engine) -> list[Program]:
    """Every program measured, beginning with the task's start. It ends early if the budget or the model's ideas do."""
    found = Found(task, strategy, engine.journal)
    history = History(task, found)
    proposer = Proposer.of(task, engine.calls, history.examples)
    planner = Planner(task, strategy, proposer, history)
    breeder = Breeder(task, proposer, engine)

    start = breeder.admit()
    found.add(start)
    hooks = Hooks(methods, task, SearchContext(task, strategy, found, proposer, engine), found, engine)
    hooks.assess(start)
    history.add(start, {})
    _tell(task, strategy, readable(found.latest(start)), stream(engine.seed, task.round, task.role, 0))

    for generation, rng in _generations(task, breeder, engine):
        orders = hooks.plan(planner.orders(generation, rng), rng)
        children = breeder.breed(orders)
        if not children:
            break
        found.add(children)
        hooks.assess(children)
        found.relate(children, generation)

        usable = readable(found.latest(children))
        kept = distinct(usable, strategy.population, task.objectives, task.settings.similarity)
        _tell(task, strategy, kept, rng)

        advanced = history.add(children, {order.slot.index: order.name for order in orders})
        notes = {"weights": planner.chances, "near_duplicates": len(usable) - len(kept)}
        notes |= hooks.learn(orders, children, advanced)
        engine.journal.add_generation(task.round, task.role, generation, notes)
    return list(found.programs.values())


def _generations(task: Task, breeder: Breeder, engine: Engine) -> Iterator[tuple[int, Generator]]:
    """The schedule: each generation's number and random stream, for as long as the search goes on."""
    for generation in takewhile(breeder.goes_on, count(1)):
        engine.reporter.stage(f"{task.label}generation {generation}")
        yield generation, stream(engine.seed, task.round, task.role, generation)


def _tell(task: Task, strategy: Strategy, programs: list[Program], rng: Generator) -> None:
    with blame(task.settings.strategy):
        strategy.tell(programs, rng)
