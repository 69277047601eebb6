"""The journal as the engine uses it. `coevo.runs` has the implementations.

A run is a function of its seed and of what passes through its journal. So every run starts from the top: a new one
finds the journal empty, a resumed one finds its stored work there, and a replay finds the recorded replies.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from coevo.models.calls import CallJournal
from coevo.protocols import Journal
from coevo.records import PlayedCell, Position, Program, Role, Row, Score, Slot


class RunJournal(Journal, CallJournal, Protocol):
    """`once` for plain data, and the same for what has a table of its own: replies, programs and payoff cells."""

    @property
    def folder(self) -> Path:
        """The run's."""

    @property
    def closed(self) -> bool:
        """Whether the run must end where the journal does, whatever budget is left."""

    def has(self, slot: Slot) -> bool:
        """Whether that slot has been filled before, so that it needs no budget."""

    def has_reply(self, slot: str) -> bool:
        """Whether a closed journal can answer that slot's calls."""

    def has_search(self, round: int, role: Role) -> bool:
        """Whether that search has scored its starting programs before, though the budget may have ended just then."""

    def program(self, slot: Slot) -> Program | None:
        """The stored program of that slot, with the score that it was born with. None if it is to be made."""

    def score(self, id: str, round: int) -> Score | None:
        """A program's stored score in that round. None if it is to be measured."""

    def add_measured(self, program: Program, round: int) -> Program:
        """Store a program that has just been measured. Returns it as the run is to go on with it."""

    def add_programs(self, programs: Sequence[Program], round: int) -> None:
        """Store programs whose scores come from no new measurement."""

    def add_generation(self, round: int, role: Role, generation: int, notes: Row) -> None:
        """Store what a search has noted of a generation."""

    def cell(self, key: str) -> float | None:
        """A stored mean payoff. None if it is to be played."""

    def add_cells(self, cells: Sequence[PlayedCell]) -> None:
        """Store cells that have just been played."""

    def add_position(self, position: Position) -> None:
        """Store how a game stands after its next move."""

    def add_pictures(self, id: str, pictures: Iterable[NDArray[np.uint8]]) -> None:
        """Store RGB pictures of an archived program."""

    def add_facts(self, facts: Mapping[str, object]) -> None:
        """Store results by name, in the place of earlier ones. docs/run-format.md lists them."""
