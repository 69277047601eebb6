"""The Evolutionary Language Model: the genome is prose, which the model varies and then compiles to a program."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from coevo.config.settings import Search, Settings
from coevo.errors import Unrepairable
from coevo.models.calls import Ask
from coevo.records import UNREADABLE, Program, Role, Slot
from coevo.search.method import Method, Order, Result
from coevo.variation.llm.replies import prose_in

_LONGEST = 4000  # characters


class Prose(Method):
    name, operators = "prose", ("prose",)

    def __init__(self, settings: Settings, search: Search, role: Role) -> None:
        super().__init__(settings, search, role)
        self._genomes: dict[str, str] = {}

    def most_calls(self, proposals: int, generations: int) -> int:
        return proposals + 1

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """It takes the place of the built-in operators. A parent that was not born from prose is described first."""
        scene = self.scene
        kinds = {operator: name for name, operator in scene.operators.items()}
        bare = {p.id: p for o in orders if o.operator in kinds for p in o.parents if p.id not in self._genomes}
        keys = {f"{orders[0].slot.id}+{id}": id for id in bare}  # the cost is this generation's
        prompts = {key: scene.prompted.text("describe", program=bare[id]) for key, id in keys.items()}
        for key, reply in scene.engine.consult(self.name, prompts).items():
            self._note(keys[key], prose_in(reply, _LONGEST))
        seed = scene.task.brief.seed
        return [
            replace(o, operator=partial(self._propose, o.slot, kinds[o.operator]), base=seed, calls=2)
            if o.operator in kinds
            else o
            for o in orders
        ]

    def learn(self, results: Sequence[Result]) -> None:
        for result in results:
            genome = self.scene.engine.inputs.get(f"{result.order.slot.id} genome")
            # A repair of a reply that held no program starts from the seed, so it is not this genome's.
            if genome and not (result.child.slot.attempt and not result.first.source):
                self._note(result.child.id, genome)

    def _propose(self, slot: Slot, kind: str, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        prompted, pairs = self.scene.prompted, [(parent, self._genomes[parent.id]) for parent in parents]
        reply, _ = prompted.fitted(ask, "vary_prose", [], "prose", kind=kind, genomes=pairs)
        if not (genome := prose_in(reply, _LONGEST)):
            raise Unrepairable("the reply holds no description in prose", UNREADABLE)
        self.scene.engine.recorded(f"{slot.id} genome", lambda: genome)
        return prompted.propose(ask, "compile", [self.scene.task.brief.seed], [], genome=genome)

    def _note(self, id: str, genome: str) -> None:
        self._genomes[id] = self.scene.notes[id]["genome"] = genome
