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
_QUIETLY = 0.5  # seconds of waiting for the last replies before saying so
_TO_STORE = 10  # seconds of waiting for them beyond their timeout
_NEARLY_ALL = 0.9  # of a cap on a reply's tokens
_ADVICE_PARTS = 3  # advice may take one of this many parts of a prompt's room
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

    Attributes:
        offline: Whether there is no model.
        purse: The budget.
        concurrency: The most jobs that run at once.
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
        self._job = threading.local()  # `turn` is that of the thread's present job, at the purse
        # By slot and purpose, the calls that were paid for in vain. Their keys count down from -1.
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
        """How many calls the budget allows each of some slots.

        Args:
            slots: Their names, in order.
            need: The calls that a slot cannot do without.
        """
        return self.purse.allow(slots, self.offline, need)

    def asker(self, slot: str, allowed: float, operator: str, progress: float, advice: Sequence[str] = ()) -> "Asker":
        """A slot's line to the model, which in an ensemble is drawn for it.

        Args:
            slot: Its name.
            allowed: The most calls that it may make, from `allow`.
            operator: The name of what asks. A member of an ensemble may serve only some operators.
            progress: How far the run has got, from 0 to 1. The temperature may follow it.
            advice: Sections for its first prompt.
        """
        seat: Seat | None
        if len(self._seats) > 1:
            seat = draw(self._seats, operator, stream(self._settings.seed, slot, "model"))
        else:
            seat = self._seats[0] if self._seats else None
        return Asker(self, seat, slot, allowed, progress, advice)

    def start(self, job: Callable[[], T]) -> "Future[T]":
        """Run `job`, which asks the model, in a thread and in its turn.

        The threads are daemons, since an executor's could not be left behind at a second Ctrl-C.
        """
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
            thread = threading.Thread(target=self._serve, daemon=True)
            self._threads.append(thread)
            thread.start()
        return future

    def close(self) -> None:
        """Start no more calls, and wait for those in flight to be stored, since they are paid for."""
        self._stop.set()
        for _ in self._threads:
            self._jobs.put(None)
        deadline = time.monotonic() + self._settings.model.timeout + _TO_STORE
        self._wait(time.monotonic() + _QUIETLY)
        if count := self.purse.in_flight:
            calls = "call" if count == 1 else "calls"
            self._say(f"Waiting for the replies to {count} {calls} in flight. Ctrl-C leaves at once.")
            self._wait(deadline)

    def make(self, seat: Seat, key: CallKey, prompt: str, progress: float) -> Reply:
        """The stored reply to a call, or else the model's, after any retries.

        Args:
            seat: The model.
            key: What the reply is stored under.
            prompt: The whole prompt.
            progress: How far the run has got, from 0 to 1.

        Raises:
            OutOfBudget: The budget does not cover it.
            RunFailed: This call or an earlier one has failed for good. All callers get the first such failure.
        """
        if stored := self._journal.replies.get(key):
            return stored
        seed = int(stream(self._settings.seed, name_of(key)).integers(2**31))
        request = Request(prompt, key, seed, seat.temperature(progress))
        attempt = partial(self._attempt, seat, request)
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
            if self._stop.is_set():  # reserving may have waited
                raise self._failure
            reply = seat.source.complete(replace(request, max_tokens=reservation.cap), self._stop)
            if reservation.short and _has_filled(reply, reservation):  # with a higher budget it is asked again
                raise Wasted(self.purse.spend_out(reservation.short), reply)
            self._answered += 1
            return self._keep(seat, request, reply, reservation)
        except Wasted as wasted:
            self._keep_lost(seat, request, wasted.usage, reservation)
            raise wasted.trouble from None
        finally:
            self.purse.release(reservation)

    def _keep(self, seat: Seat, request: Request, reply: Reply, reservation: Reservation) -> Reply:
        usd = reply.usd or seat.model.cost(reply.prompt_tokens, reply.completion_tokens)
        reply = replace(reply, text=reply.text[: MAX_REPLY + 1], usd=usd)  # one more, so that it shows as too long
        self._journal.add_call(request, reply)
        self.purse.pay(request.key, reply, reservation)
        return reply

    def _keep_lost(self, seat: Seat, request: Request, usage: Reply | None, reservation: Reservation) -> None:
        """Book a call that gave no usable reply. Where the server has said nothing, at the most that it could cost."""
        slot, purpose, _ = request.key
        self._lost[slot, purpose] += 1
        lost = replace(request, key=(slot, purpose, -self._lost[slot, purpose]))
        if usage is None:
            prompt_tokens = reservation.prompt_tokens or estimate_tokens(request.prompt)
            usage = Reply("", seat.model.name, prompt_tokens, reservation.cap or 0, estimated=True)
        self._keep(seat, lost, usage, reservation)

    def _wait(self, deadline: float) -> None:
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()


