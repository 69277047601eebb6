"""SEARCH/REPLACE edits: finding them in a reply, and applying them."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from coevo.errors import Invalid
from coevo.records import UNREADABLE

MAX_EDITS = 500
_MAX_QUOTED_CHARACTERS = 80  # of a SEARCH text that cannot be applied
_SEARCH = re.compile(r"<{5,9} ?SEARCH")
_DIVIDER = re.compile(r"={5,9}")
_REPLACE = re.compile(r">{5,9} ?REPLACE")
_UNFINISHED_SEARCH = re.compile(r"<{5,9} ?(S|SE|SEA|SEAR|SEARC)?")


@dataclass(frozen=True)
class Edit:
    """One SEARCH/REPLACE edit.

    Attributes:
        start: The index of its first line in the reply.
        end: The index after its last line.
        search: The lines to look for.
        replace: The lines to put in their place.
    """

    start: int
    end: int
    search: list[str]
    replace: list[str]


def edits_in(lines: list[str], parent: str) -> list[Edit]:
    """Return the edits among a reply's `lines`. One that the `parent` holds as an example is text, and no edit.

    Raises:
        Invalid: An edit is incomplete, or there are too many.
    """
    edits = list(_scan(lines))
    last_line = "\n".join(lines).rstrip().rpartition("\n")[2]
    if edits and _UNFINISHED_SEARCH.fullmatch(last_line):
        raise Invalid("the reply is cut short at the start of an edit", UNREADABLE)
    if len(edits) > MAX_EDITS:
        raise Invalid(f"the reply has more than {MAX_EDITS} edits; give the whole program instead", UNREADABLE)
    parent = "\n".join(line.rstrip() for line in parent.split("\n"))
    return [_redivided(edit, lines, parent) for edit in edits if not _is_example(edit, lines, parent)]


def _scan(lines: list[str]) -> Iterator[Edit]:
    """The edits, each divided at the first line that looks like the divider."""
    start = _find(_SEARCH, lines, 0)
    while start is not None:
        divider = _find(_DIVIDER, lines, start + 1)
        if divider is None:
            raise Invalid("an edit lacks its ======= line", UNREADABLE)
        last = _find(_REPLACE, lines, divider + 1)
        if last is None:
            raise Invalid("an edit lacks its >>>>>>> REPLACE line", UNREADABLE)
        yield _edit_at(lines, start, divider, last + 1)
        start = _find(_SEARCH, lines, last + 1)


def _find(mark: re.Pattern[str], lines: list[str], start: int) -> int | None:
    return next((index for index in range(start, len(lines)) if mark.fullmatch(lines[index].strip())), None)


def _edit_at(lines: list[str], start: int, divider: int, end: int) -> Edit:
    search = [line.rstrip() for line in lines[start + 1 : divider]]
    replace = [line.rstrip() for line in lines[divider + 1 : end - 1]]
    return Edit(start, end, search, replace)


def _is_example(edit: Edit, lines: list[str], parent: str) -> bool:
    return "\n".join([lines[edit.start].rstrip(), *edit.search, ""]) in parent


def _redivided(edit: Edit, lines: list[str], parent: str) -> Edit:
    """A heading's underline looks like the divider, so let SEARCH go on for as long as it quotes the parent."""
    first_divider = edit.start + 1 + len(edit.search)
    for index in range(first_divider + 1, edit.end - 1):
        if _DIVIDER.fullmatch(lines[index].strip()):
            longer = _edit_at(lines, edit.start, index, edit.end)
            if "\n".join(longer.search).strip("\n") not in parent:
                break
            edit = longer
    return edit


def check_whole(edit: Edit) -> None:
    """Raise Invalid if an edit runs on into the next. In a document, no syntax error would show that later."""
    if any(_SEARCH.fullmatch(line.strip()) for line in edit.replace):
        raise Invalid("an edit lacks its >>>>>>> REPLACE line", UNREADABLE)


