"""What a search is asked to do, and the gates that come before any measurement."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from coevo._errors import Invalid, Unrepairable
from coevo._records import UNREADABLE, Directions, Program, Role, Score
from coevo._variation.brief import Brief
from coevo._variation.completion import complete
from coevo._variation.markers import marker, restore, split
from coevo._variation.syntax import check_imports, check_length

Probe = Literal["profile", "rollouts", "behaviour"]


@dataclass(frozen=True)
class Task:
    round: int
    role: Role
    brief: Brief
    objectives: Directions
    situation: str  # for prompts: what the objectives mean, and how things stand
    measure: Callable[[str, bool], "Future[Score]"]  # source, and whether it is new and must pass the gates
    probe: Callable[[Probe, str], "Future[Any]"]  # a closer look at a valid program's source
    apply: Callable[[str, str, Sequence[Any]], "Future[Any]"]  # runs a function of other untrusted code on each input
    # For an objective that depends on the population: after each generation, it updates the scores of the population
    # and the children in place.
    relate: Callable[[Sequence[Program]], None] | None = None


class Gate:
    """The checks that run nothing: markers, syntax, imports, and whether the program has been proposed before."""

    def __init__(self, brief: Brief, known: Iterable[Program], by_model: bool) -> None:
        self._brief, self._marked, self._by_model = brief, bool(split(brief.seed).blocks), by_model
        self._seen = {brief.shape(program.source).fingerprint: program.id for program in known}

    def mend(self, proposal: str, parent: str) -> str:
        """The proposal within the fixed text. `parent` helps to find it if the markers are gone."""
        check_length(proposal)
        brief, parent = self._brief, parent or self._brief.seed
        if self._marked:
            child = restore(parent, proposal)
        else:  # a proposal cannot fence off a part of itself
            child = "\n".join(line for line in proposal.split("\n") if not marker(line))
        return complete(child, proposal, parent, brief.interface) if brief.python and self._by_model else child

    def note(self, id: str, source: str) -> None:
        """A program that is known to have passed."""
        self._seen.setdefault(self._brief.shape(source).fingerprint, id)

    def check(self, id: str, source: str, proposal: str) -> None:
        """Call it in slot order, so that the earlier of two equal programs is the original."""
        fingerprint = self._brief.shape(source).fingerprint
        if self._brief.imports is not None:
            check_imports(source, self._brief.imports)
        if (first := self._seen.setdefault(fingerprint, id)) == id:
            return
        if source != proposal and self._differs(proposal, source):
            raise Invalid(
                f"duplicate of {first}, since changes outside the EVOLVE-BLOCK markers are dropped", UNREADABLE
            )
        raise Unrepairable(f"duplicate of {first}", UNREADABLE)

    def _differs(self, proposal: str, source: str) -> bool:
        """Whether the proposal is more than a part of the source, apart from comments."""
        with contextlib.suppress(Invalid):
            if self._brief.shape(proposal).fingerprint == self._brief.shape(source).fingerprint:
                return False
        return " ".join(proposal.split()) not in " ".join(source.split())
