"""What the two methods with a memory share: looking cards up through the journal, and leaving new ones."""

import math
import os
import uuid
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from numpy.random import Generator

from coevo.errors import BadInput
from coevo.methods.memory.file import opened
from coevo.methods.memory.keeping import Card, Harvest, Subject, keep
from coevo.methods.memory.recalling import Recollection
from coevo.protocols import BaseMethod, MethodSetup, Order, Result
from coevo.records import FINAL, Row, Slot
from coevo.search import costs
from coevo.variation import defined_in, diff_of, prose_in

_MOST_CARDS = 20  # from one run
_LONGEST_CARD = 600  # characters
_LONGEST_DIFF = 4000
_FOR_CARDS = 0.05  # of the budget


class Remembering(BaseMethod, ABC):
    """A method that puts cards from the memory into prompts, credits them, and writes cards on its run's successes.

    Attributes:
        kind: Of its cards.
        memory: The settings under [memory].
    """

    kind: str

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__(setup)
        self.memory = setup.settings.memory
        self.reserve = _FOR_CARDS if self.memory.write else 0.0
        self._picks: dict[Slot, Row] = {}  # for the proposals that are under way
        self._gains: dict[int, list[float]] = defaultdict(list)  # of each card's uses
        self._successes: list[Result] = []
        self._proposals = 0
        if self.memory.file:  # a replay has none
            _check_file(Path(self.memory.file), self.memory.write)

    @abstractmethod
    def look_up(self, orders: Sequence[Order]) -> list[Row]:
        """For each order its pick: the `cards`, and whatever else the prompt's template takes."""

    def picked(self, slot: Slot, pick: Row) -> None:
        """Called for each order in slot order, also where its pick comes from the journal. That may be empty."""

    def count(self, result: Result) -> None:
        """Called for each proposal as it comes back."""

    def gates(self) -> Mapping[tuple[str, str], Sequence[int]]:
        """This run's wins and losses by state and arm, to add to the memory."""
        return {}

    def context_of(self, order: Order) -> str:
        """The source that cards for an order should fit."""
        return order.parents[0].source if order.parents else self.setup.brief.seed

    @cached_property
    def subject(self) -> Subject:
        """This run's task or side, as the memory knows it."""
        brief = self.setup.brief
        asked = [brief.rules, " ".join(self.setup.objectives), " ".join(sorted(defined_in(brief, brief.seed)))]
        run = self.context.journal.once("run", lambda: uuid.uuid4().hex)
        return Subject(run, self.memory.task or "", self.setup.role, "\n".join(asked))

    @cached_property
    def recollection(self) -> Recollection:
        """The memory as it was when it was first needed."""
        return Recollection(Path(self.memory.file or ""), self.kind, self.subject, self.memory.leave_out)

    def most_calls(self, proposals: int, generations: int) -> int:
        return min(_MOST_CARDS, math.ceil(self.memory.share * proposals)) if self.memory.write else 0

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        def pick() -> list[Row]:
            return self.look_up(orders) if self.memory.file and len(self.recollection) else [{}] * len(orders)

        picks = self.context.journal.once(f"{orders[0].slot.id} {self.name}", pick)
        advised = []
        for order, chosen in zip(orders, picks, strict=True):
            self._picks[order.slot] = chosen
            self.picked(order.slot, chosen)
            advised.append(order.advised(self.context.render(self.name, **chosen)) if chosen.get("cards") else order)
        return advised

    def review(self, results: list[Result]) -> None:
        self._proposals += len(results)
        for result in results:
            pick = self._picks.pop(result.order.slot)
            self.count(result)
            if pick.get("cards") or pick.get("arm"):
                self.context.note(result.child.id, self.name, pick)
            for card in pick.get("cards", ()):
                self._gains[card["id"]].append(result.gain)
            if result.advanced and result.gain > 0:
                self._successes.append(result)

    def finish(self) -> None:
        if not (self.memory.write and self._proposals):
            return
        cards = self._write_cards()
        if self.context.lasting and self.memory.file:
            self._keep(cards, Path(self.memory.file))

    def _write_cards(self) -> list[Card]:
        """The model's accounts of the greatest successes."""
        context = self.context
        greatest = sorted(self._successes, key=self._merit, reverse=True)[: self.most_calls(self._proposals, 0)]
        diffs = {result.child.id: diff_of(result.parent.source, result.child.source) for result in greatest}
        prompts = {}
        for result in greatest:
            shown = {"parent": result.parent, "child": result.child, "diff": diffs[result.child.id]}
            prompts[result.child.id + FINAL] = context.render(f"extract_{self.kind}", room=context.room, **shown)
        context.stage(f"writing {self.name}")
        replies = context.consult(self.name, prompts, needed=False)
        model = self.setup.settings.model.label()
        cards = []
        for result in greatest:
            id, parent = result.child.id, result.parent
            text = prose_in(replies.get(id + FINAL, ""), _LONGEST_CARD)
            says_something = len(text.split()) > 1  # more than the "Here:" before a block of code
            # One that was kept before a resume is not kept again, as the user may have forgotten it since.
            if says_something and self._kept_key(id) not in context.journal:
                cards.append(Card(text, parent.source, id, parent.id, result.gain, diffs[id][:_LONGEST_DIFF], model))
        return cards

    def _keep(self, cards: Sequence[Card], file: Path) -> None:
        harvest = Harvest(self.kind, str(self.context.folder.resolve()), cards, self._gains, self.gates())
        new = keep(file, self.subject, harvest)
        for card in cards:
            self.context.journal.once(self._kept_key(card.program), lambda: True)
        uses = sum(map(len, self._gains.values()))
        news = f"Memory: {uses} uses of {self.name} credited; {len(cards)} written, {new} of them new, to {file}"
        self.context.say(news if self._successes else f"{news}. No child improved on its parent.")

    def _kept_key(self, id: str) -> str:
        return f"{id} kept as {self.kind}"

    def _merit(self, result: Result) -> tuple[bool, float]:
        """Shrinking a program to a stub moves the front too, and teaches nothing: the first objective goes first."""
        child, parent = costs([result.child, result.parent], self.setup.objectives)[:, 0]
        return bool(child < parent), result.gain


def _check_file(path: Path, write: bool) -> None:
    with opened(path):
        folder = next(folder for folder in path.parents if folder.exists())
    if not (write or path.exists()):
        raise BadInput(f"memory.write is false and there is no memory at {path}; fill it with another run first")
    if write and not all(os.access(place, os.W_OK) for place in (folder, path) if place.exists()):
        raise BadInput(f"cannot write the memory {path}; to only read it, set memory.write = false")
