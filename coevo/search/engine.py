"""What all the searches of a run share: the journal, the model, the budget and the progress bar."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from coevo.errors import Invalid, OutOfBudget
from coevo.models.calls import Calls
from coevo.records import Reply, Role, Slot
from coevo.search.journal import RunJournal


class Reporter(Protocol):
    """Where progress is shown."""

    def say(self, text: str) -> None:
        """Print a line."""

    def stage(self, text: str, more: int = 0) -> None:
        """Say what is going on now, and add `more` to the work to be done."""

    def advance(self, done: int) -> None:
        """That much more of the work is done."""


@dataclass
class Engine:
    """A run that is going on.

    Attributes:
        seed: The run's.
        journal: What it has stored, and where it stores more.
        calls: The models, under the budget.
        reporter: The progress bar.
        planned: The proposals of the whole run.
        lasting: Whether it may change files outside its folder. A replay and a dry run may not.
        dry_run: Whether it only collects the first prompts, so that every reply is empty.
        done: The proposals so far.
    """

    seed: int
    journal: RunJournal
    calls: Calls
    reporter: Reporter
    planned: int
    lasting: bool = True
    dry_run: bool = False
    done: int = 0
    _said: set[str] = field(default_factory=set, init=False)

    def say_once(self, text: str) -> None:
        """Tell the user, unless this text has been said before."""
        if text not in self._said:
            self._said.add(text)
            self.reporter.say(text)

    @property
    def progress(self) -> float:
        """The share of the run that is over, by its proposals or its budget."""
        return max(self.done / max(1, self.planned), self.calls.purse.used)

    def advance(self, proposals: int) -> None:
        """That many more proposals are done."""
        self.done += proposals
        self.reporter.advance(proposals)
        self.journal.add_facts({"seconds": self.calls.purse.seconds})

    @property
    def refusal(self) -> str | None:
        """Why no more slots may be filled, once that is so."""
        return self.calls.purse.refusal

    def allow(self, slots: Sequence[Slot], need: int = 1) -> list[float]:
        """The calls that each slot may make now, which is none or at least `need`. If all get none, see `refusal`."""
        new = [slot.id for slot in slots if not self.journal.has(slot)]
        shares = dict.fromkeys(new, 0.0)
        if new and not self.journal.closed:
            shares.update(zip(new, self.calls.allow(new, need), strict=True))
        allowed = [shares.get(slot.id, math.inf) for slot in slots]
        if not any(allowed):
            self.refuse()
        return allowed

    def affords(self, slot: Slot, calls: int) -> bool:
        """Whether a slot may start and make that many calls, beside those in flight. A no is not yet a refusal."""
        return self.journal.has(slot) or any(self.calls.allow([slot.id], calls))

    def refuse(self) -> None:
        """Note that a slot cannot be filled, so that the run ends."""
        purse = self.calls.purse
        if not purse.refusal:
            purse.refusal = "the record ends here" if self.journal.closed else str(purse.refuse())

    def may_search(self, round: int, role: Role) -> bool:
        """Whether that search has begun before, or there is budget for its first proposal."""
        if self.journal.has_search(round, role):
            return True
        return not self.refusal and any(self.allow([Slot(round, role, generation=1)]))

    def consult(self, purpose: str, prompts: Mapping[str, str], needed: bool, progress: float) -> dict[str, Reply]:
        """Calls that are no proposal's, budgeted and stored like any other.

        Args:
            purpose: The name of the method or evaluator that asks.
            prompts: A key is the id that the cost is booked to, and after a `+` whatever tells its calls apart.
            needed: Whether the end of the budget raises OutOfBudget. If not, the replies so far are returned.
            progress: From 0 to 1, which sets the temperature.

        Returns:
            The replies by key. That to a prompt which the server would not take is empty.
        """
        slots = {key: _slot_of(key, purpose) for key in prompts}
        replies = {key: _NO_REPLY for key, slot in slots.items() if f"{slot} refused" in self.journal}
        while waiting := [key for key in prompts if key not in replies]:
            jobs = {
                key: self.calls.start(partial(self._ask, purpose, slots[key], prompts[key], progress))
                for key, allowed in zip(waiting, self._may_call([slots[key] for key in waiting]), strict=True)
                if allowed
            }
            for key, job in jobs.items():
                with suppress(OutOfBudget):
                    replies[key] = job.result()
            if replies.keys().isdisjoint(jobs):
                self.refuse()
                if needed:
                    raise OutOfBudget(self.refusal)
                break
        return {key: replies[key] for key in prompts if key in replies}

    def _may_call(self, slots: Sequence[str]) -> Sequence[float]:
        if self.journal.closed:
            return [self.journal.has_reply(slot) for slot in slots]
        return self.calls.allow(slots)

    def _ask(self, purpose: str, slot: str, prompt: str, progress: float) -> Reply:
        try:
            reply = self.calls.asker(slot, 1, purpose, progress).reply(prompt, purpose)
        except Invalid as error:
            self.journal.once(f"{slot} refused", lambda: True)  # no reply is stored to show it
            self.say_once(f"Note: {purpose} goes without a reply: {error.reason}")
            return _NO_REPLY
        if reply.cut_off:
            self.say_once(f"Note: a reply for {purpose} was cut off at the output limit (model.max_tokens).")
        return reply


_NO_REPLY = Reply("", "none", 0, 0)


def _slot_of(key: str, purpose: str) -> str:
    program, plus, detail = key.partition("+")
    return f"{program}+{purpose}{plus}{detail}"
