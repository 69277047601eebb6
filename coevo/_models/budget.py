"""What a run has spent, across resumes, and how many more calls it may start."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from coevo._errors import OutOfBudget
from coevo._records import CallKey, Reply
from coevo._settings import Budget

_MARGIN = 2  # times the dearest call so far, which each further call in flight reserves


class Purse:
    def __init__(self, budget: Budget, paid: Mapping[CallKey, Reply], seconds: float) -> None:
        self.calls = self.tokens = 0
        self.usd = 0.0
        self.refusal: str | None = None  # which limit has kept a slot from going ahead
        self._budget = self._whole = budget
        self._began = time.monotonic() - seconds
        self._dearest = {"tokens": 0.0, "usd": 0.0}
        self._tightest = "calls"
        self._by_slot, self._lock = Counter[str](), threading.Lock()
        for (slot, _, _), reply in paid.items():
            self.pay(slot, reply)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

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

    def pay(self, slot: str, reply: Reply) -> None:
        with self._lock:
            self.calls += 1
            self.tokens += reply.tokens
            self.usd += reply.usd
            self._by_slot[slot] += 1
            self._dearest = {
                "tokens": max(self._dearest["tokens"], reply.tokens),
                "usd": max(self._dearest["usd"], reply.usd),
            }

    def allow(self, slots: Sequence[str], offline: bool, ceiling: Mapping[str, float], need: int) -> list[float]:
        """The calls that each slot may make now, while none is in flight; 0 means later or never.

        What remains is shared out ahead and in slot order, so that it does not go to whichever reply is quickest.
        `ceiling` is what the longest allowed reply would cost, where that is known. With fewer than `need` calls a slot
        might have nothing to show for them.
        """
        paid = [self._by_slot[slot] for slot in slots]
        shares, room = [math.inf] * len(slots), {"minutes": 0 if self._late() else math.inf}
        if self._budget.calls is not None and not offline:
            each, spare = divmod(max(0, self._budget.calls - self.calls + sum(paid)) // need, len(slots))
            shares = [need * (each + (index < spare)) for index in range(len(slots))]
            room["calls"] = (self._budget.calls - self.calls) // need
        for name, spent in (("tokens", self.tokens), ("usd", self.usd)):
            if (limit := getattr(self._budget, name)) is not None and not offline:
                dearest, left = self._dearest[name], limit - spent + 1e-12
                reserved = need * max(_MARGIN * dearest, dearest + ceiling[name])
                # The first call goes alone, to show what one costs. So does each of the last.
                together = left // reserved if self.calls and reserved else math.inf if self.calls else 1
                room[name] = max(1, together) if left >= dearest and limit else 0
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

    def check(self, prompt_cost: Mapping[str, float]) -> None:
        """Just before a call: raises OutOfBudget if time is up, or if the prompt alone costs more than is left."""
        if self._late():
            raise self.refuse("minutes")
        for name, spent in (("tokens", self.tokens), ("usd", self.usd)):
            limit = getattr(self._budget, name)
            if limit is not None and spent + min(prompt_cost[name], self._dearest[name] or math.inf) > limit + 1e-12:
                raise self.refuse(name)

    def _late(self) -> bool:
        return self._budget.minutes is not None and self.seconds >= 60 * self._budget.minutes
