"""What a search is asked to do."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from coevo.config.settings import Search
from coevo.protocols import Probe
from coevo.records import Brief, Directions, Program, Role, Score


@dataclass(frozen=True)
class Task:
    """A search's problem: a [task] experiment, or one side's move in a game.

    Attributes:
        round: Of the game. A [task] has only round 1.
        role: Of the programs that it makes.
        brief: The rules and the seed.
        objectives: Their directions by name.
        situation: For prompts: what the objectives mean, and how things stand.
        settings: How to search.
        start: The programs to begin from, which are measured afresh.
        measure: Takes an id, a source, and whether the program is new and so must pass the gates.
        probe: A closer look at a valid program.
        call: Runs a function of other untrusted code on each input.
        workers: Gives how many programs can be measured at once.
        relative: Whether it has the objective `diversity`, which depends on the other programs.
        known: Further programs, of which a copy is a duplicate.
        label: What the progress bar says ahead of the generation.
    """

    round: int
    role: Role
    brief: Brief
    objectives: Directions
    situation: str
    settings: Search
    start: Sequence[Program]
    measure: Callable[[str, str, bool], Future[Score]]
    probe: Callable[[Probe, Program], Future[Any]]
    call: Callable[[str, str, Sequence[Any]], Future[Any]]
    workers: Callable[[], int]
    relative: bool
    known: Sequence[Program] = ()
    label: str = ""
