"""The generation loop."""

import itertools
from collections.abc import Sequence

from coevo.config.plugins import blame, label
from coevo.config.settings import Search
from coevo.records import UNREADABLE, Program, Slot, stream
from coevo.search.breeder import Breeder
from coevo.search.engine import Engine
from coevo.search.history import History
from coevo.search.method import Method, Methods, Scene
from coevo.search.similarity import distinct
from coevo.search.stalls import STALL
from coevo.search.strategies import Strategy
from coevo.tasks.task import Task


def search(
    task: Task,
    start: Sequence[Program],
    known: Sequence[Program],
    strategy: Strategy,
    learners: Sequence[Method],
    settings: Search,
    engine: Engine,
) -> list[Program]:
    """Every program measured, starting with `start` scored afresh. A copy of a `known` program is a duplicate.

    It ends early if the budget does, or if the model gives nothing new.
    """
    history = History(task, settings)
    breeder = Breeder(task, settings, engine, history, [*start, *known])
    measured = breeder.admit(start)
    methods = Methods(
        learners, Scene(task, settings, engine, strategy, breeder.prompted, breeder.built_in), measured[0]
    )
    methods.assess(measured)
    history.add(measured, {})
    with blame(settings.strategy):
        strategy.tell(_readable(measured), stream(engine.seed, task.round, task.role, 0))
    barren = 0  # proposals in a row with nothing to measure
    for generation in itertools.count(1):
        if not _goes_on(Slot(task.round, task.role, generation), breeder.left, barren, engine):
            break
        rng, weights = stream(engine.seed, task.round, task.role, generation), history.weights()
        orders = methods.plan(breeder.plan(generation, strategy, weights, rng), rng)
        if not (children := breeder.breed(orders)):
            break
        methods.assess(children)
        _relate(task, [*(measured if generation == 1 else strategy.population), *children], engine)
        measured += children
        usable = _readable(children)
        kept = distinct(usable, strategy.population, task.objectives, settings.similarity)
        with blame(settings.strategy):
            strategy.tell(kept, rng)
        advanced = history.add(children, {order.slot.index: order.name for order in orders})
        barren = 0 if usable else barren + len(children)
        notes = {"weights": {label(name): w for name, w in weights.items()}, "near_duplicates": len(usable) - len(kept)}
        notes |= methods.learn(orders, children, advanced)
        engine.store.add_generation(task.round, task.role, generation, notes)
    return measured


def _goes_on(first: Slot, left: int, barren: int, engine: Engine) -> bool:
    """Whether to begin that slot's generation, which is then announced. A stored one is always gone through."""
    done = left <= 0 or engine.refusal or (barren >= STALL and not engine.calls.offline)
    if done and not engine.past.has(first):
        return False
    side = f"round {first.round}, {first.role}, " if first.role != "program" else ""
    engine.reporter.stage(f"{side}generation {first.generation}")
    return True


def _relate(task: Task, pool: Sequence[Program], engine: Engine) -> None:
    if task.relate:
        task.relate(pool)
        engine.store.add_programs(pool, task.round)


def _readable(programs: Sequence[Program]) -> list[Program]:
    """Text that does not compile, or a copy, is no use as a parent."""
    return [program for program in programs if program.score.violation < UNREADABLE]
