"""Skill evolution's search: one weighted fitness, an elite that survives, and culling."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from numpy.random import Generator

from coevo.config.settings import Search
from coevo.models.calls import Ask
from coevo.records import GUIDE, Directions, Program, Row
from coevo.search.fitness import FEEDBACK, Fitness, weights_of
from coevo.search.method import Method, Operator, Order, Result, Scene
from coevo.search.ratings import FILE_NAME, read_ratings
from coevo.variation.offline.folders import open_lines


class Elitist(Method):
    """A strategy that is a method too, since it reads ratings between generations and sets how much is mutated."""

    name = "elitist"

    def __init__(self, objectives: Directions, search: Search, timings: Sequence[str]) -> None:
        self.population: Sequence[Program] = []  # the fittest first
        self._objectives, self._size, self._own = objectives, search.population, search.elitist
        self._weights = weights_of(self._own, objectives, timings)
        self._seen: dict[str, Program] = {}
        self._given: dict[str, Row] = {}  # the file's
        self._ratings: dict[str, float] = {}  # with those that are inherited
        self._fitness: Fitness | None = None
        self._generation = 0

    def begin(self, scene: Scene) -> None:
        super().begin(scene)
        self._file = Path(self._own.ratings or scene.engine.store.folder / FILE_NAME)
        if FEEDBACK in self._weights:
            scene.engine.note(f"To rate a program as the run goes, add a line like ID,0.8 to {self._file}")

    def fitness(self, program: Program) -> float:
        assert self._fitness
        return self._fitness(program.objectives, self._ratings.get(program.id))

    def assess(self, programs: Sequence[Program]) -> None:
        if programs and not self._fitness:
            self._fitness = Fitness(self._weights, self._objectives, programs[0].objectives)
        self._seen |= {program.id: program for program in programs}
        if self._read_ratings():
            programs = list(self._seen.values())
        for program in programs:
            self._inherit(program)
        self._generation += 1
        self._changed = programs

    def tell(self, programs: Sequence[Program], rng: Generator) -> None:
        """The elite stays, children take the other places, and the rest of the old fill what is left."""
        rated = [self._seen[id] for id in self._given if id in self._seen and self._seen[id] not in programs]
        old = self._ranked(list({program.id: program for program in (*self.population, *rated)}.values()))
        elite = math.ceil(round(self._own.elite * self._size, 9))
        valid = [program for program in (*old[:elite], *self._ranked(programs), *old[elite:]) if program.valid]
        self.population = self._ranked(valid[: self._size]) or programs[:1] or self.population

    def ask(self, count: int, rng: Generator) -> Sequence[Program]:
        """Tournaments of two, among those that are not culled."""
        kept = max(1, len(self.population) - math.floor(round(self._own.cull * len(self.population), 9)))
        return [self.population[at] for at in rng.integers(kept, size=(count, 2)).min(axis=1)]

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        scene, planned = self.scene, []
        for order in orders:
            offline, mutating = scene.engine.calls.offline, order.operator == scene.operators["mutate"]
            lines = sum(open_lines(scene.task.brief, order.base, offline).values()) * mutating
            if offline and mutating:
                count = max(1, int(rng.binomial(lines, self._own.mutation)))
                order = replace(order, operator=partial(_repeated, order.operator, count))
            elif not offline:
                given = [self._given.get(parent.id) for parent in order.parents]
                size = math.ceil(lines * self._own.mutation)
                order = order.advised(scene.prompted.text("elitist", weights=self._weights, ratings=given, lines=size))
            planned.append(order)
        return planned

    def learn(self, results: Sequence[Result]) -> None:
        for program in (*self._changed, *list(self._seen.values())[:1]):
            self.scene.notes[program.id]["fitness"] = self.fitness(program)

    def state(self) -> Row | None:
        if not (champion := self.champion):
            return None
        rated = champion.id in self._ratings
        used = {name: weight for name, weight in self._weights.items() if rated or name != FEEDBACK}
        return {
            "champion": champion.id,
            "fitness": self.fitness(champion),
            "weights": {name: weight / sum(used.values()) for name, weight in used.items()},
            "rescaled": used != self._weights,
            "ratings": {id: given["rating"] for id, given in self._given.items() if id in self._seen},
        }

    @property
    def champion(self) -> Program | None:
        """The fittest of all that were measured; of equals, the oldest."""
        return max(self._seen.values(), key=self.fitness, default=None)

    def _ranked(self, programs: Sequence[Program]) -> list[Program]:
        """Of equals the newest, so that search can drift."""
        valid = sorted((program for program in programs if program.valid), key=lambda p: p.slot, reverse=True)
        return sorted(valid, key=lambda p: -self.fitness(p) - p.score.standing.get(GUIDE, 0))

    def _read_ratings(self) -> bool:
        """Whether they have changed."""
        engine, task, before = self.scene.engine, self.scene.task, self._given
        if FEEDBACK in self._weights:
            key = f"{task.role} {task.round}-{self._generation} ratings"
            self._given = engine.recorded(key, lambda: read_ratings(self._file, engine.note))
        for id in (id for id in before if id not in self._seen and task.role == "program"):
            engine.note(f"Note: {self._file} rates {id!r}, and so far no valid program has that id.")
        return self._given != before

    def _inherit(self, program: Program) -> None:
        """Few programs get rated, so the others take their parents' mean."""
        theirs = [self._ratings[id] for id in program.parents if id in self._ratings]
        self._ratings.pop(program.id, None)
        if program.id in self._given or theirs:
            self._ratings[program.id] = (
                self._given[program.id]["rating"] if program.id in self._given else fmean(theirs)
            )


def _repeated(mutate: Operator, count: int, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
    child = parents[0]
    for _ in range(count):
        child = replace(child, files={"": mutate([child], rng, ask)})
    return child.source
