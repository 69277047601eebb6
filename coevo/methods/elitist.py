"""The rest of skill evolution, beside its selection: the user's ratings, and how much a mutation changes."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from numpy.random import Generator

from coevo.methods.ratings import FILE_NAME, Rating, read_ratings
from coevo.protocols import Ask, BaseMethod, Context, Operator, Order, Program, Result
from coevo.records import TASK_ROLE, Row
from coevo.search import FEEDBACK, Elitist
from coevo.variation import open_lines


class ElitistGuide(BaseMethod):
    """It comes with the strategy `elitist`, to which it passes the ratings before each selection."""

    name = "elitist"
    needs_model = False

    def begin(self, context: Context) -> None:
        assert isinstance(context.strategy, Elitist)
        self._strategy = context.strategy
        self._file = Path(self.setup.search.elitist.ratings or context.folder / FILE_NAME)
        self._given: dict[str, Rating] = {}  # the file's, by program
        self._valid: list[str] = []  # the ids of all valid programs so far
        self._changed: list[str] = []  # of those whose fitness is new in this selection
        self._selections = 0
        if FEEDBACK in self._strategy.weights:
            context.say(f"To rate a program as the run goes, add a line like ID,0.8 to {self._file}")

    def assess(self, programs: list[Program]) -> None:
        new = [program.id for program in programs]
        self._valid += new
        before = self._given
        self._given = self._read_ratings()
        self._selections += 1
        if self.setup.role == TASK_ROLE:  # in a game it may be of the other side, or of another round
            for id in sorted(before.keys() - self._rated(before)):
                self.context.say(f"Note: {self._file} rates {id!r}, and so far no valid program has that id.")
        self._changed = new if self._given == before else list(self._valid)
        for id in self._changed:
            self._rate(self.context.programs[id])
        self._strategy.recalled = [self.context.programs[id] for id in self._rated(self._given)]

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        if self.setup.settings.model.offline:
            return [self._repeating(order, rng) for order in orders]
        return [self._advised(order) for order in orders]

    def review(self, results: list[Result]) -> None:
        for id in (*self._changed, *self._valid[:1]):
            self.context.note(id, "fitness", self._strategy.fitness(self.context.programs[id]))

    def state(self) -> Row | None:
        strategy = self._strategy
        champion = strategy.champion(self.context.programs.values())
        if not champion:
            return None
        used = dict(strategy.weights)
        if champion.id not in strategy.ratings:
            used.pop(FEEDBACK, None)
        return {
            "champion": champion.id,
            "fitness": strategy.fitness(champion),
            "weights": {name: weight / sum(used.values()) for name, weight in used.items()},
            "rescaled": used != strategy.weights,
            "ratings": {id: self._given[id]["rating"] for id in self._rated(self._given)},
        }

    def _read_ratings(self) -> dict[str, Rating]:
        if FEEDBACK not in self._strategy.weights:
            return {}
        key = f"{self.setup.role} {self.context.round}-{self._selections} ratings"
        return self.context.journal.once(key, partial(read_ratings, self._file, self.context.say))

    def _rated(self, given: dict[str, Rating]) -> list[str]:
        """The ids in the file that name a valid program."""
        programs = self.context.programs
        return [id for id in given if id in programs and programs[id].valid]

    def _rate(self, program: Program) -> None:
        """Few programs get rated, so the others take their parents' mean."""
        ratings = self._strategy.ratings
        inherited = [ratings[id] for id in program.parents if id in ratings]
        if program.id in self._given:
            ratings[program.id] = self._given[program.id]["rating"]
        elif inherited:
            ratings[program.id] = fmean(inherited)
        else:
            ratings.pop(program.id, None)

    def _mutable_lines(self, order: Order) -> int:
        return sum(open_lines(self.setup.brief, order.base, self.setup.settings.model.offline).values())

    def _repeating(self, order: Order, rng: Generator) -> Order:
        """An offline mutation is one edit, so it is repeated once for each line that is to change."""
        if order.operator != self.context.operators["mutate"]:
            return order
        count = max(1, int(rng.binomial(self._mutable_lines(order), self.setup.search.elitist.mutation)))
        return replace(order, operator=partial(_repeated, order.operator, count))

    def _advised(self, order: Order) -> Order:
        lines = 0
        if order.operator == self.context.operators["mutate"]:
            lines = math.ceil(self._mutable_lines(order) * self.setup.search.elitist.mutation)
        ratings = [self._given.get(parent.id) for parent in order.parents]
        return order.advised(
            self.context.render("elitist", weights=self._strategy.weights, ratings=ratings, lines=lines)
        )


def _repeated(mutate: Operator, count: int, parents: list[Program], rng: Generator, ask: Ask) -> str:
    child = parents[0]
    for _ in range(count):
        child = replace(child, files={"": mutate([child], rng, ask)})
    return child.source