def _has_filled(reply: Reply, reservation: Reservation) -> bool:
    """Whether it was cut off by the reservation's cap, and not by a lower one of the server's."""
    return reply.cut_off and (reply.estimated or reply.completion_tokens >= _NEARLY_ALL * (reservation.cap or 0))


class Asker:
    """One slot's line to its model: the `Ask` that operators get. `Calls.asker` makes it, and explains its arguments.

    Advice goes into the first prompt here, so that it also reaches the user's operators and templates.
    """

    def __init__(
        self, calls: Calls, seat: Seat | None, slot: str, allowed: float, progress: float, advice: Sequence[str]
    ) -> None:
        self._advice = _within(advice, seat.room // _ADVICE_PARTS if seat else 0)
        self._calls = calls
        self._seat = seat
        self._slot = slot
        self._allowed = allowed
        self._progress = progress
        self._asked = Counter[str]()  # by purpose

    @property
    def room(self) -> int:
        """About how many characters of a prompt fit, beside the advice."""
        whole = self._seat.room if self._seat else 0
        return whole - len(self._advice)

    def __call__(self, prompt: str, purpose: str = "propose") -> str:
        """The model's reply. Raises Invalid if it is empty or cut off."""
        return _text(self.reply(prompt, purpose))

    def reply(self, prompt: str, purpose: str) -> Reply:
        """As calling it, but the reply comes as it is, even if it is empty or cut off."""
        if self._seat is None:
            raise BadInput("an operator asked the model, but this run is offline; pass --model")
        if self._asked.total() >= self._allowed:
            raise self._calls.purse.refuse("calls")
        if self._advice and not self._asked.total():
            prompt = _with_advice(prompt, self._advice)
        key = (self._slot, purpose, self._asked[purpose])
        reply = self._calls.make(self._seat, key, prompt, self._progress)
        self._asked[purpose] += 1
        return reply


def _with_advice(prompt: str, advice: str) -> str:
    """The advice goes before the prompt's last section, or at the end of a prompt that has no such heading."""
    before, heading, after = prompt.rpartition(_LAST_SECTION)
    if not heading:
        return f"{prompt}\n\n{advice}"
    return f"{before}\n{advice}{heading.lstrip()}{after}"


def _within(sections: Sequence[str], room: int) -> str:
    """The sections as one text of about `room` characters at most.

    The longest are cut to an equal share of what the others leave, so that one method cannot crowd out another.
    """
    share = room
    for done, length in enumerate(sorted(map(len, sections))):
        share = room // (len(sections) - done)
        if length > share:
            break
        room -= length
    return "".join(f"{text}\n\n" if len(text) <= share else f"{text[:share]}\n[...]\n\n" for text in sections)


def _text(reply: Reply) -> str:
    was_still_thinking = reply.cut_off and "<think>" in reply.text and "</think>" not in reply.text
    if not reply.text.strip() or was_still_thinking:
        advice = ": the output limit was used up before any answer; raise model.max_tokens" if reply.cut_off else ""
        raise Unrepairable(f"the reply was empty{advice}", UNREADABLE)
    if len(reply.text) > MAX_REPLY:
        raise Unrepairable(f"the reply has more than {MAX_REPLY:,} characters", UNREADABLE)
    if reply.cut_off:
        raise Invalid("the reply was cut off at the output limit (model.max_tokens); answer more briefly", UNREADABLE)
    return reply.text
