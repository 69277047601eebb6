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
DEFAULT_CAP = 32_768  # tokens of a reply, under a budget of tokens or dollars, where the settings name no limit
_SHORTEST_CAP = 64  # tokens; a call with less room for its reply is not worth making
_CHAT_TEMPLATE_TOKENS = 64  # that a server puts around a prompt
_PAIR_IN_ONE_TOKEN = re.compile(rb"[a-z ][a-z]|  ")
_SLACK = 1e-12  # for the rounding of dollars


def most_tokens(prompt: str) -> int:
    """An upper bound on a prompt's tokens: one for each byte, but one for two small letters or two spaces."""
    data = prompt.encode(errors="replace")
    return _CHAT_TEMPLATE_TOKENS + len(data) - len(_PAIR_IN_ONE_TOKEN.findall(data))


@dataclass(frozen=True, eq=False)
class Reservation:
    """The part of the budget that is set aside for one call in flight.

    Attributes:
        turn: The turn of the job that makes the call.
        prompt_tokens: The most tokens that its prompt can have.
        cap: The limit to set on the reply's tokens, if any.
        cost: The most that the call can cost.
        short: The unit of the budget that has made the cap lower than usual, if one has.
    """

    turn: int
    prompt_tokens: int
    cap: int | None
    cost: Cost
    short: str | None = None


