"""The Evolutionary Language Model: the genome is prose, which the model varies and then compiles to a program."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from coevo.errors import Unrepairable
from coevo.protocols import Ask, BaseMethod, MethodSetup, Order, Program, Result
from coevo.records import UNREADABLE, Slot
from coevo.variation import prose_in

_LONGEST = 4000  # characters of a genome


class Prose(BaseMethod):
    """It takes the place of the built-in operators with two calls: one varies the parents' prose, one compiles it."""

    name = "prose"
    operators = ("prose",)

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__(setup)
        self._genomes: dict[str, str] = {}  # by program

    def most_calls(self, proposals: int, generations: int) -> int:
        return proposals + 1

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        kinds = {operator: name for name, operator in self.context.operators.items()}
        self._describe([p for order in orders if order.operator in kinds for p in order.parents], orders[0].slot)
        planned = []
        for order in orders:
            if order.operator in kinds:
                operator = partial(self._propose, order.slot, kinds[order.operator])
                order = replace(order, operator=operator, base=self.setup.brief.seed, calls=2)
            planned.append(order)
        return planned

    def review(self, results: list[Result]) -> None:
        journal = self.context.journal
        for result in results:
            key = f"{result.order.slot.id} genome"
            # A repair of a reply that held no program starts from the seed, so it is not this genome's.
            restarted = result.child.slot.attempt > 0 and not result.first.source
            if key in journal and not restarted:
                self._keep(result.child.id, journal.once(key, str))

    def _describe(self, parents: Sequence[Program], first: Slot) -> None:
        """Give a genome to each parent that was not born from one. The cost is booked to the slot `first`."""
        bare = {f"{first.id}+{parent.id}": parent for parent in parents if parent.id not in self._genomes}
        prompts = {key: self.context.render("describe", program=parent) for key, parent in bare.items()}
        for key, reply in self.context.consult(self.name, prompts).items():
            self._keep(bare[key].id, prose_in(reply, _LONGEST))

    def _propose(self, slot: Slot, kind: str, parents: list[Program], rng: Generator, ask: Ask) -> str:
        genomes = [(parent, self._genomes[parent.id]) for parent in parents]
        genome = prose_in(self.context.reply(ask, "vary_prose", "prose", kind=kind, genomes=genomes), _LONGEST)
        if not genome:
            raise Unrepairable("the reply holds no description in prose", UNREADABLE)
        self.context.journal.once(f"{slot.id} genome", lambda: genome)  # a resumed run skips this operator
        return self.context.propose(ask, "compile", [self.setup.brief.seed], genome=genome)

    def _keep(self, id: str, genome: str) -> None:
        self._genomes[id] = genome
        self.context.note(id, "genome", genome)
