"""PerfAgent: a prompt shows where its parent's time goes."""

from functools import partial

from numpy.random import Generator

from coevo.errors import BadInput
from coevo.methods.journaling import once_each
from coevo.protocols import BaseMethod, MethodSetup, Order, Program
from coevo.records import TASK_ROLE, Row


class Profile(BaseMethod):
    """It traces each parent once, and lists its hot spots in the prompt."""

    name = "profile"

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__(setup)
        if not setup.brief.python:
            raise BadInput(f"search.methods: profile traces Python, and the seed is {setup.brief.file}")
        if setup.objectives.keys().isdisjoint(setup.settings.timings):
            place = "task" if setup.role == TASK_ROLE else f"game.{setup.role}"
            raise BadInput(f"search.methods: profile needs time as an objective; add cpu_seconds to {place}.objectives")
        self._profiles: dict[str, Row] = {}  # of the latest orders' parents, by id

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """It changes no order. The parents are traced here, where they can be side by side."""
        context = self.context
        parents = {
            f"{parent.id} profile in {context.round}": parent
            for order in orders
            for parent in order.parents
            if parent.valid
        }
        jobs = {key: partial(context.probe, "profile", parent) for key, parent in parents.items()}
        traced = once_each(context.journal, jobs)
        self._profiles = {parents[key].id: profile for key, profile in traced.items() if profile["spots"]}
        for id, profile in self._profiles.items():
            context.note(id, self.name, profile)
        return orders

    def advise(self, parents: list[Program], rng: Generator) -> str:
        return self.context.render("profile", profiles=[self._profiles.get(parent.id) for parent in parents])
