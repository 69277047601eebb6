"""Search with no LLM on a folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from numpy.random import Generator

from coevo.models.calls import Ask
from coevo.records import Brief, Program, pack, unpack
from coevo.variation.languages import is_prose
from coevo.variation.markers import free_lines
from coevo.variation.offline.blind import Blind, Dice
from coevo.variation.offline.python_edits import PythonEdits
from coevo.variation.offline.text_edits import TextEdits


def open_lines(brief: Brief, source: str, blind: bool) -> dict[str, int]:
    """How many lines of each file may change. Blind edits would only garble the prose of a folder that has code."""
    files = unpack(source) if brief.folder else {brief.file: source}
    code = {name: text for name, text in files.items() if not is_prose(name) and text.strip()}
    return {
        name: sum(bool(lines[number - 1].strip()) for number in free_lines(text))
        for name, text in (code if blind and code else files).items()
        for lines in [text.split("\n")]
    }


def editor(brief: Brief) -> "PythonEdits | TextEdits | FolderEdits":
    return FolderEdits(brief) if brief.folder else PythonEdits(brief) if brief.python else TextEdits(brief)


class FolderEdits(Blind):
    def __init__(self, brief: Brief) -> None:
        self.seed, self._brief = brief.seed, brief

    def edit(self, source: str, dice: Dice) -> str:
        return self._in_one_file(source, dice, lambda name, text: editor(self._brief.part(name)).edit(text, dice))

    def crossover(self, parents: Sequence[Program], rng: Generator, ask: Ask) -> str:
        """Each file comes from either parent. If that gives nothing new, one file is crossed."""
        dice, sources = Dice(rng), [parent.source for parent in parents[:2]]
        first, second = map(unpack, sources)
        child = pack({name: dice.pick([text, second.get(name, text)]) for name, text in first.items()})

        def crossed(name: str, text: str) -> str:
            pair = [replace(parents[0], files={"": own}) for own in (text, second.get(name, text))]
            return editor(self._brief.part(name)).crossover(pair, rng, ask)

        return child if child not in sources else self._in_one_file(sources[0], dice, crossed)

    def _in_one_file(self, source: str, dice: Dice, change: Callable[[str, str], str]) -> str:
        files = unpack(source)
        if not (names := [name for name, count in open_lines(self._brief, source, True).items() for _ in range(count)]):
            return source
        return pack(files | {(name := dice.pick(names)): change(name, files[name])})
