"""Blind edits of a folder, one file at a time, and the choice of the right editor for a file."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from coevo.protocols import Ask
from coevo.records import Brief, Program, pack, unpack
from coevo.variation.languages import is_prose
from coevo.variation.markers import free_lines
from coevo.variation.offline.blind import Blind, Dice
from coevo.variation.offline.python_edits import PythonEdits
from coevo.variation.offline.text_edits import TextEdits


def editor(brief: Brief) -> Blind:
    """Return the offline operators for the kind of program that `brief` describes."""
    if brief.folder:
        return FolderEdits(brief)
    if brief.python:
        return PythonEdits(brief.seed)
    return TextEdits(brief)


def open_lines(brief: Brief, source: str, blind: bool) -> dict[str, int]:
    """Count the lines that may change and are not blank.

    Args:
        brief: Tells whether the program is a folder, and else the name of its file.
        source: The program, or a folder's bundle.
        blind: Whether the edits are blind. Those would only garble prose, so a folder that has code leaves it out.

    Returns:
        The count for each file, by its name.
    """
    files = unpack(source) if brief.folder else {brief.file: source}
    code = {name: text for name, text in files.items() if not is_prose(name) and text.strip()}
    if blind and code:
        files = code
    return {name: _count_open_lines(text) for name, text in files.items()}


def _count_open_lines(text: str) -> int:
    lines = text.split("\n")
    return sum(1 for number in free_lines(text) if lines[number - 1].strip())


class FolderEdits(Blind):
    """The offline operators for a folder. Each edit goes to one file, which is picked by its number of open lines."""

    def __init__(self, brief: Brief) -> None:
        super().__init__(brief.seed)
        self._brief = brief

    def edit(self, source: str, dice: Dice) -> str:
        name = self._pick_file(source, dice)
        if name is None:
            return source
        files = unpack(source)
        files[name] = editor(self._brief.part(name)).edit(files[name], dice)
        return pack(files)

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Take each file from either parent. If that gives nothing new, cross the two versions of one file."""
        dice = Dice(rng)
        sources = [parent.source for parent in parents[:2]]
        files, other_files = map(unpack, sources)
        versions = {name: (text, other_files.get(name, text)) for name, text in files.items()}
        child = pack({name: dice.pick(texts) for name, texts in versions.items()})
        if child not in sources:
            return child
        name = self._pick_file(sources[0], dice)
        if name is None:
            return sources[0]
        one_file_parents = [replace(parents[0], files={"": text}) for text in versions[name]]
        files[name] = editor(self._brief.part(name)).crossover(one_file_parents, rng, ask)
        return pack(files)

    def _pick_file(self, source: str, dice: Dice) -> str | None:
        counts = open_lines(self._brief, source, blind=True)
        return dice.pick_weighted(counts.items()) if any(counts.values()) else None
