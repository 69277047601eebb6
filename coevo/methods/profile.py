"""PerfAgent: a prompt shows where its parent's time goes."""

from functools import partial

from numpy.random import Generator

from coevo.config.settings import timings_of
from coevo.errors import BadInput
from coevo.records import Brief, Directions
from coevo.search.method import Method, Order


class Profile(Method):
    name = "profile"

    def check(self, brief: Brief, objectives: Directions) -> None:
        if not brief.python:
            raise BadInput(f"search.methods: profile traces Python, and the seed is {brief.file}")
        if not objectives.keys() & timings_of(self.settings):
            place = "task" if self.role == "program" else f"game.{self.role}"
            raise BadInput(f"search.methods: profile needs time as an objective; add cpu_seconds to {place}.objectives")

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        scene, task = self.scene, self.scene.task
        parents = {f"{p.id} profile in {task.round}": p for order in orders for p in order.parents if p.valid}
        found = scene.engine.recorded_all({key: partial(task.probe, "profile", p) for key, p in parents.items()})
        profiles = {parents[key].id: profile for key, profile in found.items() if profile["spots"]}
        for id, profile in profiles.items():
            scene.notes[id][self.name] = profile
        return [
            order.advised(scene.prompted.text("profile", profiles=[profiles.get(p.id) for p in order.parents]))
            for order in orders
        ]
