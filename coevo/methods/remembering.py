"""What the two methods with a memory share: looking things up on the record, and leaving cards after the run."""

import math
import os
import uuid
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from numpy.random import Generator

from coevo.config.settings import Search, Settings
from coevo.errors import BadInput
from coevo.methods.memory.file import opened
from coevo.methods.memory.keeping import Card, Harvest, Subject, keep
from coevo.methods.memory.recalling import Recollection
from coevo.records import FINAL, Brief, Directions, Role, Row
from coevo.search.front import costs
from coevo.search.method import Method, Order, Result
from coevo.variation.brief import defined_in
from coevo.variation.llm.replies import prose_in
from coevo.variation.llm.templates import changes

_MOST_CARDS, _LONGEST = 20, 600  # from one run, and characters of one


class Remembering(Method, ABC):
    kind: str

    def __init__(self, settings: Settings, search: Search, role: Role) -> None:
        super().__init__(settings, search, role)
        self.memory = settings.memory
        self.reserve = 0.05 * self.memory.write
        self._picks: Sequence[Row] = []
        self._gains: dict[int, list[float]] = defaultdict(list)  # of each idea's uses
        self._successes: list[Result] = []
        self._proposals = 0

    @abstractmethod
    def look_up(self, orders: Sequence[Order]) -> list[Row]:
        """For each order its `cards`, and whatever else the prompt's template takes."""

    def _parent(self, order: Order) -> str:
        return order.parents[0].source if order.parents else self.scene.task.brief.seed

    def counted(self, pick: Row, result: Result) -> None:
        """Called for each proposal, in slot order."""

    def gates(self) -> Mapping[tuple[str, str], Sequence[int]]:
        return {}

    def check(self, brief: Brief, objectives: Directions) -> None:
        self._asked = f"{brief.rules}\n{' '.join(objectives)}\n{' '.join(sorted(defined_in(brief, brief.seed)))}"
        if self.memory.file is None:  # a replay
            return
        with opened(path := Path(self.memory.file)):
            folder = next(folder for folder in path.parents if folder.exists())
        if not (self.memory.write or path.exists()):
            raise BadInput(f"memory.write is false and there is no memory at {path}; fill it with another run first")
        if self.memory.write and not all(os.access(own, os.W_OK) for own in (folder, path) if own.exists()):
            raise BadInput(f"cannot write the memory {path}; to only read it, set memory.write = false")

    def most_calls(self, proposals: int, generations: int) -> int:
        return min(_MOST_CARDS, math.ceil(self.memory.share * proposals)) * self.memory.write

    @cached_property
    def subject(self) -> Subject:
        run = self.scene.engine.recorded("run", lambda: uuid.uuid4().hex)
        return Subject(run, self.memory.task or "", self.role, self._asked)

    @cached_property
    def recollection(self) -> Recollection:
        return Recollection(Path(self.memory.file or ""), self.kind, self.subject, self.memory.leave_out)

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        scene = self.scene
        self._picks = scene.engine.recorded(
            f"{orders[0].slot.id} {self.name}",
            lambda: self.look_up(orders) if self.memory.file and len(self.recollection) else [{}] * len(orders),
        )
        return [
            order.advised(scene.prompted.text(self.name, **pick)) if pick.get("cards") else order
            for order, pick in zip(orders, self._picks, strict=True)
        ]

    def learn(self, results: Sequence[Result]) -> None:
        self._proposals += len(results)
        for result in results:
            pick = self._picks[result.order.slot.index]
            self.counted(pick, result)
            if pick.get("cards") or pick.get("arm"):
                self.scene.notes[result.child.id][self.name] = pick
            for card in pick.get("cards", ()):
                self._gains[card["id"]].append(result.gain)
            if result.advanced and result.gain > 0:
                self._successes.append(result)

    def finish(self) -> None:
        if not (self.memory.write and self._proposals):
            return
        engine, prompted = self.scene.engine, self.scene.prompted
        count = self.most_calls(self._proposals, 0)
        chosen = {result.child.id: result for result in sorted(self._successes, key=self._merit, reverse=True)[:count]}
        diffs = {id: changes(result.parent.source, result.child.source) for id, result in chosen.items()}
        prompts = {
            id: prompted.text(f"extract_{self.kind}", parent=r.parent, child=r.child, diff=diffs[id], room=engine.room)
            for id, r in chosen.items()
        }
        engine.reporter.stage(f"writing {self.name}")
        replies = engine.consult(self.name, {id + FINAL: prompt for id, prompt in prompts.items()}, needed=False)
        texts = {id.removesuffix(FINAL): prose_in(reply, _LONGEST) for id, reply in replies.items()}
        model = self.settings.model.label()
        cards = [
            Card(texts[id], r.parent.source, id, r.parent.id, r.gain, diffs[id][:4000], model)
            for id, r in chosen.items()
            if len(texts.get(id, "").split()) > 1  # more than the "Here:" before a block of code
            and f"{id} kept as {self.kind}" not in engine.inputs  # the user may have forgotten it
        ]
        if engine.lasting and self.memory.file:
            harvest = Harvest(self.kind, str(engine.store.folder.resolve()), cards, self._gains, self.gates())
            new = keep(Path(self.memory.file), self.subject, harvest)
            for card in cards:
                engine.recorded(f"{card.program} kept as {self.kind}", lambda: True)
            engine.reporter.say(
                f"Memory: {sum(map(len, self._gains.values()))} uses of {self.name} credited; {len(cards)} written, "
                f"{new} of them new, to {self.memory.file}" + ". No child improved on its parent." * (not chosen)
            )

    def _merit(self, result: Result) -> tuple[bool, float]:
        """Shrinking a program to a stub moves the front too, and teaches nothing: the first objective goes first."""
        child, parent = costs([result.child, result.parent], self.scene.task.objectives)[:, 0]
        return bool(child < parent), result.gain
