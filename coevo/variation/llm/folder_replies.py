"""Reading a reply that changes a folder: by edits, by whole files under headings, and by deletions."""

import re
from collections.abc import Sequence

from coevo.errors import Invalid
from coevo.records import HEADING, UNREADABLE, Brief, pack, unpack
from coevo.variation.brief import defined_in, fences_of
from coevo.variation.languages import is_prose
from coevo.variation.llm import fences
from coevo.variation.llm.choice import resemblance
from coevo.variation.llm.fences import TEXT_TAGS, Original, blocks_in, last_text
from coevo.variation.llm.patches import Edit, applied, check_whole, edits_in
from coevo.variation.llm.replies import without_reasoning
from coevo.variation.llm.sections import DELETION, files_under_headings

_LOOSE_HEADING = re.compile(r"^(?=.{,400}$)[ #*`]*={3,} *(FILE|DELETE): *(.+?) *={3,}[ *`]*$", re.MULTILINE)
_TITLE = re.compile(r"[\s#*`\d.]*(?i:(?:new )?file\W+)?([\w/-]+\.[a-z]{1,5})[\s*`:]*(?:\(new.*)?")  # a lone file name
_PLACEHOLDER = re.compile(r"(?i)\W*|\W*(\w+ ){0,3}(unchanged|omitted|no changes?|same as (before|above))\b.{0,60}")
_MIN_FILE_RESEMBLANCE = 0.3  # for a block with no title to count as a version of a file


def folder_in(reply: str, brief: Brief, base: str, shown: Sequence[str] = ()) -> str:
    """Return the bundle of the folder that a reply describes. Files that the reply leaves out stay as they are.

    Args:
        reply: What the model wrote.
        brief: What the model was told.
        base: The bundle of the folder that the reply changes.
        shown: The bundles in the prompt, whose files the reply may quote.

    Raises:
        Invalid: The reply changes no file or gives only a part of one, or an edit does not apply.
    """
    answer = without_reasoning(reply, brief, base)
    lines = _LOOSE_HEADING.sub(r"=== \1: \2 ===", answer).split("\n")
    fences.check_count(lines)
    old_files = unpack(base)

    edits = edits_in(lines, base)
    files = _edited_files(base, edits, lines)
    edited = {name for name in files if files[name] != old_files.get(name)}
    for edit in reversed(edits):
        del lines[edit.start : edit.end]

    if not any(HEADING.match(line) for line in lines):
        lines = _with_headings(lines, brief, old_files, may_guess=not edits)
    given = files_under_headings(lines, old_files)
    for name, text in _quotes_first(given, shown):
        old_text = old_files.get(name)
        if name not in edited and not _leaves_unchanged(text, old_text):
            files[name] = _ending_like(old_text, text)

    deletions = (DELETION.fullmatch(line) for line in lines)
    deleted = {deletion[1] for deletion in deletions if deletion} & files.keys()
    if not (edits or given or deleted):
        raise Invalid("the reply holds neither SEARCH/REPLACE edits nor a file under `=== FILE: NAME ===`", UNREADABLE)
    return pack({name: text for name, text in files.items() if name not in deleted})


def _edited_files(bundle: str, edits: list[Edit], lines: list[str]) -> dict[str, str]:
    """The files of a bundle after the edits, which stand among the reply's `lines`."""
    has_python = any(name.endswith(".py") for name in unpack(bundle))
    for edit in edits:
        check_whole(edit)
        try:
            bundle = applied(bundle, edit, has_python)
        except Invalid:  # the text may stand in several files, and the reply may have said which
            files = unpack(bundle)
            name = _last_file_mentioned(lines[: edit.start], files)
            if not name:
                raise
            files[name] = applied(files[name], edit, name.endswith(".py"))
            bundle = pack(files)
    return unpack(bundle)


def _quotes_first(given: list[tuple[str, str]], shown: Sequence[str]) -> list[tuple[str, str]]:
    """Order files so that new text overwrites quotes. A quote of another parent's file counts: it is a crossover."""
    folders = [unpack(bundle) for bundle in shown]
    quotes = []
    new = []
    for name, text in given:
        if any(_is_quote(text, folder.get(name)) for folder in folders):
            quotes.append((name, text))
        else:
            new.append((name, text))
    return quotes + new


def _is_quote(text: str, old_text: str | None) -> bool:
    return old_text is not None and old_text.strip("\n") == text


def _leaves_unchanged(text: str, old_text: str | None) -> bool:
    """Whether the text under a heading repeats the file, or is a remark such as "unchanged"."""
    if old_text is None:
        return False
    return _is_quote(text, old_text) or bool(_PLACEHOLDER.fullmatch(text))


def _ending_like(old_text: str | None, text: str) -> str:
    """A file's new text, with a final newline unless the old text did without."""
    if not text.strip():
        return ""
    if old_text and not old_text.endswith("\n"):
        return text
    return text + "\n"


def _with_headings(lines: list[str], brief: Brief, files: dict[str, str], may_guess: bool) -> list[str]:
    """Give headings to the code blocks of a reply that has none.

    A block is named by the line before it. If none is, and with `may_guess`, each goes to the file that it resembles.
    """

    def original_of(start: int, tag: str) -> Original:
        name = _file_mentioned(last_text(lines[:start]), files)
        if name and tag in ("", *TEXT_TAGS, *fences_of(brief.part(name))):
            return Original(name, files[name])
        return Original("document.md") if tag in ("markdown", "md") else Original()

    named = {}  # file names, by the index of a block's first line
    guessed = {}
    for block in blocks_in(lines, original_of):
        line_before = last_text(lines[: block.start])
        title = _TITLE.fullmatch(line_before)
        name = _file_mentioned(line_before, files)
        if title and not name:  # a new file
            name = title[1]
        if name and _is_version_of(brief.part(name), block, titled=bool(title)):
            named[block.start] = name
        elif may_guess and (name := _likeliest_file(block, brief, files)):
            guessed[block.start] = name

    names = named or guessed
    headed = []
    for index, line in enumerate(lines):
        if index in names:
            headed += [f"=== FILE: {names[index]} ===", line.strip()]
        else:
            headed.append(line)
    return headed


def _likeliest_file(block: fences.Block, brief: Brief, files: dict[str, str]) -> str | None:
    names = [name for name in files if _is_version_of(brief.part(name), block, titled=False)]
    return max(names, key=lambda name: resemblance(block.text, files[name]), default=None)


def _is_version_of(file: Brief, block: fences.Block, titled: bool) -> bool:
    """Whether a block is that file, and not an example of its use. It is `titled` if a lone file name precedes it."""
    tag_fits = block.tag in ("", "text", *fences_of(file))
    if titled:
        return tag_fits or is_prose(file.file)
    if not tag_fits:
        return False
    shared_names = defined_in(file, block.text) & defined_in(file, file.seed)
    return bool(shared_names) or resemblance(block.text, file.seed) > _MIN_FILE_RESEMBLANCE


def _file_mentioned(line: str, files: dict[str, str]) -> str | None:
    """The file that a line speaks of, if there is exactly one."""
    names = [name for name in files if re.search(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)", line)]
    return names[0] if len(names) == 1 else None


def _last_file_mentioned(lines: list[str], files: dict[str, str]) -> str | None:
    for line in reversed(lines):
        if name := _file_mentioned(line, files):
            return name
    return None
