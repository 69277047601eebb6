"""Getting a folder out of a reply."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from coevo.errors import Invalid
from coevo.records import HEADING, UNREADABLE, Brief, pack, unpack
from coevo.variation.brief import defined_in, fences_of, naming
from coevo.variation.languages import is_document, is_prose
from coevo.variation.llm import fences
from coevo.variation.llm.fences import TEXT_TAGS, Original, blocks_in
from coevo.variation.llm.patches import applied, check_whole, edits_in
from coevo.variation.llm.replies import resemblance, without_reasoning

_DELETE = re.compile(r"=== DELETE: (.+) ===")
_LOOSE_HEADING = re.compile(r"^(?=.{,400}$)[ #*`]*={3,} *(FILE|DELETE): *(.+?) *={3,}[ *`]*$", re.MULTILINE)
_TITLE = re.compile(r"[\s#*`\d.]*(?i:(?:new )?file\W+)?([\w/-]+\.[a-z]{1,5})[\s*`:]*(?:\(new.*)?")
_PLACEHOLDER = re.compile(r"(?i)\W*|\W*(\w+ ){0,3}(unchanged|omitted|no changes?|same as (before|above))\b.{0,60}")
_FENCE = re.compile(r"(`{3,}) ?([\w+#-]*) *")


def folder_in(reply: str, brief: Brief, base: str, shown: Sequence[str] = ()) -> str:
    """The child that a reply describes, by edits, by whole files or by both. Files that it leaves out stay."""
    lines = _LOOSE_HEADING.sub(r"=== \1: \2 ===", without_reasoning(reply, brief, base)).split("\n")
    fences.check_count(lines)
    before, edits = unpack(base), edits_in(lines, base)
    for edit in edits:
        check_whole(edit)
        try:
            base = applied(base, edit.search, edit.replace, any(name.endswith(".py") for name in before))
        except Invalid:  # it may stand in several files, and the reply may have said which
            files = unpack(base)
            if not (name := next(filter(None, (_named(line, files) for line in lines[: edit.start][::-1])), None)):
                raise
            base = pack(files | {name: applied(files[name], edit.search, edit.replace, name.endswith(".py"))})
    for edit in reversed(edits):
        del lines[edit.start : edit.end]
    if not any(map(HEADING.match, lines)):
        lines = _with_headings(lines, brief, before, guess=not edits)
    files, given, versions = unpack(base), list(_sections(lines, before)), [unpack(source) for source in shown]
    edited = {name for name in files if files[name] != before.get(name)}
    # A quote of another parent's file counts, since that is a crossover; but any new text wins over it.
    for name, text in sorted(given, key=lambda pair: not any(_same(own.get(pair[0]), pair[1]) for own in versions)):
        if not (name in edited or _same(before.get(name), text) or (name in before and _PLACEHOLDER.fullmatch(text))):
            ending = "\n" * (before.get(name) or "\n").endswith("\n")
            files[name] = text + ending if text.strip() else ""
    doomed = [found[1] for found in map(_DELETE.fullmatch, lines) if found and found[1] in files]
    if not (edits or given or doomed):
        raise Invalid("the reply holds neither SEARCH/REPLACE edits nor a file under `=== FILE: NAME ===`", UNREADABLE)
    return pack({name: text for name, text in files.items() if name not in doomed})


def _sections(lines: list[str], parents: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each heading's file. A heading may stand inside a code block, before one, or in the open."""
    starts = [at for at, line in enumerate(lines) if HEADING.match(line) or _DELETE.fullmatch(line)]
    outer, closed = "", -1  # the fence that is open, and the line of the last that closed
    for start, end in pairwise([*starts, len(lines)]):
        lead = max((at for at in range(closed + 1, start) if lines[at].strip()), default=start)
        outer = outer or ((opening := _FENCE.fullmatch(lines[lead])) and opening[1]) or ""
        name = heading[1] if (heading := HEADING.match(lines[start])) else ""
        first, prose = next((at for at in range(start + 1, end) if lines[at].strip()), end), is_prose(name)
        own = _FENCE.fullmatch(lines[first]) if first < end and name else None
        own = own if own and (own[2] in ("markdown", "md", "text") or not (outer and (prose or not own[2]))) else None
        fence = own[1] if own else outer or "```" * (not prose)
        body = lines[first + bool(own) : end]
        with naming(name):
            original = Original(name or "program.py", parents.get(name, ""))
            cut = _closing(body, fence, original, bool(own or outer), end == len(lines)) if fence else None
        if cut is not None:
            body, closed = body[:cut], first + bool(own) + cut - (not (own or outer))
            outer = outer if own and not any(line.strip() == outer for line in lines[closed + 1 : end]) else ""
        elif not fence and sum(map(bool, map(_FENCE.fullmatch, body))) % 2 and _FENCE.fullmatch(body[-1]):
            body = body[:-1]  # it opens the next file's block
        else:
            closed = end - 1
        if name:
            yield name, unpack("\n".join([lines[start], *body, ""]))[name].strip("\n")


