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

_CHARACTERS_A_TOKEN = 3  # code is denser in tokens than prose


class Source(Protocol):
    """It may also have a `window`: the tokens of a prompt that the model has turned out to read."""

    def complete(self, request: Request, stop: threading.Event) -> Reply:
        """Answer a prompt. A source that waits gives up once `stop` is set."""


@dataclass(frozen=True)
class Seat:
    model: Model
    member: Member
    source: Source

    @property
    def room(self) -> int:
        """The characters of a prompt that leave enough of the context window for the reply."""
        window = min(self.model.window, getattr(self.source, "window", None) or self.model.window)
        return _CHARACTERS_A_TOKEN * (window - min(self.model.cap or window // 4, window // 2))

    def temperature(self, progress: float) -> float | None:
        first, last = self.model.temperature, self.model.final_temperature
        return first if first is None or last is None else round(first + (last - first) * progress, 3)


def check(model: Model, operators: Collection[str]) -> None:
    """Every operator needs a model, and every member an operator."""
    known, members = {label(name) for name in operators}, [member for _, member in model.members()]
    named = {label(name) for member in members for name in member.operators}
    if strays := named - known:
        raise BadInput(
            f"model.ensemble: {min(strays)!r} is not an operator of this run{suggestion(min(strays), known)}"
        )
    if members and all(member.operators for member in members) and known - named:
        raise BadInput(
            f"model.ensemble: no model serves {', '.join(sorted(known - named))}; set model.name, or add a member "
            "without `operators`"
        )


def draw(seats: list[Seat], operator: str, rng: Generator) -> Seat:
    """By weight, among the members that name the operator, or else among those that name none."""
    own = [seat for seat in seats if label(operator) in map(label, seat.member.operators)]
    own = own or [seat for seat in seats if not seat.member.operators] or seats
    weights = np.array([seat.member.weight for seat in own], float)
    return own[rng.choice(len(own), p=weights / weights.sum())]


@contextmanager
def connect(model: Model, folder: Path, say: Callable[[str], None]) -> Iterator[list[Seat]]:
    """A seat for each model; none for offline search."""
    with ExitStack() as stack:
        yield [Seat(own, member, _source(own, folder, say, stack)) for own, member in model.members()]


def _source(model: Model, folder: Path, say: Callable[[str], None], stack: ExitStack) -> Source:
    if model.name == "manual":
        from coevo.models.manual import Manual

        return Manual(folder / "prompts", say)
    if model.name.partition(":")[0] == "local":
        from coevo.models.local import serve

        return stack.enter_context(serve(model, say))
    from coevo.models.server import Server

    return Server(model, credentials_for(model, say), say)
