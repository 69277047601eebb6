"""The search loop, on its two schedules."""

from collections.abc import Sequence
from itertools import count, takewhile

from coevo.protocols import Strategy
from coevo.records import Program
from coevo.search.engine import Engine
from coevo.search.evolution import Evolution
from coevo.search.hooks import NamedMethod
from coevo.search.pipeline import Pipeline
from coevo.search.task import Task
from coevo.search.waves import Waves


def search(task: Task, strategy: Strategy, methods: Sequence[NamedMethod], engine: Engine) -> list[Program]:
    """Every program measured, beginning with the task's start. It ends early if the budget or the model's ideas do."""
    evolution = Evolution(task, strategy, methods, engine)
    if task.settings.schedule == "steady":
        _steadily(evolution, Pipeline(task, evolution.breeder, engine))
    else:
        _by_generations(evolution, Waves(task, evolution.breeder, engine))
    return evolution.programs


def _by_generations(evolution: Evolution, waves: Waves) -> None:
    """Selection waits for a whole generation, so the order in which its programs arrive changes nothing."""
    for generation in takewhile(waves.goes_on, count(1)):
        rng = evolution.stream(generation)
        orders = evolution.ask(waves.slots(generation), rng)
        children = waves.breed(orders)
        if not children:
            break
        evolution.tell(orders, children, rng, share=1)
        evolution.store(before=generation + 1)


def _steadily(evolution: Evolution, pipeline: Pipeline) -> None:
    """Selection takes each program as it arrives, and a free slot is refilled at once. The journal keeps that order."""
    for step in pipeline.steps():
        rng = evolution.stream("step", step)
        orders, children = pipeline.finished()
        if children:
            evolution.tell(orders, children, rng, share=len(orders) / pipeline.offspring)
        while slots := pipeline.free_slots(evolution.ready()):
            pipeline.begin(evolution.ask(slots, rng))
        evolution.store(before=pipeline.oldest_generation)

    orders, children = pipeline.unrepaired()
    if children:
        evolution.tell(orders, children, evolution.stream("end"), share=0)
    evolution.store()
