"""Model calls: keyed by slot, held to the budget, and stored the moment they are answered."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from coevo.config.settings import Settings
from coevo.errors import BadInput, Invalid, RunFailed, Unrepairable
from coevo.models.budget import Purse, Reservation
from coevo.models.ensemble import Seat, draw
from coevo.models.retrying import Wasted, persist
from coevo.records import UNREADABLE, CallKey, Reply, Request, estimate_tokens, is_lost, name_of, stream

MAX_REPLY = 1_000_000  # characters
_QUIETLY, _TO_STORE = 0.5, 10  # seconds: of waiting for replies before saying so, and beyond their timeout
_LAST_SECTION = "\n# Your turn\n"
T = TypeVar("T")


class CallJournal(Protocol):
    """The part of a run's journal that replies pass through."""

    @property
    def replies(self) -> Mapping[CallKey, Reply]:
        """Those that were paid for before the run was resumed."""

    def add_call(self, request: Request, reply: Reply) -> None:
        """Store a call. Any thread may do so."""

    def add_facts(self, facts: Mapping[str, object]) -> None:
        """Store results by name."""


class Calls:
    """A run's calls to its models.

    Args:
        seats: The models. An offline run has none.
        journal: Where a reply is looked for first, and is stored.
        settings: The experiment's.
        purse: The budget.
        say: Tells the user.
    """

    def __init__(
        self,
        seats: list[Seat],
        journal: CallJournal,
        settings: Settings,
        purse: Purse,
        say: Callable[[str], None],
    ) -> None:
        self.offline = not seats
        self.purse = purse
        self.concurrency = settings.model.concurrency
        self._seats = seats
        self._journal = journal
        self._settings = settings
        self._say = say
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._job = threading.local()  # its turn at the purse
        self._lost = Counter(key[:2] for key in journal.replies if is_lost(key))
        self._answered = 0
        self._stop = threading.Event()
        self._failure: Exception = RunFailed("the run has stopped")
        purse.on_change = lambda cost: journal.add_facts({"unanswered": cost})

    @property
    def room(self) -> int:
        """The characters of a prompt that fit every model."""
        return min((seat.room for seat in self._seats), default=0)

    def allow(self, slots: Sequence[str], need: int = 1) -> list[float]:
        return self.purse.allow(slots, self.offline, need)

    def asker(self, slot: str, allowed: float, operator: str, progress: float, advice: Sequence[str] = ()) -> "Asker":
        """`progress` is how far the run has got, from 0 to 1."""
        seats = self._seats
        seat = (
            draw(seats, operator, stream(self._settings.seed, slot, "model")) if seats[1:] else next(iter(seats), None)
        )
        return Asker(self, seat, slot, allowed, progress, advice)

    def start(self, job: Callable[[], T]) -> "Future[T]":
        """Run a job that asks the model, in turn. An executor's threads could not be left behind at a second Ctrl-C."""
        future: Future[T] = Future()
        turn = self.purse.join()

        def work() -> None:
            self._job.turn = turn
            try:
                future.set_result(job())
            except BaseException as error:  # noqa: BLE001 (raised again where the result is taken)
                future.set_exception(error)
            finally:
                self.purse.leave(turn)

        self._jobs.put(work)
        if len(self._threads) < self.concurrency:
            self._threads.append(threading.Thread(target=self._serve, daemon=True))
            self._threads[-1].start()
        return future

    def close(self) -> None:
        """Start no more calls, and wait for those in flight to be stored, since they are paid for."""
        self._stop.set()
        for _ in self._threads:
            self._jobs.put(None)
        deadline = time.monotonic() + self._settings.model.timeout + _TO_STORE
        self._wait(time.monotonic() + _QUIETLY)
        if count := self.purse.in_flight:
            self._say(f"Waiting for the replies to {count} call{'s' * (count != 1)} in flight. Ctrl-C leaves at once.")
            self._wait(deadline)

    def make(self, seat: Seat, key: CallKey, prompt: str, progress: float) -> Reply:
        if stored := self._journal.replies.get(key):
            return stored
        seed = int(stream(self._settings.seed, name_of(key)).integers(2**31))
        attempt = partial(self._attempt, seat, Request(prompt, key, seed, seat.temperature(progress)))
        try:
            return persist(attempt, seat.model.retries, self._stop, lambda: self._answered)
        except RunFailed as failure:
            if not self._stop.is_set():
                self._failure = failure
                self._stop.set()
            raise self._failure from None

    def _attempt(self, seat: Seat, request: Request) -> Reply:
        if self._stop.is_set():
            raise self._failure
        reservation = self.purse.reserve(getattr(self._job, "turn", -1), request.prompt, seat.model)
        try:
            if self._stop.is_set():  # meanwhile
                raise self._failure
            reply = seat.source.complete(replace(request, max_tokens=reservation.cap), self._stop)
            if reservation.short and _has_filled(reply, reservation):  # with a higher budget it is asked again
                raise Wasted(self.purse.spend_out(reservation.short), reply)
            self._answered += 1
            return self._keep(seat, request, reply, reservation)
        except Wasted as wasted:
            slot, purpose, _ = request.key
            self._lost[slot, purpose] += 1
            lost = replace(request, key=(slot, purpose, -self._lost[slot, purpose]))
            self._keep(seat, lost, _billed(wasted.usage, seat, request, reservation), reservation)
            raise wasted.trouble from None
        finally:
            self.purse.release(reservation)

    def _keep(self, seat: Seat, request: Request, reply: Reply, reservation: Reservation) -> Reply:
        usd = reply.usd or seat.model.cost(reply.prompt_tokens, reply.completion_tokens)
        reply = replace(reply, text=reply.text[: MAX_REPLY + 1], usd=usd)
        self._journal.add_call(request, reply)
        self.purse.pay(request.key, reply, reservation)
        return reply

    def _wait(self, deadline: float) -> None:
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()


def _has_filled(reply: Reply, reservation: Reservation) -> bool:
    """Whether it was cut off by the reservation's cap, and not by a lower one of the server's."""
    return reply.cut_off and (reply.estimated or reply.completion_tokens >= 0.9 * (reservation.cap or 0))


def _billed(usage: Reply | None, seat: Seat, request: Request, reservation: Reservation) -> Reply:
    """Where the server has said nothing, the most that a call could have cost."""
    prompt_tokens = reservation.prompt_tokens or estimate_tokens(request.prompt)
    return usage or Reply("", seat.model.name, prompt_tokens, reservation.cap or 0, estimated=True)


class Asker:
    """One slot's line to its model. `room` is about how many characters of a prompt fit.

    `advice` goes into the first prompt here, so that it also reaches the user's own operators and templates.
    """

    def __init__(
        self, calls: Calls, seat: Seat | None, slot: str, allowed: float, progress: float, advice: Sequence[str]
    ) -> None:
        self._advice = _within(advice, seat.room // 3 if seat else 0)
        self._calls, self._seat, self._slot, self._allowed, self._progress = calls, seat, slot, allowed, progress
        self._asked = Counter[str]()

    @property
    def room(self) -> int:
        return (self._seat.room if self._seat else 0) - len(self._advice)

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
        reply = self._calls.make(self._seat, (self._slot, purpose, self._asked[purpose]), prompt, self._progress)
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
