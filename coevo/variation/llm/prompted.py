"""The built-in operators, done by a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import inf

from numpy.random import Generator

from coevo.config.settings import Search
from coevo.errors import TooLong
from coevo.models.calls import Ask
from coevo.records import Brief, Directions, Program
from coevo.variation.brief import fences_of, manual_of
from coevo.variation.llm.folder_replies import folder_in
from coevo.variation.llm.replies import program_in
from coevo.variation.llm.templates import render, templates
from coevo.variation.markers import split

_NOTES = (20_000, 2_000, 200)  # characters of feedback, as room gets short


@dataclass
class Examples:
    """What a prompt may show besides the parents. The search renews them between generations."""

    good: Sequence[Program] = ()
    failed: Sequence[Program] = ()


class Prompted:
    def __init__(
        self, brief: Brief, objectives: Directions, situation: str, settings: Search, examples: Examples
    ) -> None:
        self._brief, self._templates, self._settings, self._examples = (
            brief,
            templates(settings.prompts),
            settings,
            examples,
        )
        self._common = {
            "rules": brief.rules.strip(),
            "helpers": manual_of(brief),
            "seed": brief.seed,
            "language": fences_of(brief)[0],
            "folder": brief.folder,
            "main": brief.main,
            "reserved": sorted(brief.reserved),
            "marked": bool(split(brief.seed).blocks),
            "imports": brief.imports,
            "objectives": objectives,
            "ordered": bool(brief.entry),  # a side of a game archives by its objectives in order
            "situation": situation,
        }

    def initialise(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self.propose(ask, "initialise", [self._brief.seed], [])

    def mutate(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self.propose(ask, "mutate", [parents[0].source], self._draw(parents, rng), parent=parents[0])

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self.propose(ask, "crossover", [p.source for p in parents], self._draw(parents, rng), parents=parents)

    def explore(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        return self.propose(ask, "explore", [parents[0].source], self._draw(parents, rng), parent=parents[0])

    def repair(self, base: str, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Mend a rejected proposal. If it held no program, `base` is the one that it was meant to change."""
        [broken] = parents
        source = broken.source or base or self._brief.seed
        return self.propose(ask, "repair", [source], [], broken=broken, source=source)

    def _draw(self, parents: Sequence[Program], rng: Generator) -> list[Program]:
        """Good and failed examples by turns, so that both kinds last as the list is cut."""
        taken, kinds = {parent.id for parent in parents}, []
        for pool, count in (
            (self._examples.good, self._settings.examples),
            (self._examples.failed, self._settings.failures),
        ):
            drawn = rng.choice(len(pool), min(len(pool), count + len(taken)), replace=False)
            kinds.append([pool[index] for index in drawn if pool[index].id not in taken][:count])
        return [program for pair in zip_longest(*kinds) for program in pair if program]

    def text(self, template: str, /, **variables: object) -> str:
        return render(self._templates, template, **self._common, **variables)

    def propose(self, ask: Ask, template: str, shown: list[str], examples: list[Program], **variables: object) -> str:
        """The program in the reply. Edits apply to the first of the `shown`."""
        reply, examples = self.fitted(ask, template, examples, "propose", **variables)
        read = folder_in if self._brief.folder else program_in
        return read(reply, self._brief, shown[0], [*shown, *(example.source for example in examples)])

    def fitted(
        self, ask: Ask, template: str, examples: list[Program], purpose: str, **variables: object
    ) -> tuple[str, list[Program]]:
        """The reply, and the examples that its prompt had room for.

        Examples go first, then feedback, until the prompt fits. The rules and the parents are never cut.
        """
        sizes = [(count, _NOTES[0]) for count in range(len(examples), 0, -1)] + [(0, notes) for notes in _NOTES]
        room, refusal = ask.room, None
        for count, notes in sizes:
            good, failed = ([p for p in examples[:count] if p.valid == valid] for valid in (True, False))
            prompt = self.text(template, **variables, good=good, failed=failed, notes=notes)
            # The room is an estimate, so the shortest prompt is worth a try unless one as short has been refused.
            if len(prompt) <= room or ((count, notes) == sizes[-1] and len(prompt) < (refusal[0] if refusal else inf)):
                try:
                    return ask(prompt, purpose), examples[:count]
                except TooLong as error:
                    room, refusal = min(len(prompt) * 2 // 3, ask.room), (len(prompt), error)
        assert refusal
        raise refusal[1]
