"""PACE: useful functions are frozen, outlive their programs, and are put to use by four checked operators."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from numpy.random import Generator

from coevo.config.files import read_text
from coevo.config.plugins import is_plugin
from coevo.config.settings import Search, Settings
from coevo.errors import BadInput, Invalid
from coevo.methods.library import Library
from coevo.models.calls import Ask
from coevo.records import Brief, Directions, Program, Role, Row, Slot
from coevo.search.front import best
from coevo.search.method import Method, Operator, Order, Result
from coevo.variation.brief import defined_in
from coevo.variation.llm.replies import code_in
from coevo.variation.offline.blind import Dice
from coevo.variation.offline.grafts import Grafts, use_of
from coevo.variation.primitives import Primitive, clash, completed, hold, home, names_in, primitives_in, used, without

_MOVES = ("insert-primitive", "replace-primitive", "refine-primitive", "cross-primitives")
INSERT, REPLACE, REFINE, CROSS = _MOVES
_INVENTING = 4  # generations between inventions
_TRIES = 8  # blind edits, until one is of the kind asked for


@dataclass(frozen=True)
class _Move:
    name: str
    parents: Sequence[Program]
    subject: Primitive  # which gets the credit
    wanted: Sequence[Primitive]  # that the child must call
    gone: Primitive | None = None


class Primitives(Method):
    name, needs_model, operators = "primitives", False, (*_MOVES, "primitives")

    def __init__(self, settings: Settings, search: Search, role: Role) -> None:
        super().__init__(settings, search, role)
        self._library, self._offline = Library(search.primitives.limit), settings.model.offline
        self._moves: dict[int, _Move] = {}
        self._generations = 0

    def check(self, brief: Brief, objectives: Directions) -> None:
        if not brief.python:
            raise BadInput(f"search.methods: primitives are Python functions, and the seed is {brief.file}")
        if not home(brief.seed):
            raise BadInput("search.methods: primitives need an EVOLVE-BLOCK in which a function can be defined")
        self._fixed = defined_in(brief, brief.seed) & brief.interface | {brief.entry}
        if file := self.search.primitives.seeds:
            try:
                seeds = primitives_in(read_text(Path(file), "search.primitives.seeds: the file"), self._fixed)
            except Invalid as rejection:
                raise BadInput(f"search.primitives.seeds: {file}: {rejection.reason}") from None
            if not 0 < len(seeds) <= self.search.primitives.limit:
                raise BadInput(
                    f"search.primitives.seeds: {file} has {len(seeds)} functions; it needs from 1 to `limit`"
                )
            for primitive in seeds:
                self._library.add(primitive, "seeded")

    def most_calls(self, proposals: int, generations: int) -> int:
        return -(-generations // _INVENTING)

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        self._grow(orders[0].slot, rng)
        self._moves, planned = {}, []
        for order in orders:
            if order.parents and rng.random() < self.search.primitives.share and (move := self._move(order, rng)):
                self._moves[order.slot.index] = move
                operator = partial(self._blindly if self._offline else self._by_model, move)
                order = replace(
                    order, name=move.name, operator=operator, parents=move.parents, finish=partial(self._held, move)
                )
            elif self._offline and not is_plugin(order.name):
                order = replace(order, operator=partial(self._sparing, order.operator))
            planned.append(order)
        return planned

    def learn(self, results: Sequence[Result]) -> None:
        for result in results:
            if move := self._moves.get(result.order.slot.index):
                self._library.credit(move.name, result.gain > 0)
                self._library.credit(move.subject.id, result.gain > 0)
            if result.child.valid and (own := self._used(result.child)):
                self.scene.notes[result.child.id][self.name] = [primitive.id for primitive in own]

    def state(self) -> Row:
        return {"library": self._library.rows(), "operators": {n: self._library.record(n) for n in _MOVES}}

    def _grow(self, at: Slot, rng: Generator) -> None:
        """By at most one: a function of the best program; else, now and then, a new one; else a piece of the best."""
        library, scene = self._library, self.scene
        due, self._generations = self._generations % _INVENTING == 0, self._generations + 1
        if not (library.has_room and scene.strategy.population):
            return
        leader = best(scene.strategy.population, scene.task.objectives)

        def offers() -> Iterator[tuple[Primitive, str]]:
            seeds = defined_in(scene.task.brief, scene.task.brief.seed)
            own = {p.id: p for p in primitives_in(leader.source, self._fixed) if p.name not in seeds}
            yield from ((p, f"extracted from {leader.id}") for p in used(leader.source, own))
            if due:
                yield from ((p, "invented") for p in self._invented(at, leader, rng))
            yield from ((p, f"extracted from {leader.id}") for p in self._lifted(leader.source, rng))

        with suppress(Invalid, RecursionError):
            if found := next((offer for offer in offers() if offer[0].id not in library.known), None):
                library.add(*found)

    def _invented(self, at: Slot, leader: Program, rng: Generator) -> list[Primitive]:
        scene = self.scene
        if self._offline:
            ask = scene.engine.calls.asker(at.id, 0, self.name, 0)
            return list(self._lifted(scene.operators["initialise"]([], rng, ask), rng))
        prompt = scene.prompted.text("invent", program=leader, library=self._library.members, room=scene.engine.room)
        reply = scene.engine.consult(self.name, {at.id: prompt})[at.id]
        with suppress(Invalid):
            taken = names_in(leader.source)
            return [p for p in primitives_in(code_in(reply), self._fixed) if p.name not in taken][-1:]
        return []

    def _lifted(self, source: str, rng: Generator) -> Iterator[Primitive]:
        """A piece that calls none of the program's own functions, which another program might lack."""
        own = used(source, self._library.known)
        draft = Grafts(without(source, own), Dice(rng), brief := self.scene.task.brief)
        avoid = names_in(source) - names_in(brief.seed) | {brief.entry}
        for _ in range(_TRIES):
            if text := draft.lift(avoid):
                yield from primitives_in(text)

    def _move(self, order: Order, rng: Generator) -> _Move | None:
        """An operator that can apply to the order's parent, and its primitives, all by Thompson sampling."""
        library, parent = self._library, order.parents[0]
        if not parent.valid:
            return None
        own, taken = self._used(parent), names_in(parent.source)
        fresh = [p for p in library.members if p.name not in taken and not clash(parent.source, p)]
        old = own[int(rng.integers(len(own)))] if own else None
        rivals = [p for p in library.members if old and p != old and (p in fresh or p.name == old.name)]
        rivals = [p for p in rivals if not self._offline or (old and use_of(p) == use_of(old))]
        mates = (mate for mate in self.scene.strategy.population if own and mate.valid)
        gifts = {p: mate for mate in mates for p in self._used(mate) if p.name not in taken}
        choices = {INSERT: fresh, REPLACE: rivals, REFINE: own, CROSS: list(gifts)}
        if not (names := [name for name in choices if choices[name]]):
            return None
        subject = library.pick(choices[name := library.draw(names, rng)], rng)
        if name == CROSS:
            return _Move(name, [parent, gifts[subject]], subject, [library.pick(own, rng), subject])
        gone = old if name == REPLACE else None
        return _Move(name, [parent], subject, [*(p for p in own if p not in (gone, subject)), subject], gone)

    def _held(self, move: _Move, source: str) -> str:
        """The child with its primitives' definitions, if it is what the operator asked for."""
        offered = [*move.wanted, *(p for parent in move.parents for p in self._used(parent) if p != move.gone)]
        source = completed(without(source, [move.gone] if move.gone else []), offered)
        hold(source, move.wanted, move.gone, (move.subject, move.parents[0].source) if move.name == REFINE else None)
        return source

    def _by_model(self, move: _Move, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self.scene.prompted.propose(ask, "primitive", [parent.source for parent in parents], [], move=move)

    def _sparing(self, operator: Operator, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """A blind edit that leaves the primitives' definitions alone."""
        if not (own := [primitive for parent in parents for primitive in self._used(parent)]):
            return operator(parents, rng, ask)
        return completed(operator([replace(p, files={"": without(p.source, own)}) for p in parents], rng, ask), own)

    def _blindly(self, move: _Move, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        operators, dice, child = self.scene.operators, Dice(rng), parents[0].source
        bare, brief = without(child, self._used(parents[0])), self.scene.task.brief
        for attempt in range(_TRIES):
            with suppress(Invalid, RecursionError):
                if move.name == REFINE or (move.name == CROSS and attempt < _TRIES / 2):
                    child = self._sparing(
                        operators["mutate" if move.name == REFINE else "crossover"], parents, rng, ask
                    )
                elif move.gone:
                    child = bare
                    for _ in range(bare.count(move.gone.name)):
                        child = Grafts(child, dice, brief).exchange(move.gone, move.subject) or child
                else:
                    child = Grafts(bare, dice, brief).graft(move.subject) or bare
                return self._held(move, child)
        return child  # for the check to reject, with its reason

    def _used(self, program: Program) -> list[Primitive]:
        with suppress(Invalid):
            return used(program.source, self._library.known)
        return []
