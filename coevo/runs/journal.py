"""The journals of a new and of a resumed run. `coevo.search.journal` says what each member does."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from coevo.models.budget import Cost
from coevo.records import CallKey, Cell, PlayedCell, Position, Program, Reply, Request, Role, Row, Score, Slot
from coevo.runs import snapshot
from coevo.runs.format import stored_game
from coevo.runs.store import Store

T = TypeVar("T")


class StoreJournal:
    """A journal that writes to a run's store, and begins empty.

    Attributes:
        replies: Those that were paid for before this process began.
        seconds: The time that the run had taken by then.
        unanswered: The most that the calls could cost which were then in flight.
    """

    closed = False

    def __init__(self, store: Store) -> None:
        self.replies: Mapping[CallKey, Reply] = {}
        self.seconds = 0.0
        self.unanswered: Cost | None = None
        self._store = store
        self._inputs: Row = {}
        self._cells: dict[str, float] = {}
        self._programs: dict[Slot, Program] = {}
        self._scores: Mapping[int, Mapping[str, Score]] = {}  # by round and id
        self._moves = count()
        self._payoff: list[list[float]] = []  # after the last move

    @property
    def folder(self) -> Path:
        return self._store.folder

    def once(self, key: str, make: Callable[[], T]) -> T:
        if key not in self._inputs:
            value = make()
            self.add_facts({f"input/{key}": value})
            self._inputs[key] = json.loads(json.dumps(value))  # as a resumed run would read it
        stored: T = self._inputs[key]
        return stored

    def __contains__(self, key: str) -> bool:
        return key in self._inputs

    def has(self, slot: Slot) -> bool:
        return slot in self._programs

    def has_reply(self, slot: str) -> bool:
        return any(key[0] == slot for key in self.replies)

    def has_search(self, round: int, role: Role) -> bool:
        return any(id.startswith(f"{role}-") for id in self._scores.get(round, ()))

    def program(self, slot: Slot) -> Program | None:
        score = self.score(slot.id, slot.round)
        return replace(self._programs[slot], score=score) if score and self.has(slot) else None

    def score(self, id: str, round: int) -> Score | None:
        score = self._scores.get(round, {}).get(id)
        return as_measured(score) if score else None

    def cell(self, key: str) -> float | None:
        return self._cells.get(key)

    def add_measured(self, program: Program, round: int) -> Program:
        self.add_programs([program], round)
        return program

    def add_programs(self, programs: Sequence[Program], round: int) -> None:
        self._store.add_programs(programs, round)

    def add_call(self, request: Request, reply: Reply) -> None:
        self._store.add_call(request, reply)

    def add_generation(self, round: int, role: Role, generation: int, notes: Row) -> None:
        self._store.add_generation(round, role, generation, notes)

    def add_cells(self, cells: Sequence[PlayedCell]) -> None:
        summed = {cell.key: _summed(cell) for cell in cells}
        self._store.add_cells(summed)
        self._cells |= {key: cell["payoff"] for key, cell in summed.items()}

    def add_position(self, position: Position) -> None:
        self._store.add_equilibrium(next(self._moves), stored_game(position.as_result(), self._payoff))
        self._payoff = position.payoff

    def add_pictures(self, id: str, pictures: Iterable[NDArray[np.uint8]]) -> None:
        self._store.add_pictures(id, pictures)

    def add_facts(self, facts: Mapping[str, Any]) -> None:
        self._store.set(**facts)


class ResumedJournal(StoreJournal):
    """A journal that begins with all that its run has stored, so that none of it is done or paid for again."""

    def __init__(self, store: Store, state: snapshot.Snapshot) -> None:
        super().__init__(store)
        self.replies = snapshot.read_replies(store.folder)
        self.seconds = state.facts["seconds"]
        self.unanswered = state.facts.get("unanswered")
        self._inputs = state.under("input")
        self._cells = {key: cell["payoff"] for key, cell in snapshot.read_cells(store.folder).items()}
        self._programs = {program.slot: program for program in state.programs}
        self._scores = state.scores


def _summed(cell: PlayedCell) -> Cell:
    return Cell(
        policy=cell.row,
        environment=cell.column,
        payoff=fmean(outcome.payoff for outcome in cell.outcomes),
        steps=sum(outcome.steps for outcome in cell.outcomes),
        losses=Counter(outcome.reason for outcome in cell.outcomes if outcome.reason),
    )


def as_measured(score: Score) -> Score:
    """A stored score without what came to it later: a rejection at the archive, and its diversity."""
    score = score.searched_with or score
    if not score.features:
        return score
    standing = {name: value for name, value in score.standing.items() if name != "diversity"}
    return replace(score, objectives={**score.objectives, "diversity": 0.0}, standing=standing)
