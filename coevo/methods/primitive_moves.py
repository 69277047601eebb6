"""PACE's four operators: choosing one for a parent, doing it without a model, and holding the child to it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from numpy.random import Generator

from coevo.errors import Invalid
from coevo.methods.primitive_library import Library
from coevo.protocols import Ask, Brief, Operator, Program
from coevo.variation import (
    Dice,
    Grafts,
    Primitive,
    called_primitives,
    check_use,
    clashes,
    names_in,
    use_of,
    with_primitives,
    without_primitives,
)

INSERT = "insert-primitive"
REPLACE = "replace-primitive"
REFINE = "refine-primitive"
CROSS = "cross-primitives"
MOVES = (INSERT, REPLACE, REFINE, CROSS)
TRIES = 8  # blind edits, until one is of the kind asked for


@dataclass(frozen=True)
class Move:
    """One use of an operator.

    Attributes:
        name: The operator's.
        parents: The program to change, and for a crossing its mate.
        subject: The primitive that gets the credit.
        wanted: Those that the child must call.
        gone: One that it must no longer call.
    """

    name: str
    parents: Sequence[Program]
    subject: Primitive
    wanted: Sequence[Primitive]
    gone: Primitive | None = None


class Moves:
    """The operators on one library."""

    def __init__(self, library: Library, brief: Brief, offline: bool) -> None:
        self._library = library
        self._brief = brief
        self._offline = offline

    def called_by(self, program: Program) -> list[Primitive]:
        """The known primitives that a program defines and calls."""
        with suppress(Invalid):
            return called_primitives(program.source, self._library.known)
        return []

    def draw(self, parent: Program, population: Sequence[Program], rng: Generator) -> Move | None:
        """An operator that can apply to the parent, and its primitives, all by Thompson sampling."""
        if not parent.valid:
            return None
        library = self._library
        called = self.called_by(parent)
        taken = names_in(parent.source)
        fresh = [p for p in library.members if p.name not in taken and not clashes(parent.source, p)]
        old = called[int(rng.integers(len(called)))] if called else None
        mates = [mate for mate in population if mate.valid] if called else []
        donors = {p: mate for mate in mates for p in self.called_by(mate) if p.name not in taken}
        subjects = {
            INSERT: fresh,
            REPLACE: self._rivals(old, fresh) if old else [],
            REFINE: called,
            CROSS: list(donors),
        }
        possible = [name for name in MOVES if subjects[name]]
        if not possible:
            return None
        name = library.draw(possible, rng)
        subject = library.pick(subjects[name], rng)
        if name == CROSS:
            return Move(name, [parent, donors[subject]], subject, [library.pick(called, rng), subject])
        gone = old if name == REPLACE else None
        kept = [primitive for primitive in called if primitive not in (gone, subject)]
        return Move(name, [parent], subject, [*kept, subject], gone)

    def enforce(self, move: Move, source: str) -> str:
        """The child with its primitives' definitions. Raises Invalid unless it is what the move asks for."""
        inherited = [p for parent in move.parents for p in self.called_by(parent) if p != move.gone]
        source = with_primitives(
            without_primitives(source, [move.gone] if move.gone else []), [*move.wanted, *inherited]
        )
        refined = (move.subject, move.parents[0].source) if move.name == REFINE else None
        check_use(source, move.wanted, move.gone, refined)
        return source

    def sparing(self, operator: Operator, parents: list[Program], rng: Generator, ask: Ask) -> str:
        """A blind edit that leaves the primitives' definitions alone."""
        called = [primitive for parent in parents for primitive in self.called_by(parent)]
        if not called:
            return operator(parents, rng, ask)
        bare = [replace(parent, files={"": without_primitives(parent.source, called)}) for parent in parents]
        return with_primitives(operator(bare, rng, ask), called)

    def blindly(
        self, move: Move, operators: Mapping[str, Operator], parents: list[Program], rng: Generator, ask: Ask
    ) -> str:
        """The move without a model. If no try is what it asks for, the last is left for `enforce` to reject."""
        dice = Dice(rng)
        child = parents[0].source
        bare = without_primitives(child, self.called_by(parents[0]))
        for attempt in range(TRIES):
            with suppress(Invalid, RecursionError):
                if move.name == REFINE:
                    child = self.sparing(operators["mutate"], parents, rng, ask)
                elif move.name == CROSS and attempt < TRIES / 2:
                    child = self.sparing(operators["crossover"], parents, rng, ask)
                elif move.gone:
                    child = bare
                    for _ in range(bare.count(move.gone.name)):
                        child = Grafts(child, dice, self._brief).exchange(move.gone, move.subject) or child
                else:
                    child = Grafts(bare, dice, self._brief).graft(move.subject) or bare
                return self.enforce(move, child)
        return child

    def _rivals(self, old: Primitive, fresh: Sequence[Primitive]) -> list[Primitive]:
        """The members that could take `old`'s place. A blind edit can exchange only those that are used alike."""
        rivals = [p for p in self._library.members if p != old and (p in fresh or p.name == old.name)]
        return [rival for rival in rivals if not self._offline or use_of(rival) == use_of(old)]
