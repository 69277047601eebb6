"""What a run has spent, across resumes. A call reserves the most that it could cost before it starts."""

import itertools
import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from coevo.config.settings import Budget, Model
from coevo.errors import OutOfBudget
from coevo.records import CallKey, Reply, is_lost

Cost = dict[str, float]  # by unit
UNITS = ("calls", "tokens", "usd")
USUAL_CAP = 32_768  # tokens of a reply, under a budget of tokens or dollars, where the settings name no limit
_SHORTEST_CAP = 64
_TEMPLATE = 64  # tokens that a server puts around a prompt
_ONE_TOKEN = re.compile(rb"[a-z ][a-z]|  ")
_SLACK = 1e-12  # for the rounding of dollars


def most_tokens(prompt: str) -> int:
    """No tokenizer needs more: a token for each byte, but one for two small letters or two spaces."""
    data = prompt.encode(errors="replace")
    return _TEMPLATE + len(data) - len(_ONE_TOKEN.findall(data))


@dataclass(frozen=True, eq=False)
class Reservation:
    turn: int
    prompt_tokens: int  # at most
    cap: int | None  # on the reply's tokens
    cost: Cost
    short: str | None = None  # the limit that has made the cap lower than usual


class Purse:
    """`unanswered` is the most that the calls could have cost which were in flight when the run was killed."""

    def __init__(
        self, budget: Budget, paid: Mapping[CallKey, Reply], seconds: float, unanswered: Cost | None = None
    ) -> None:
        self.calls = self.tokens = 0
        self.usd = 0.0
        self.refusal: str | None = None  # which limit has kept a slot from going ahead
        self.on_change: Callable[[Cost], None] = lambda _: None  # is told what a kill would leave unanswered
        self._budget = self._whole = budget
        self._began = time.monotonic() - seconds
        self._unanswered = unanswered or {}
        self._reserved: list[Reservation] = []
        self._turns: list[int] = []  # of the jobs that have not ended
        self._next_turn = itertools.count()
        self._longest = 0  # reply, in tokens
        self._preamble: int | None = None  # tokens that the server has added to a prompt; None before its first reply
        self._spent_out: str | None = None  # the limit that has refused a call, after which none may start
        self._tightest = "calls"
        self._by_slot, self._changed = Counter[str](), threading.Condition()
        for key, reply in paid.items():
            self._book(key, reply)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def in_flight(self) -> int:
        return len(self._reserved)

    @property
    def used(self) -> float:
        """The largest share of any limit."""
        spent = {"calls": self.calls, "tokens": self.tokens, "usd": self.usd, "minutes": self.seconds / 60}
        return max([0, *(spent[name] / limit for name, limit in self._budget if limit)])

    @contextmanager
    def holding_back(self, share: float) -> Iterator[None]:
        """Keep that much of each limit from being spent meanwhile."""
        before = self._budget
        limits = {name: type(limit)(limit * (1 - share)) for name, limit in before if limit and share}
        self._budget = before.model_copy(update={name: limit for name, limit in limits.items() if limit})
        try:
            yield
        finally:
            self._budget = before
            self._spent_out = None if share else self._spent_out

    def allow(self, slots: Sequence[str], offline: bool, need: int) -> list[float]:
        """The calls that each slot may make now, while none is in flight; 0 means later or never.

        The calls that remain are shared out ahead and in slot order, so that they do not go to whichever reply is
        quickest. With fewer than `need` calls a slot might have nothing to show for them.
        """
        paid = [self._by_slot[slot] for slot in slots]
        shares, room = [math.inf] * len(slots), {"minutes": 0 if self._late() else math.inf}
        if self._spent_out:
            room[self._spent_out] = 0
        if self._budget.calls is not None and not offline:
            left = int(self._left()["calls"])
            each, spare = divmod(max(0, left + sum(paid)) // need, len(slots))
            shares = [need * (each + (index < spare)) for index in range(len(slots))]
            room["calls"] = left // need
        self._tightest = min(room, key=room.__getitem__)
        allowed, new = [], 0
        for share, own in zip(shares, paid, strict=True):
            new += not own
            allowed.append(max(share, own) if own else share if new <= room[self._tightest] else 0)
        return allowed

    def refuse(self, name: str | None = None) -> OutOfBudget:
        name = name or self._tightest
        self.refusal = self.refusal or f"budget.{name} = {getattr(self._whole, name):.12g} was reached"
        return OutOfBudget(self.refusal)

    def spend_out(self, name: str) -> OutOfBudget:
        """No later call may overtake one that this limit has stopped."""
        self._spent_out = self._spent_out or name
        return self.refuse(name)

    def join(self) -> int:
        """A job's turn. Where the budget is short, earlier turns go first, as if calls were made one at a time."""
        with self._changed:
            self._turns.append(next(self._next_turn))
            return self._turns[-1]

    def leave(self, turn: int) -> None:
        with self._changed:
            self._turns.remove(turn)
            self._changed.notify_all()

    def reserve(self, turn: int, prompt: str, model: Model) -> Reservation:
        """Waits until the call's worst case fits beside those in flight. Raises OutOfBudget if it never will."""
        bound = most_tokens(prompt) if self._is_metered else 0
        with self._changed:
            while not (reservation := self._try(turn, bound + (self._preamble or 0), model)):
                self._changed.wait()
            self._reserved.append(reservation)
            try:
                self._tell()
            except BaseException:
                self._reserved.remove(reservation)
                raise
            return reservation

    def pay(self, key: CallKey, reply: Reply, reservation: Reservation) -> None:
        with self._changed:
            self._book(key, reply)
            added = reply.prompt_tokens - reservation.prompt_tokens if self._is_metered else 0
            self._preamble = (self._preamble or 0) + max(0, added)

    def release(self, reservation: Reservation) -> None:
        with self._changed:
            self._reserved.remove(reservation)
            self._changed.notify_all()
            self._tell()

    def _try(self, turn: int, prompt_tokens: int, model: Model) -> Reservation | None:
        if self._late():
            raise self.refuse("minutes")
        if self._spent_out:
            raise self.refuse(self._spent_out)
        usual = model.cap or (USUAL_CAP if self._is_metered else None)
        worst = _cost(model, prompt_tokens, max(usual or 0, self._longest))  # not every server obeys the cap
        busy = {reservation.turn for reservation in self._reserved}
        ahead = sum(other < turn and other not in busy for other in self._turns)
        alone, left = not (ahead or busy), self._left()
        if self._is_metered and self._preamble is None and not alone:
            return None  # the first reply shows how the server counts
        claims = {"calls": 1, "tokens": 1 + ahead, "usd": 1 + ahead}  # `allow` has shared the calls out
        short = [unit for unit in UNITS if claims[unit] * worst[unit] > left[unit] + _SLACK]
        if not short:
            return Reservation(turn, prompt_tokens, usual, worst)
        if not alone:
            return None
        if "calls" in short:
            raise self.spend_out("calls")
        return self._last(turn, prompt_tokens, model, short)

    def _last(self, turn: int, prompt_tokens: int, model: Model, short: list[str]) -> Reservation:
        """A call that goes alone with all that is left, if a reply as long as the longest so far would fit."""
        left, fixed, each = self._left(), _cost(model, prompt_tokens, 0), _cost(model, 0, 1)
        caps = {unit: (left[unit] - fixed[unit]) / each[unit] if each[unit] else 0 for unit in short}
        unit = min(caps, key=caps.__getitem__)
        if (cap := int(caps[unit])) < max(self._longest, _SHORTEST_CAP):
            raise self.spend_out(unit)
        return Reservation(turn, prompt_tokens, cap, _cost(model, prompt_tokens, cap), unit)

    def _book(self, key: CallKey, reply: Reply) -> None:
        self.calls += 1
        self.tokens += reply.tokens
        self.usd += reply.usd
        self._by_slot[key[0]] += not is_lost(key)
        if not (is_lost(key) and reply.estimated):
            self._longest = max(self._longest, reply.completion_tokens)

    def _open(self) -> Cost:
        """The most that calls without an answer may cost."""
        return {unit: self._unanswered.get(unit, 0) + sum(r.cost[unit] for r in self._reserved) for unit in UNITS}

    def _left(self) -> Cost:
        limits, open_ = {unit: getattr(self._budget, unit) for unit in UNITS}, self._open()
        return {
            unit: math.inf if limit is None else limit - getattr(self, unit) - open_[unit]
            for unit, limit in limits.items()
        }

    def _tell(self) -> None:
        if self._is_metered or self._budget.calls is not None:
            self.on_change(self._open())

    @property
    def _is_metered(self) -> bool:
        return self._budget.tokens is not None or self._budget.usd is not None

    def _late(self) -> bool:
        return self._budget.minutes is not None and self.seconds >= 60 * self._budget.minutes


def _cost(model: Model, prompt_tokens: int, reply_tokens: int) -> Cost:
    return {"calls": 1, "tokens": prompt_tokens + reply_tokens, "usd": model.cost(prompt_tokens, reply_tokens)}
