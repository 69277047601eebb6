"""Search with no LLM on any language but Python: blind edits of tokens and lines between the markers."""

import re
from collections.abc import Sequence

from numpy.random import Generator
from pygments.token import Name, Number, Operator

from coevo.models.calls import Ask
from coevo.records import Brief, Program
from coevo.variation import languages
from coevo.variation.markers import free_lines
from coevo.variation.offline.blind import Blind, Dice

_FAMILIES = ("+-*", "<>")
_NUMBER = re.compile(r"\d{1,15}(\.\d{0,15})?")


class TextEdits(Blind):
    def __init__(self, brief: Brief) -> None:
        self.seed, self._file = brief.seed, brief.file
        self._prose = languages.is_prose(brief.file)

    def edit(self, source: str, dice: Dice) -> str:
        if dice.chance(0.25):
            return self._edit_lines(source, dice)
        if not (sites := self._sites(source)):
            return source
        at, kind, text = dice.pick([site for site in sites for _ in range(4 if _NUMBER.fullmatch(site[2]) else 1)])
        others = [other for _, other_kind, other in sites + self._sites(self.seed) if other_kind is kind]
        if _NUMBER.fullmatch(text):
            new = repr(abs(dice.nudge(float(text) if "." in text else int(text))))
        elif self._prose:
            new = dice.pick(["", f"{text} {dice.pick(others)}", dice.pick(others), dice.respell(text, self.seed)])
        else:
            new = dice.pick(next((family for family in _FAMILIES if text in family), others))
        return source[:at] + new + source[at + len(text) + (not new and source[at + len(text) :][:1] == " ") :]

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Where the two differ, each run of words comes from one or the other."""
        dice = Dice(rng)
        first, second = (re.findall(r"\s+|\S+", parent.source) for parent in parents[:2])
        child = "".join(dice.mix(first, second))
        return self.edit(child, dice) if child in (parents[0].source, parents[1].source) else child

    def _sites(self, source: str) -> list[tuple[int, object, str]]:
        free = free_lines(source)
        return [
            (at, kind, text)
            for at, kind, text in languages.tokens(source, self._file)
            if source.count("\n", 0, at) + 1 in free
            and (kind is Name or kind in Number or (kind in Operator and any(text in family for family in _FAMILIES)))
        ]

    def _edit_lines(self, source: str, dice: Dice) -> str:
        """Delete, copy or move a line that opens and closes its own brackets."""
        lines = source.split("\n")
        whole = [
            number - 1
            for number in sorted(free_lines(source))
            if (line := lines[number - 1]).strip()
            and all(line.count(a) == line.count(b) for a, b in ("()", "{}", "[]"))
        ]
        if whole:
            line = lines[dice.pick(whole)] if dice.chance(0.5) else lines.pop(dice.pick(whole))
            if len(lines) > source.count("\n") or dice.chance(0.5):
                lines.insert(dice.pick(whole), line)
        return "\n".join(lines)
