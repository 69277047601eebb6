"""The built-in operators, carried out by prompting a model."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import zip_longest

from numpy.random import Generator

from coevo.config.settings import Search
from coevo.errors import TooLong
from coevo.protocols import Ask
from coevo.records import Brief, Directions, Program
from coevo.variation.brief import fences_of, manual_of
from coevo.variation.llm.folder_replies import folder_in
from coevo.variation.llm.replies import program_in
from coevo.variation.llm.templates import render, templates
from coevo.variation.markers import split

_FEEDBACK_LENGTHS = (20_000, 2_000, 200)  # in characters, tried in turn as room gets short


@dataclass(frozen=True)
class Examples:
    """The programs that a prompt may show besides the parents.

    Attributes:
        good: Programs on the front.
        failed: Recently rejected programs.
    """

    good: Sequence[Program] = ()
    failed: Sequence[Program] = ()


_NO_EXAMPLES = Examples()
_examples = ContextVar("examples", default=_NO_EXAMPLES)  # of the proposal that this thread is making


class Prompted:
    """Writes prompts from templates and reads programs from the replies.

    `initialise`, `mutate`, `crossover` and `explore` are operators. Each uses the template of its name.

    Args:
        brief: What the model is told about the programs to write.
        objectives: The objectives' names and directions.
        situation: A text about what the programs are up against, for every prompt.
        settings: Names the user's templates, and says how many examples a prompt shows.
    """

    def __init__(self, brief: Brief, objectives: Directions, situation: str, settings: Search) -> None:
        self._brief = brief
        self._templates = templates(settings.prompts)
        self._settings = settings
        self._common_variables = {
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

    @contextmanager
    def showing(self, examples: Examples) -> Iterator[None]:
        """Within the block, the operators that this thread calls draw their examples from these."""
        token = _examples.set(examples)
        try:
            yield
        finally:
            _examples.reset(token)

    def initialise(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Ask for a new program, showing the seed and no parent."""
        return self.propose(ask, "initialise", [self._brief.seed], [])

    def mutate(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Ask for an improvement of the first parent."""
        examples = self._draw_examples(parents, rng)
        return self.propose(ask, "mutate", [parents[0].source], examples, parent=parents[0])

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Ask for a program that combines the parents."""
        examples = self._draw_examples(parents, rng)
        return self.propose(ask, "crossover", [parent.source for parent in parents], examples, parents=parents)

    def explore(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Ask for a different approach from the first parent's."""
        examples = self._draw_examples(parents, rng)
        return self.propose(ask, "explore", [parents[0].source], examples, parent=parents[0])

    def repair(self, base: str, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Ask to mend the one parent, a rejected proposal. If it held no program, `base` is what it was to change."""
        [broken] = parents
        source = broken.source or base or self._brief.seed
        return self.propose(ask, "repair", [source], [], broken=broken, source=source)

    def text(self, template: str, /, **variables: object) -> str:
        """Return the template named `template`, filled in with the `variables` and with those that all prompts have."""
        return render(self._templates, template, **self._common_variables, **variables)

    def propose(self, ask: Ask, template: str, shown: list[str], examples: list[Program], **variables: object) -> str:
        """Prompt the model, and return the program in its reply.

        Args:
            ask: Calls the model.
            template: The name of the prompt's template.
            shown: The sources that the prompt shows. Edits in the reply apply to the first.
            examples: Further programs to show, as far as there is room.
            **variables: The template's variables.

        Raises:
            Invalid: The prompt does not fit, or the reply holds no usable program.
        """
        reply, examples = self.fitted(ask, template, examples, "propose", **variables)
        read = folder_in if self._brief.folder else program_in
        return read(reply, self._brief, shown[0], [*shown, *(example.source for example in examples)])

    def fitted(
        self, ask: Ask, template: str, examples: list[Program], purpose: str, **variables: object
    ) -> tuple[str, list[Program]]:
        """Prompt the model with as much as fits. Examples are cut first, then feedback, but never rules or parents.

        Args:
            ask: Calls the model.
            template: The name of the prompt's template.
            examples: Programs to show. The last are cut first.
            purpose: What the call is recorded as.
            **variables: The template's variables.

        Returns:
            The reply, and the examples that its prompt had room for.

        Raises:
            TooLong: Even the shortest prompt does not fit.
        """
        sizes = [(count, _FEEDBACK_LENGTHS[0]) for count in range(len(examples), 0, -1)]
        sizes += [(0, length) for length in _FEEDBACK_LENGTHS]
        room = ask.room
        refusal = None
        refused_length = math.inf
        for size in sizes:
            count, feedback_length = size
            kept = examples[:count]
            good = [example for example in kept if example.valid]
            failed = [example for example in kept if not example.valid]
            prompt = self.text(template, **variables, good=good, failed=failed, notes=feedback_length)
            # The room is an estimate, so the shortest prompt is worth a try unless one as short has been refused.
            is_last_hope = size == sizes[-1] and len(prompt) < refused_length
            if len(prompt) <= room or is_last_hope:
                try:
                    return ask(prompt, purpose), kept
                except TooLong as error:
                    refusal = error
                    refused_length = len(prompt)
                    room = min(len(prompt) * 2 // 3, ask.room)  # the next try is at least a third shorter
        assert refusal
        raise refusal

    def _draw_examples(self, parents: Sequence[Program], rng: Generator) -> list[Program]:
        """Good and failed examples by turns, so that both kinds remain when the list is cut."""
        parent_ids = {parent.id for parent in parents}
        good = _sample(_examples.get().good, self._settings.examples, parent_ids, rng)
        failed = _sample(_examples.get().failed, self._settings.failures, parent_ids, rng)
        return [example for pair in zip_longest(good, failed) for example in pair if example]


def _sample(pool: Sequence[Program], count: int, excluded_ids: set[str], rng: Generator) -> list[Program]:
    indices = rng.choice(len(pool), min(len(pool), count + len(excluded_ids)), replace=False)
    return [pool[index] for index in indices if pool[index].id not in excluded_ids][:count]
