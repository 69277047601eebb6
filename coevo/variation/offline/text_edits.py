"""Blind edits of the tokens and lines between the markers, for prose and for any language but Python."""

import re
from collections.abc import Sequence
from typing import Any

from numpy.random import Generator
from pygments.token import Name, Number, Operator

from coevo.protocols import Ask
from coevo.records import Brief, Program
from coevo.variation import languages
from coevo.variation.languages import Token
from coevo.variation.markers import free_lines
from coevo.variation.offline.blind import Blind, Dice

_OPERATOR_FAMILIES = ("+-*", "<>")  # an operator is only replaced by another of its family
_NUMBER = re.compile(r"\d{1,15}(\.\d{0,15})?")
_NUMBER_WEIGHT = 4  # where any other token has 1


class TextEdits(Blind):
    """The offline operators for one file that is not Python."""

    def __init__(self, brief: Brief) -> None:
        super().__init__(brief.seed)
        self._file = brief.file
        self._is_prose = languages.is_prose(brief.file)

    def edit(self, source: str, dice: Dice) -> str:
        if dice.chance(0.25):
            return _edit_line(source, dice)
        return self._edit_token(source, dice)

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Take each run of words in which the parents differ from either. If that gives nothing new, make an edit."""
        dice = Dice(rng)
        sources = [parent.source for parent in parents[:2]]
        first, second = (re.findall(r"\s+|\S+", source) for source in sources)
        child = "".join(dice.mix(first, second))
        return self.edit(child, dice) if child in sources else child

    def _edit_token(self, source: str, dice: Dice) -> str:
        tokens = self._editable_tokens(source)
        if not tokens:
            return source
        weights = [_NUMBER_WEIGHT if _NUMBER.fullmatch(text) else 1 for _, _, text in tokens]
        start, kind, text = dice.pick_weighted(zip(tokens, weights, strict=True))
        known = tokens + self._editable_tokens(self.seed)
        same_kind = [other for _, other_kind, other in known if other_kind is kind]
        new = self._replacement(text, same_kind, dice)
        rest = source[start + len(text) :]
        if not new:
            rest = rest.removeprefix(" ")
        return source[:start] + new + rest

    def _replacement(self, text: str, same_kind: list[str], dice: Dice) -> str:
        if _NUMBER.fullmatch(text):
            number = float(text) if "." in text else int(text)
            return repr(abs(dice.nudge(number)))
        if self._is_prose:
            extended = f"{text} {dice.pick(same_kind)}"
            other_word = dice.pick(same_kind)
            respelt = dice.respell(text, self.seed)
            return dice.pick(["", extended, other_word, respelt])
        if family := _family_of(text):
            return dice.pick(family)
        return dice.pick(same_kind)

    def _editable_tokens(self, source: str) -> list[Token]:
        free = free_lines(source)
        return [
            (start, kind, text)
            for start, kind, text in languages.tokens(source, self._file)
            if _is_editable(kind, text) and source.count("\n", 0, start) + 1 in free
        ]


def _is_editable(kind: Any, text: str) -> bool:
    return kind is Name or kind in Number or (kind in Operator and _family_of(text) is not None)


def _family_of(operator: str) -> str | None:
    return next((family for family in _OPERATOR_FAMILIES if operator in family), None)


def _edit_line(source: str, dice: Dice) -> str:
    """Copy, move or delete a line that closes all the brackets that it opens."""
    lines = source.split("\n")
    indices = [number - 1 for number in sorted(free_lines(source)) if _is_self_contained(lines[number - 1])]
    if not indices:
        return source
    if dice.chance(0.5):
        copied = lines[dice.pick(indices)]
        lines.insert(dice.pick(indices), copied)
    else:
        removed = lines.pop(dice.pick(indices))
        if dice.chance(0.5):
            lines.insert(dice.pick(indices), removed)
    return "\n".join(lines)


def _is_self_contained(line: str) -> bool:
    balanced = all(line.count(opening) == line.count(closing) for opening, closing in ("()", "{}", "[]"))
    return balanced and bool(line.strip())