class Purse:
    """Holds a run's model calls to its budget.

    A job takes a turn with `join`. For each call it does `reserve`, then `pay` if there was a reply, then `release`.
    It ends with `leave`. These five may be called from any thread.

    Args:
        budget: The limits.
        paid: The replies that the run paid for before it was resumed.
        seconds: The time that it had run by then.
        unanswered: The most that the calls which were in flight when it was killed could have cost.

    Attributes:
        calls: The calls made so far.
        tokens: Their tokens.
        usd: Their price.
        refusal: A sentence that says which limit first kept a slot from going ahead, or None.
        exhausted: That limit's setting, such as "budget.calls", or None.
        on_change: Is told what a kill would leave unanswered, whenever that changes.
    """

    def __init__(
        self, budget: Budget, paid: Mapping[CallKey, Reply], seconds: float, unanswered: Cost | None = None
    ) -> None:
        self.calls = 0
        self.tokens = 0
        self.usd = 0.0
        self.refusal: str | None = None
        self.exhausted: str | None = None
        self.on_change: Callable[[Cost], None] = lambda _: None
        self._whole_budget = budget
        self._budget = budget  # less what is held back
        self._began = time.monotonic() - seconds
        self._lost_in_flight = unanswered or {}
        self._reserved: list[Reservation] = []
        self._turns: list[int] = []  # of the jobs that have not ended
        self._next_turn = itertools.count()
        self._longest_reply = 0  # tokens
        self._preamble: int | None = None  # tokens that the server has added to a prompt; None before its first reply
        self._spent_out: str | None = None  # the limit that has refused a call, after which none may start
        self._tightest = "calls"  # the limit that left room for the fewest slots at the last `allow`
        self._replies_by_slot = Counter[str]()
        self._changed = threading.Condition()
        for key, reply in paid.items():
            self._book(key, reply)

    @property
    def seconds(self) -> float:
        """How long the run has gone on."""
        return time.monotonic() - self._began

    @property
    def in_flight(self) -> int:
        """The number of calls that are waiting for their reply."""
        return len(self._reserved)

    @property
    def used(self) -> float:
        """The largest share of any limit that has been spent."""
        spent = {"calls": self.calls, "tokens": self.tokens, "usd": self.usd, "minutes": self.seconds / 60}
        return max([0, *(spent[name] / limit for name, limit in self._budget if limit)])

    @contextmanager
    def holding_back(self, share: float) -> Iterator[None]:
        """Keep this share of each limit from being spent within the block."""
        before = self._budget
        if share:
            self._budget = _reduced(before, share)
        try:
            yield
        finally:
            self._budget = before
            if share:
                self._spent_out = None

    def allow(self, slots: Sequence[str], offline: bool, need: int) -> list[float]:
        """Share the remaining calls out among slots, while none is in flight.

        They are shared out ahead and in slot order, so that they do not go to whichever reply is quickest.

        Args:
            slots: The names of the slots that want to go ahead.
            offline: Whether the run has no model, so that only time limits it.
            need: The calls without which a slot might have nothing to show.

        Returns:
            The calls that each slot may make now. 0 means later or never.
        """
        paid = [self._replies_by_slot[slot] for slot in slots]
        shares = [math.inf] * len(slots)
        room = {"minutes": 0 if self._is_out_of_time() else math.inf}  # for new slots, by limit
        if self._spent_out:
            room[self._spent_out] = 0
        if self._budget.calls is not None and not offline:
            left = int(self._left()["calls"])
            shares = _share_out(max(0, left + sum(paid)), len(slots), need)
            room["calls"] = left // need
        self._tightest = min(room, key=room.__getitem__)

        allowed: list[float] = []
        new_slots = 0
        for share, already_paid in zip(shares, paid, strict=True):
            if already_paid:  # a resumed slot may always reread its replies
                allowed.append(max(share, already_paid))
            else:
                new_slots += 1
                allowed.append(share if new_slots <= room[self._tightest] else 0)
        return allowed

    def refuse(self, name: str | None = None) -> OutOfBudget:
        """Note that a limit has stopped a slot, and return the error to raise. The first refusal stands.

        Args:
            name: The limit's name in [budget]. By default the one that was tightest at the last `allow`.
        """
        if not self.refusal:
            name = name or self._tightest
            self.exhausted = f"budget.{name}"
            self.refusal = f"{self.exhausted} = {getattr(self._whole_budget, name):.12g} was reached"
        return OutOfBudget(self.refusal)

    def spend_out(self, name: str) -> OutOfBudget:
        """As `refuse`, and refuse all later calls too, so that none overtakes the one that this limit has stopped."""
        if not self._spent_out:
            self._spent_out = name
        return self.refuse(name)

    def join(self) -> int:
        """Give a job its turn. Where the budget is short, earlier turns go first, as if calls were made one by one."""
        with self._changed:
            turn = next(self._next_turn)
            self._turns.append(turn)
            return turn

    def leave(self, turn: int) -> None:
        """Note that the job with this turn has ended."""
        with self._changed:
            self._turns.remove(turn)
            self._changed.notify_all()

    def reserve(self, turn: int, prompt: str, model: Model) -> Reservation:
        """Wait until a call's worst case fits beside those in flight, and set that much aside.

        Args:
            turn: What `join` gave the job.
            prompt: The prompt to be sent.
            model: The model's settings, with its prices and its limit on a reply.

        Raises:
            OutOfBudget: It will never fit.
        """
        bound = most_tokens(prompt) if self._is_metered else 0
        with self._changed:
            while not (reservation := self._try_to_reserve(turn, bound + (self._preamble or 0), model)):
                self._changed.wait()
            self._reserved.append(reservation)
            try:
                self._report_unanswered()
            except BaseException:
                self._reserved.remove(reservation)
                raise
            return reservation

    def pay(self, key: CallKey, reply: Reply, reservation: Reservation) -> None:
        """Count what a call has really cost."""
        with self._changed:
            self._book(key, reply)
            unforeseen = reply.prompt_tokens - reservation.prompt_tokens if self._is_metered else 0
            self._preamble = (self._preamble or 0) + max(0, unforeseen)

    def release(self, reservation: Reservation) -> None:
        """Free what was set aside for a call that is over."""
        with self._changed:
            self._reserved.remove(reservation)
            self._changed.notify_all()
            self._report_unanswered()

    def _try_to_reserve(self, turn: int, prompt_tokens: int, model: Model) -> Reservation | None:
        """None means that the call must wait for others."""
        if self._is_out_of_time():
            raise self.refuse("minutes")
        if self._spent_out:
            raise self.refuse(self._spent_out)
        busy = {reservation.turn for reservation in self._reserved}
        ahead = sum(other < turn and other not in busy for other in self._turns)  # earlier jobs that may yet call
        alone = not ahead and not busy
        if self._is_metered and self._preamble is None and not alone:
            return None  # the first reply shows how the server counts

        cap = model.cap or (DEFAULT_CAP if self._is_metered else None)
        worst = _cost(model, prompt_tokens, max(cap or 0, self._longest_reply))  # not every server obeys the cap
        # Room is left for one such call by each job ahead, but not in calls, which `allow` has shared out.
        claims = {"calls": 1, "tokens": 1 + ahead, "usd": 1 + ahead}
        left = self._left()
        short = [unit for unit in UNITS if claims[unit] * worst[unit] > left[unit] + _SLACK]
        if not short:
            return Reservation(turn, prompt_tokens, cap, worst)
        if not alone:
            return None
        if "calls" in short:
            raise self.spend_out("calls")
        return self._reserve_the_rest(turn, prompt_tokens, model, short)

    def _reserve_the_rest(self, turn: int, prompt_tokens: int, model: Model, short: list[str]) -> Reservation:
        """Give a call all that is left of the `short` units, if a reply as long as the longest so far would fit."""
        left = self._left()
        for_prompt = _cost(model, prompt_tokens, 0)
        per_token = _cost(model, 0, 1)
        caps = {unit: (left[unit] - for_prompt[unit]) / per_token[unit] if per_token[unit] else 0 for unit in short}
        tightest = min(caps, key=caps.__getitem__)
        cap = int(caps[tightest])
        if cap < max(self._longest_reply, _SHORTEST_CAP):
            raise self.spend_out(tightest)
        return Reservation(turn, prompt_tokens, cap, _cost(model, prompt_tokens, cap), short=tightest)

    def _book(self, key: CallKey, reply: Reply) -> None:
        self.calls += 1
        self.tokens += reply.tokens
        self.usd += reply.usd
        slot, _, _ = key
        if not is_lost(key):
            self._replies_by_slot[slot] += 1
        is_worst_case = is_lost(key) and reply.estimated  # it was booked at its cap, which says nothing of replies
        if not is_worst_case:
            self._longest_reply = max(self._longest_reply, reply.completion_tokens)

    def _unanswered(self) -> Cost:
        """The most that calls without an answer may cost."""
        return {
            unit: self._lost_in_flight.get(unit, 0) + sum(reservation.cost[unit] for reservation in self._reserved)
            for unit in UNITS
        }

    def _left(self) -> Cost:
        unanswered = self._unanswered()
        left = {}
        for unit in UNITS:
            limit = getattr(self._budget, unit)
            left[unit] = math.inf if limit is None else limit - getattr(self, unit) - unanswered[unit]
        return left

    def _report_unanswered(self) -> None:
        if self._is_metered or self._budget.calls is not None:
            self.on_change(self._unanswered())

    @property
    def _is_metered(self) -> bool:
        """Whether the length of prompts and replies counts against a limit."""
        return self._budget.tokens is not None or self._budget.usd is not None

    def _is_out_of_time(self) -> bool:
        return self._budget.minutes is not None and self.seconds >= 60 * self._budget.minutes


def _reduced(budget: Budget, share: float) -> Budget:
    """The budget less this share of each limit. A limit that would be rounded down to nothing stays whole."""
    limits = {}
    for name, limit in budget:
        if limit:
            reduced = type(limit)(limit * (1 - share))  # a count stays an integer
            limits[name] = reduced or limit
    return budget.model_copy(update=limits)


def _share_out(calls: int, slots: int, need: int) -> list[float]:
    """Divide calls evenly in lots of `need`. The first slots get the lots that are left over."""
    lots, spare = divmod(calls // need, slots)
    return [need * (lots + 1 if index < spare else lots) for index in range(slots)]


def _cost(model: Model, prompt_tokens: int, reply_tokens: int) -> Cost:
    return {"calls": 1, "tokens": prompt_tokens + reply_tokens, "usd": model.cost(prompt_tokens, reply_tokens)}
