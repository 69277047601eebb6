"""Which model answers: the sources behind [model], and the draw among them."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.random import Generator

from coevo.config.files import suggestion
from coevo.config.plugins import label
from coevo.config.settings import Member, Model
from coevo.errors import BadInput
from coevo.models.credentials import credentials_for
from coevo.records import Reply, Request

_CHARACTERS_PER_TOKEN = 3  # code is denser in tokens than prose


class Source(Protocol):
    """Whatever answers prompts: a server, a local model or a person.

    It may also have an attribute `window`: the tokens of a prompt that the model has turned out to read.
    """

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        """Answer a prompt. A source that waits gives up once `stop` is set."""


@dataclass(frozen=True)
class Seat:
    """One model of the ensemble, ready to be asked.

    Attributes:
        model: Its settings, with what it takes over from [model].
        member: Its weight, and the operators that it serves.
        source: What answers its prompts.
    """

    model: Model
    member: Member
    source: Source

    @property
    def room(self) -> int:
        """The characters of a prompt that leave enough of the context window for the reply."""
        window = self.model.window
        if observed := getattr(self.source, "window", None):
            window = min(window, observed)
        for_reply = min(self.model.cap or window // 4, window // 2)
        return _CHARACTERS_PER_TOKEN * (window - for_reply)

    def temperature(self, progress: float) -> float | None:
        """The temperature when the run has got this far, from 0 to 1. None leaves it to the server."""
        first = self.model.temperature
        last = self.model.final_temperature
        if first is None or last is None:
            return first
        return round(first + (last - first) * progress, 3)


def check(model: Model, operators: Collection[str]) -> None:
    """Check that the ensemble fits the run's operators.

    Args:
        model: The settings in [model].
        operators: The names of the run's operators.

    Raises:
        BadInput: A member names an unknown operator, or an operator has no model.
    """
    known = {label(name) for name in operators}
    members = [member for _, member in model.members()]
    named = {label(name) for member in members for name in member.operators}
    if unknown := named - known:
        first = min(unknown)
        raise BadInput(f"model.ensemble: {first!r} is not an operator of this run{suggestion(first, known)}")
    unserved = known - named
    if members and unserved and all(member.operators for member in members):
        raise BadInput(
            f"model.ensemble: no model serves {', '.join(sorted(unserved))}; set model.name, or add a member "
            "without `operators`"
        )


def draw(seats: list[Seat], operator: str, rng: Generator) -> Seat:
    """Draw a seat by weight: among those that name the operator, else those that name none, else all."""
    eligible = [seat for seat in seats if label(operator) in map(label, seat.member.operators)]
    if not eligible:
        eligible = [seat for seat in seats if not seat.member.operators]
    if not eligible:
        eligible = seats
    weights = np.array([seat.member.weight for seat in eligible], float)
    return eligible[rng.choice(len(eligible), p=weights / weights.sum())]


@contextmanager
def connect(model: Model, folder: Path, say: Callable[[str], None]) -> Iterator[list[Seat]]:
    """Open a seat for each model, and none for offline search. Local models run until the block ends.

    Args:
        model: The settings in [model].
        folder: The run's folder, where the model `manual` puts its prompts.
        say: Shows a message to the user.

    Raises:
        BadInput: A model cannot be called with these settings.
    """
    with ExitStack() as stack:
        seats = []
        for settings, member in model.members():
            seats.append(Seat(settings, member, _open_source(settings, folder, say, stack)))
        yield seats


def _open_source(model: Model, folder: Path, say: Callable[[str], None], stack: ExitStack) -> Source:
    """Each kind is imported here, because `openai` is slow to load and an offline run does not need it."""
    if model.name == "manual":
        from coevo.models.manual import Manual

        return Manual(folder / "prompts", say)
    if model.name.partition(":")[0] == "local":
        from coevo.models.local import serve

        return stack.enter_context(serve(model, say))
    from coevo.models.server import Server

    return Server(model, credentials_for(model, say), say)
