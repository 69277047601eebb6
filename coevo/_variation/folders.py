"""Changing a folder: by a model's reply, or blindly."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from numpy.random import Generator

from coevo._bundles import HEADING, pack, unpack
from coevo._errors import Invalid
from coevo._models.calls import Ask
from coevo._records import UNREADABLE, Program
from coevo._variation.blind import Blind, Dice
from coevo._variation.brief import Brief
from coevo._variation.languages import is_prose
from coevo._variation.markers import free_lines
from coevo._variation.python_edits import PythonEdits
from coevo._variation.replies import applied, blocks_in, edits_in, resemblance, without_reasoning
from coevo._variation.text_edits import TextEdits

_DELETE = re.compile(r"^=== DELETE: (.+) ===$\n?", re.MULTILINE)
_LOOSE_HEADING = re.compile(r"^[ #*`]*={3,} *(FILE|DELETE): *(.+?) *={3,}[ *`]*$", re.MULTILINE)
_TITLE = re.compile(r"[\s#*`\d.]*(?i:(?:new )?file\W+)?([\w-]+(?:[./][\w-]+)+)[\s*`:]*(?:\(new.*)?")
_PLACEHOLDER = re.compile(r"(?i)\W*((file |is )*unchanged|no changes?|same as before)?\W*")
_WRAPPED = re.compile(r"\s*(`{3,})\w*\n(.*)\n\1\s*", re.DOTALL)


def folder_in(reply: str, brief: Brief, base: str, shown: Sequence[str] = ()) -> str:
    """The child that a reply describes, by edits, by whole files or by both. Files that it leaves out stay."""
    lines = _LOOSE_HEADING.sub(r"=== \1: \2 ===", without_reasoning(reply, base)).split("\n")
    before, edits = unpack(base), edits_in(lines)
    for edit in edits:
        try:
            base = applied(base, edit.search, edit.replace)
        except Invalid:  # it may stand in several files, and the reply may have said which
            files = unpack(base)
            if not (name := next(filter(None, (_named(line, files) for line in lines[: edit.start][::-1])), None)):
                raise
            base = pack(files | {name: applied(files[name], edit.search, edit.replace)})
    for edit in reversed(edits):
        del lines[edit.start : edit.end]
    files, given = unpack(base), list(_whole_files(lines, brief, before, guess=not edits))
    versions = [unpack(source) for source in shown]
    # A quote of another parent's file counts, since that is a crossover; but any new text wins over it.
    for name, text in sorted(given, key=lambda pair: not any(_same(own.get(pair[0]), pair[1]) for own in versions)):
        if not (_same(before.get(name), text) or (name in before and _PLACEHOLDER.fullmatch(text))):
            ending = "\n" * (before.get(name) or "\n").endswith("\n")
            files[name] = text.strip("\n") + ending if text.strip() else ""
    doomed = [name for name in _DELETE.findall("\n".join(lines)) if name in files]
    if not (edits or given or doomed):
        raise Invalid("the reply holds neither SEARCH/REPLACE edits nor a file under `=== FILE: NAME ===`", UNREADABLE)
    return pack({name: text for name, text in files.items() if name not in doomed})


def _whole_files(lines: list[str], brief: Brief, files: dict[str, str], guess: bool) -> Iterator[tuple[str, str]]:
    blocks, nameless = blocks_in(lines), []
    for at, tag, text in blocks or [(0, "", "\n".join(lines))] * any(map(HEADING.match, lines)):
        if HEADING.search(text):
            for name, own in unpack(_DELETE.sub("", text)).items():
                yield name, found[2] if not is_prose(name) and (found := _WRAPPED.fullmatch(own)) else own
            continue
        lead = next((line for line in lines[:at][::-1] if line.strip()), "")
        title = HEADING.match(lead) or _TITLE.fullmatch(lead)
        if (named := _named(lead, files) or (title and title[1])) and _fits(brief.part(named), tag, text, bool(title)):
            yield named, text
            guess = False
        elif not _DELETE.search(text):
            nameless.append((tag, text))
    for tag, text in nameless if guess and not any(map(HEADING.match, lines)) else ():
        fitting = [name for name in files if _fits(brief.part(name), tag, text, False)]
        if fitting:
            yield max(fitting, key=lambda name: resemblance(text, files[name])), text


def _named(line: str, files: dict[str, str]) -> str | None:
    """The one file that a line speaks of."""
    found = [name for name in files if re.search(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)", line)]
    return found[0] if len(found) == 1 else None


def _fits(part: Brief, tag: str, text: str, titled: bool) -> bool:
    """Whether a block is that file, and not an example of its use."""
    if tag not in ("", "text", *part.fences) and not (titled and is_prose(part.file)):
        return False
    return titled or bool(part.defined(text) & part.defined(part.seed)) or resemblance(text, part.seed) > 0.3


def _same(old: str | None, new: str) -> bool:
    return old is not None and old.strip("\n") == new.strip("\n")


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
