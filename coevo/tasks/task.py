"""What a search is asked to do."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal

from coevo.records import Brief, Directions, Program, Role, Score

Probe = Literal["profile", "rollouts", "behaviour"]


@dataclass(frozen=True)
class Task:
    round: int
    role: Role
    brief: Brief
    objectives: Directions
    situation: str  # for prompts: what the objectives mean, and how things stand
    measure: Callable[[str, str, bool], "Future[Score]"]  # id, source, and whether it is new and must pass the gates
    probe: Callable[[Probe, Program], "Future[Any]"]  # a closer look at a valid program
    apply: Callable[[str, str, Sequence[Any]], "Future[Any]"]  # runs a function of other untrusted code on each input
    # For an objective that depends on the population: after each generation, it updates the scores of the population
    # and the children in place.
    relate: Callable[[Sequence[Program]], None] | None = None
