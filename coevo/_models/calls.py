"""Model calls: keyed by slot, held to the budget, and stored the moment they are answered."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import TypeVar

from coevo._errors import BadInput, Invalid, RunFailed, Unrepairable
from coevo._models.budget import Purse
from coevo._models.ensemble import Seat, draw
from coevo._records import UNREADABLE, CallKey, Reply, Request, estimate_tokens, name_of, stream
from coevo._settings import Settings
from coevo._store.writing import Store

MAX_REPLY = 1_000_000  # characters
_LAST_SECTION = "\n# Your turn\n"
T = TypeVar("T")


class Calls:
    """`stored` are the replies that a resumed run has already paid for."""

    def __init__(
        self, seats: list[Seat], store: Store, settings: Settings, purse: Purse, stored: Mapping[CallKey, Reply]
    ) -> None:
        self.offline, self.purse, self.concurrency = not seats, purse, settings.model.concurrency
        self._seats, self._store, self._settings, self._stored = seats, store, settings, stored
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._stop = threading.Event()
        self._failure: Exception = RunFailed("the run has stopped")

    @property
    def room(self) -> int:
        """The characters of a prompt that fit every model."""
        return min((seat.room for seat in self._seats), default=0)

    def allow(self, slots: Sequence[str], need: int = 1) -> list[float]:
        longest = [(seat.model.max_tokens or 0, seat.model) for seat in self._seats]
        ceiling = {
            "tokens": max((tokens for tokens, _ in longest), default=0),
            "usd": max((model.cost(0, tokens) for tokens, model in longest), default=0),
        }
        return self.purse.allow(slots, self.offline, ceiling, need)

    def asker(self, slot: str, allowed: float, operator: str, progress: float, advice: Sequence[str] = ()) -> "Ask":
        """`progress` is how far the run has got, from 0 to 1."""
        seats = self._seats
        seat = (
            draw(seats, operator, stream(self._settings.seed, slot, "model")) if seats[1:] else next(iter(seats), None)
        )
        return Ask(self, seat, slot, allowed, progress, advice)

    def start(self, job: Callable[[], T]) -> "Future[T]":
        """Run a job that asks the model, in turn. An executor's threads would make Ctrl-C wait for replies."""
        future: Future[T] = Future()

        def work() -> None:
            try:
                future.set_result(job())
            except BaseException as error:  # noqa: BLE001 (raised again where the result is taken)
                future.set_exception(error)

        self._jobs.put(work)
        if len(self._threads) < self.concurrency:
            self._threads.append(threading.Thread(target=self._serve, daemon=True))
            self._threads[-1].start()
        return future

    def close(self, wait: bool = False) -> None:
        """Start no more calls. With `wait`, those in flight get time to be stored, since they are paid for."""
        self._stop.set()
        deadline = time.monotonic() + self._settings.model.timeout * wait
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def make(self, seat: Seat, slot: str, purpose: str, n: int, prompt: str, progress: float) -> Reply:
        if stored := self._stored.get((slot, purpose, n)):
            return stored
        if self._stop.is_set():
            raise self._failure
        self.purse.check({"tokens": (tokens := estimate_tokens(prompt)), "usd": seat.model.cost(tokens, 0)})
        seed = int(stream(self._settings.seed, name_of((slot, purpose, n))).integers(2**31))
        request = Request(prompt, (slot, purpose, n), seed, seat.temperature(progress))
        try:
            reply = seat.source.complete(request, self._stop)
            usd = reply.usd or seat.model.cost(reply.prompt_tokens, reply.completion_tokens)
            self._store.add_call(request, reply := replace(reply, text=reply.text[: MAX_REPLY + 1], usd=usd))
        except RunFailed as failure:
            if not self._stop.is_set():
                self._failure = failure
                self._stop.set()
            raise self._failure from None
        self.purse.pay(slot, reply)
        return reply

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()


class Ask:
    """One slot's line to its model. `room` is about how many characters of a prompt fit.

    `advice` goes into the first prompt here, so that it also reaches the user's own operators and templates.
    """

    def __init__(
        self, calls: Calls, seat: Seat | None, slot: str, allowed: float, progress: float, advice: Sequence[str]
    ) -> None:
        room = seat.room if seat else 0
        self._advice = _within(advice, room // 3)
        self.room = room - len(self._advice)
        self._calls, self._seat, self._slot, self._allowed, self._progress = calls, seat, slot, allowed, progress
        self._asked = Counter[str]()

    def __call__(self, prompt: str, purpose: str = "propose") -> str:
        """The model's reply. Raises Invalid if it is empty or cut off."""
        return _text(self.reply(prompt, purpose))

    def reply(self, prompt: str, purpose: str) -> Reply:
        if self._seat is None:
            raise BadInput("an operator asked the model, but this run is offline; pass --model")
        if self._asked.total() >= self._allowed:
            raise self._calls.purse.refuse("calls")
        if self._advice and not self._asked.total():
            before, heading, after = prompt.rpartition(_LAST_SECTION)
            prompt = f"{before}\n{self._advice}{heading.lstrip()}{after}" if heading else f"{prompt}\n\n{self._advice}"
        reply = self._calls.make(self._seat, self._slot, purpose, self._asked[purpose], prompt, self._progress)
        self._asked[purpose] += 1
        return reply


def _within(sections: Sequence[str], room: int) -> str:
    """The longest are cut, so that one method cannot crowd out another."""
    longest = room
    for at, length in enumerate(lengths := sorted(map(len, sections))):
        if length > (longest := (room - sum(lengths[:at])) // (len(lengths) - at)):
            break
    return "".join(f"{text}\n\n" if len(text) <= longest else f"{text[:longest]}\n[...]\n\n" for text in sections)


def _text(reply: Reply) -> str:
    if not reply.text.strip() or (reply.cut_off and "<think>" in reply.text and "</think>" not in reply.text):
        advice = ": the output limit was used up before any answer; raise model.max_tokens" if reply.cut_off else ""
        raise Unrepairable(f"the reply was empty{advice}", UNREADABLE)
    if len(reply.text) > MAX_REPLY:
        raise Unrepairable(f"the reply has more than {MAX_REPLY:,} characters", UNREADABLE)
    if reply.cut_off:
        raise Invalid("the reply was cut off at the output limit (model.max_tokens); answer more briefly", UNREADABLE)
    return reply.text