def _closing(body: list[str], fence: str, original: Original, fenced: bool, last: bool) -> int | None:
    """The line that ends a file's block. Unless the file is the reply's `last`, the next heading may end it."""
    marks = [at for at in fences.fence_lines(body, fence, original.name) if _FENCE.fullmatch(body[at])]
    if not (fenced and is_document(original.name)):
        cut = marks[0] if marks else None
    elif (cut := fences.closing(body, fence, original)) is not None:
        if body[cut].strip("` \t"):
            raise Invalid("the fence that closes its block must stand on a line of its own", UNREADABLE)
        after = body[cut + 1 :]
        fences.check_nothing_left_out("\n".join(body[:cut]), fences.outside(blocks_in(after), after), original.text)
    elif not last and marks and marks[-1] == len(body) - 1 and body[-1].strip("` "):
        cut = marks[-1]  # it opens the next file's block
    if cut is None and fenced and last:
        fences.check_ending("\n".join(body), original.name)
    return cut


def _with_headings(lines: list[str], brief: Brief, files: dict[str, str], guess: bool) -> list[str]:
    """A block is named by the line before it. If none is, each goes to the file that it resembles."""

    def lead_of(start: int) -> str:
        return next((line for line in reversed(lines[:start]) if line.strip()), "")

    def original_of(start: int, tag: str) -> Original:
        name = _named(lead_of(start), files) or ""
        if name and tag in ("", *TEXT_TAGS, *fences_of(brief.part(name))):
            return Original(name, files[name])
        return Original("document.md") if tag in ("markdown", "md") else Original()

    names, guesses = {}, {}
    for at, _, tag, text, _ in blocks_in(lines, original_of):
        lead = lead_of(at)
        title = _TITLE.fullmatch(lead)
        if (named := _named(lead, files) or (title and title[1])) and _fits(brief.part(named), tag, text, bool(title)):
            names[at] = named
        elif guess and (fitting := [name for name in files if _fits(brief.part(name), tag, text, False)]):
            guesses[at] = max(fitting, key=lambda name: resemblance(text, files[name]))
    names, headed = names or guesses, []
    for at, line in enumerate(lines):
        headed += [f"=== FILE: {names[at]} ===", line.strip()] if at in names else [line]
    return headed


def _named(line: str, files: dict[str, str]) -> str | None:
    """The one file that a line speaks of."""
    found = [name for name in files if re.search(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)", line)]
    return found[0] if len(found) == 1 else None


def _fits(part: Brief, tag: str, text: str, titled: bool) -> bool:
    """Whether a block is that file, and not an example of its use."""
    if tag not in ("", "text", *fences_of(part)) and not (titled and is_prose(part.file)):
        return False
    return titled or bool(defined_in(part, text) & defined_in(part, part.seed)) or resemblance(text, part.seed) > 0.3


def _same(old: str | None, new: str) -> bool:
    return old is not None and old.strip("\n") == new
