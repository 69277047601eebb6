"""PACE: useful functions are frozen, outlive their programs, and are put to use by four checked operators."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from numpy.random import Generator

from coevo.config import is_plugin, read_text
from coevo.errors import BadInput, Invalid
from coevo.methods.primitive_library import Library
from coevo.methods.primitive_moves import MOVES, TRIES, Move, Moves
from coevo.protocols import Ask, BaseMethod, MethodSetup, Order, Program, Result
from coevo.records import Row, Slot
from coevo.search import best
from coevo.variation import (
    Dice,
    Grafts,
    Primitive,
    called_primitives,
    code_in,
    defined_in,
    insertion_point,
    names_in,
    primitives_in,
    without_primitives,
)

_INVENTING = 4  # generations between inventions


class Primitives(BaseMethod):
    """It grows a library of functions, and gives a share of the proposals to moves that use them."""

    name = "primitives"
    needs_model = False
    operators = (*MOVES, "primitives")

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__(setup)
        brief = setup.brief
        if not brief.python:
            raise BadInput(f"search.methods: primitives are Python functions, and the seed is {brief.file}")
        if not insertion_point(brief.seed):
            raise BadInput("search.methods: primitives need an EVOLVE-BLOCK in which a function can be defined")
        self._settings = setup.search.primitives
        self._offline = setup.settings.model.offline
        self._seed_names = defined_in(brief, brief.seed)
        self._interface = self._seed_names & brief.interface | {brief.entry}  # these can be no primitives
        self._library = Library(self._settings.limit)
        self._moves = Moves(self._library, brief, self._offline)
        self._planned: dict[Slot, Move] = {}  # those that are under way
        self._generations = 0
        if self._settings.seeds:
            self._add_seeds(self._settings.seeds)

    def most_calls(self, proposals: int, generations: int) -> int:
        return math.ceil(generations / _INVENTING)

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        if orders[0].slot.index == 0:
            self._grow(orders[0].slot, rng)
            self._generations += 1
        return [self._redirect(order, rng) for order in orders]

    def review(self, results: list[Result]) -> None:
        for result in results:
            if move := self._planned.pop(result.order.slot, None):
                self._library.credit(move.name, result.gain > 0)
                self._library.credit(move.subject.id, result.gain > 0)
            if result.child.valid and (called := self._moves.called_by(result.child)):
                self.context.note(result.child.id, self.name, [primitive.id for primitive in called])

    def state(self) -> Row:
        return {"library": self._library.rows(), "operators": {name: self._library.record(name) for name in MOVES}}

    def _add_seeds(self, file: str) -> None:
        try:
            seeds = primitives_in(read_text(Path(file), "search.primitives.seeds: the file"), self._interface)
        except Invalid as rejection:
            raise BadInput(f"search.primitives.seeds: {file}: {rejection.reason}") from None
        if not 0 < len(seeds) <= self._settings.limit:
            raise BadInput(f"search.primitives.seeds: {file} has {len(seeds)} functions; it needs from 1 to `limit`")
        for primitive in seeds:
            self._library.add(primitive, "seeded")

    def _redirect(self, order: Order, rng: Generator) -> Order:
        """The order as a move, if the dice say so and one applies."""
        operators = self.context.operators
        move = None
        if order.parents and rng.random() < self._settings.share:
            move = self._moves.draw(order.parents[0], self.context.strategy.population, rng)
        if move:
            self._planned[order.slot] = move
            operator = partial(self._moves.blindly, move, operators) if self._offline else partial(self._by_model, move)
            finish = partial(self._moves.enforce, move)
            return replace(order, name=move.name, operator=operator, parents=move.parents, finish=finish)
        if self._offline and not is_plugin(order.name):
            return replace(order, operator=partial(self._moves.sparing, order.operator))
        return order

    def _by_model(self, move: Move, parents: list[Program], rng: Generator, ask: Ask) -> str:
        return self.context.propose(ask, "primitive", [parent.source for parent in parents], move=move)

    def _grow(self, slot: Slot, rng: Generator) -> None:
        """Add the first primitive on offer that the library has never held."""
        population = self.context.strategy.population
        if not (self._library.has_room and population):
            return
        with suppress(Invalid, RecursionError):
            for primitive, origin in self._offers(best(population, self.setup.objectives), slot, rng):
                if primitive.id not in self._library.known:
                    self._library.add(primitive, origin)
                    return

    def _offers(self, leader: Program, slot: Slot, rng: Generator) -> Iterator[tuple[Primitive, str]]:
        """With their origins: the best program's functions; now and then a new one; then pieces of the best program."""
        functions = [p for p in primitives_in(leader.source, self._interface) if p.name not in self._seed_names]
        for primitive in called_primitives(leader.source, {function.id: function for function in functions}):
            yield primitive, f"extracted from {leader.id}"
        if self._generations % _INVENTING == 0:
            for primitive in self._invent_blindly(rng) if self._offline else self._invent(leader, slot):
                yield primitive, "invented"
        for primitive in self._pieces(leader.source, rng):
            yield primitive, f"extracted from {leader.id}"

    def _invent(self, leader: Program, slot: Slot) -> list[Primitive]:
        context = self.context
        prompt = context.render("invent", program=leader, library=self._library.members, room=context.room)
        reply = context.consult(self.name, {slot.id: prompt})[slot.id]
        with suppress(Invalid):
            taken = names_in(leader.source)
            return [p for p in primitives_in(code_in(reply), self._interface) if p.name not in taken][-1:]
        return []

    def _invent_blindly(self, rng: Generator) -> list[Primitive]:
        return list(self._pieces(self.context.operators["initialise"]([], rng, _NoModel()), rng))

    def _pieces(self, source: str, rng: Generator) -> Iterator[Primitive]:
        """Parts of a program as functions. None calls the program's other functions, which another might lack."""
        brief = self.setup.brief
        draft = Grafts(without_primitives(source, called_primitives(source, self._library.known)), Dice(rng), brief)
        avoid = names_in(source) - names_in(brief.seed) | {brief.entry}
        for _ in range(TRIES):
            if text := draft.lift(avoid):
                yield from primitives_in(text)


class _NoModel:
    """The `ask` of an offline operator, which never calls it."""

    room = 0

    def __call__(self, prompt: str, purpose: str = "propose") -> str:
        raise BadInput("an operator asked the model, but this run is offline; pass --model")
