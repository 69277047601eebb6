"""A level of this domain, and the rejection for an environment that fails."""

from dataclasses import dataclass, field
from typing import Any

from coevo.errors import Cause, Invalid
from coevo.records import CRASHED


@dataclass(frozen=True)
class Level:
    """An environment with its arguments and a seed to reset it with. Levels that play alike are equal."""

    source: str  # empty if `name` is an id of gymnasium's
    name: str  # of the class, or the id
    arguments: str  # for the constructor, as JSON
    behaviour: str = ""  # a hash of what fixed actions bring about, so that seeds which play alike count as one level
    file: str = "environment.py"  # the name that its source goes by
    trusted: bool = field(default=False, compare=False)  # no model had a hand in it
    apart: bool = field(default=False, compare=False)  # its instances might share state, so each gets a process
    seed: int = field(default=0, compare=False)
    limit: int = field(default=0, compare=False)  # of steps
    observations: Any = field(default=None, compare=False)  # the space's description


class Broken(Invalid):
    """The environment, and not the policy, has failed. The reason names the seed if that is known."""

    def __init__(self, reason: str, seed: int | None = None, cause: Cause = Cause.OTHER) -> None:
        super().__init__(reason if seed is None else f"seed {seed}: {reason}", CRASHED, cause)


class AboveRange(Broken):
    """The environment has given a score above the declared range. That is no loss of the policy's."""