def applied(source: str, edit: Edit, python: bool) -> str:
    """Return the source with an edit made.

    The SEARCH text is looked for as whole lines, then as whole lines at another indent, then as a part of a line.

    Args:
        source: The text to change.
        edit: The change.
        python: Whether the text is Python, in which `//` begins no comment.

    Raises:
        Invalid: The SEARCH text is empty, or does not match exactly one place.
    """
    search = "\n".join(edit.search).strip("\n")
    if not search:
        raise Invalid("an edit's SEARCH part is empty; quote the lines to replace", UNREADABLE)
    matches = _line_matches(source, search, python)
    if len(matches) == 1:
        return _with_lines_replaced(source, matches[0], search, edit.replace)
    count = len(matches)
    if not matches and not search[0].isspace():  # an indent says that the text begins a line
        phrases = list(re.finditer(rf"(?<![\w.]){re.escape(search)}(?![\w.])", source))
        if len(phrases) == 1:
            return source[: phrases[0].start()] + "\n".join(edit.replace).strip() + source[phrases[0].end() :]
        count = len(phrases)
    problem = f"is ambiguous: it matches {count} places" if count else "is not in the program"
    quote = _first_line(search)[:_MAX_QUOTED_CHARACTERS]
    raise Invalid(f"the SEARCH text that starts with {quote!r} {problem}", UNREADABLE)


@dataclass(frozen=True)
class _Match:
    """Lines of a program that may be what a SEARCH text means."""

    start: int  # the index of the first
    text: str
    rest: str | None  # what follows the SEARCH text, indents aside; None if the lines do not begin with it


def _line_matches(source: str, search: str, python: bool) -> list[_Match]:
    """The places where whole lines match, under the strictest rule that finds any."""
    lines = [line.rstrip() for line in source.split("\n")]
    length = search.count("\n") + 1
    first_line = _first_line(search)
    dedented_search = textwrap.dedent(search)
    candidates = []
    for start, line in enumerate(lines):
        if line.strip().startswith(first_line):
            text = "\n".join(lines[start : start + length])
            dedented = textwrap.dedent(text)
            rest = dedented.removeprefix(dedented_search) if dedented.startswith(dedented_search) else None
            candidates.append(_Match(start, text, rest))

    matches = [match for match in candidates if match.text == search]
    if not matches:
        matches = [match for match in candidates if match.rest == ""]
    if not search[0].isspace():
        return matches
    # An indent says that the text begins a line, so no more than a comment may follow it.
    if not matches:
        comment_signs = ("#",) if python else ("#", "//")
        matches = [match for match in candidates if match.rest and match.rest.lstrip().startswith(comment_signs)]
    at_same_indent = [match for match in matches if match.text.startswith(search)]
    return at_same_indent or matches


def _with_lines_replaced(source: str, match: _Match, search: str, replace: list[str]) -> str:
    new = _reindented(replace, _indent_of(search), _indent_of(match.text))
    if match.rest:  # a comment, which stays at the end of the last line
        last_line = new.pop() if new else ""
        new.append(last_line + match.rest)
    lines = source.split("\n")
    end = match.start + search.count("\n") + 1
    return "\n".join([*lines[: match.start], *new, *lines[end:]])


def _reindented(lines: list[str], reply_indent: str, program_indent: str) -> list[str]:
    """Move lines from the reply's indent to the program's. A line may stand further left than what it replaces."""
    if reply_indent.startswith(program_indent):
        excess = reply_indent.removeprefix(program_indent)
        return [line.removeprefix(excess) for line in lines]
    return [
        program_indent + line.removeprefix(reply_indent) if line and line.startswith(reply_indent) else line
        for line in lines
    ]


def _first_line(text: str) -> str:
    return text.partition("\n")[0].strip()


def _indent_of(text: str) -> str:
    """The shortest indent of any line."""
    return min((line.removesuffix(line.lstrip()) for line in text.split("\n") if line), key=len)
