"""What all the searches of a run share."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from coevo.errors import Invalid, OutOfBudget
from coevo.models.calls import Calls
from coevo.records import Row, Slot
from coevo.runs.store import Store
from coevo.search.past import Past
from coevo.variation.llm.replies import spoken


class Reporter(Protocol):
    def say(self, text: str) -> None: ...

    def stage(self, text: str, more: int = 0) -> None:
        """Say what is going on now, and add `more` to the work to be done."""

    def advance(self, done: int) -> None: ...


@dataclass
class Engine:
    seed: int
    store: Store
    calls: Calls
    past: Past
    reporter: Reporter
    planned: int  # proposals in the whole run
    lasting: bool = True  # whether it may leave anything outside its folder, as a replay or a dry run may not
    done: int = 0

    def __post_init__(self) -> None:
        self.inputs: Row = dict(self.past.inputs)  # what the run has recorded so far, or before it was stopped
        self._noted: set[str] = set()

    def note(self, text: str) -> None:
        """Say it once."""
        if text not in self._noted:
            self._noted.add(text)
            self.reporter.say(text)

    @property
    def progress(self) -> float:
        """The share of the run that is over, by its proposals or its budget."""
        return max(self.done / max(1, self.planned), self.calls.purse.used)

    @property
    def room(self) -> int:
        return self.calls.room

    def advance(self, proposals: int) -> None:
        self.done += proposals
        self.reporter.advance(proposals)
        self.store.set(seconds=self.calls.purse.seconds)

    @property
    def refusal(self) -> str | None:
        """Why no more slots may be filled."""
        return self.calls.purse.refusal

    def allow(self, slots: Sequence[Slot], need: int = 1) -> list[float]:
        """The calls that each slot may make now. If none may go ahead, `refusal` says why."""
        new = [slot.id for slot in slots if not self.past.has(slot)]
        given = self.calls.allow(new, need) if new and self.past.open else [0.0] * len(new)
        shares = dict(zip(new, given, strict=True))
        if not any(allowed := [shares.get(slot.id, math.inf) for slot in slots]):
            self._refuse()
        return allowed

    def recorded(self, key: str, make: Callable[[], Any]) -> Any:
        """Plain data that may come out differently another time. It is made once; resumes and replays read it."""
        if key not in self.inputs:
            self._record({key: make()})
        return self.inputs[key]

    def recorded_all(
        self, jobs: Mapping[str, Callable[[], "Future[Any]"]], tidy: Callable[[Any], Any] = lambda result: result
    ) -> Row:
        """The same, for workers' jobs."""
        started = {key: start() for key, start in jobs.items() if key not in self.inputs}
        self._record({key: tidy(job.result()) for key, job in started.items()})
        return {key: self.inputs[key] for key in jobs}

    def consult(
        self, method: str, prompts: Mapping[str, str], needed: bool = True, measuring: bool = False
    ) -> dict[str, str]:
        """A method's own calls, budgeted and stored like any other. An unusable reply is empty.

        A key is the id of the program that the cost is booked to, and after a `+` whatever tells its calls apart.
        When the budget ends, this raises OutOfBudget, or, unless all are `needed`, returns those that it has.
        For `measuring`, a reply that was cut off counts, and the temperature stays at its first value.
        """
        slots = {key: "{0}+{method}{1}{2}".format(*key.partition("+"), method=method) for key in prompts}
        replies = {key: "" for key, slot in slots.items() if f"{slot} refused" in self.inputs}
        while waiting := [key for key in prompts if key not in replies]:
            own = [slots[key] for key in waiting]
            allowed = self.calls.allow(own) if self.past.open else [slot in self.past.asked for slot in own]
            going = [key for key, calls in zip(waiting, allowed, strict=True) if calls]
            ask = partial(self._ask, method, measuring)
            jobs = {key: self.calls.start(partial(ask, slots[key], prompts[key])) for key in going}
            for key, job in jobs.items():
                with suppress(OutOfBudget):
                    replies[key] = job.result()
            if not jobs.keys() & replies.keys():
                self._refuse()
                if needed:
                    raise OutOfBudget(self.refusal)
                break
        return {key: replies[key] for key in prompts if key in replies}

    def _ask(self, method: str, measuring: bool, slot: str, prompt: str) -> str:
        ask = self.calls.asker(slot, 1, method, 0 if measuring else self.done / max(1, self.planned))
        try:
            reply = ask.reply(prompt, method)
        except Invalid as error:  # no reply is stored to show it
            self._record({f"{slot} refused": True})
            self.note(f"Note: {method} goes without a reply: {error.reason}")
            return ""
        if reply.cut_off:
            self.note(f"Note: a reply for {method} was cut off at the output limit (model.max_tokens).")
        return spoken(reply.text).strip() if measuring else "" if reply.cut_off else reply.text

    def _record(self, values: Row) -> None:
        if values:
            self.store.set(**{f"input/{key}": value for key, value in values.items()})
            self.inputs.update(json.loads(json.dumps(values)))  # as a resumed run would read them

    def _refuse(self) -> None:
        purse = self.calls.purse
        purse.refusal = self.refusal or (str(purse.refuse()) if self.past.open else "the record ends here")
