"""SEARCH/REPLACE edits: finding them in a reply, and applying them."""

import re
import textwrap
from dataclasses import dataclass, field

from coevo.errors import Invalid
from coevo.records import UNREADABLE

MAX_EDITS = 500
_SEARCH, _DIVIDER, _REPLACE = (re.compile(mark) for mark in (r"<{5,9} ?SEARCH", r"={5,9}", r">{5,9} ?REPLACE"))
_BEGUN = re.compile(r"<{5,9} ?(S|SE|SEA|SEAR|SEARC)?")


@dataclass
class Edit:
    start: int  # its lines in the reply
    end: int = 0
    search: list[str] = field(default_factory=list)
    replace: list[str] = field(default_factory=list)


def edits_in(lines: list[str], parent: str) -> list[Edit]:
    """Those that the parent holds as examples are its text, and no edits."""
    edits: list[Edit] = []
    part = None  # 0 inside SEARCH, 1 inside REPLACE
    for at, line in enumerate(lines):
        if part is None:
            if _SEARCH.fullmatch(line.strip()):
                edits.append(Edit(at))
                part = 0
        elif (_DIVIDER, _REPLACE)[part].fullmatch(line.strip()):
            part, edits[-1].end = 1 if part == 0 else None, at + 1
        else:
            (edits[-1].search, edits[-1].replace)[part].append(line.rstrip())
    if part is not None:
        raise Invalid(f"an edit lacks its {('=======', '>>>>>>> REPLACE')[part]} line", UNREADABLE)
    if edits and _BEGUN.fullmatch("\n".join(lines).rstrip().rpartition("\n")[2]):
        raise Invalid("the reply is cut short at the start of an edit", UNREADABLE)
    if len(edits) > MAX_EDITS:
        raise Invalid(f"the reply has more than {MAX_EDITS} edits; give the whole program instead", UNREADABLE)
    text = "\n".join(line.rstrip() for line in parent.split("\n"))
    own = [edit for edit in edits if "\n".join([lines[edit.start].rstrip(), *edit.search, ""]) not in text]
    return [_divided(edit, lines, text) for edit in own]


def _divided(edit: Edit, lines: list[str], parent: str) -> Edit:
    """A heading's underline looks like the divider, so SEARCH goes on for as long as it quotes the parent."""
    body = [line.rstrip() for line in lines[edit.start + 1 : edit.end - 1]]
    divider = len(edit.search)
    for at in range(divider + 1, len(body)):
        if _DIVIDER.fullmatch(body[at].strip()):
            if "\n".join(body[:at]).strip("\n") not in parent:
                break
            divider = at
    return Edit(edit.start, edit.end, body[:divider], body[divider + 1 :])


def check_whole(edit: Edit) -> None:
    """For a document, which has no syntax that the marks of a second edit would break."""
    if any(_SEARCH.fullmatch(line.strip()) for line in edit.replace):
        raise Invalid("an edit lacks its >>>>>>> REPLACE line", UNREADABLE)


def applied(source: str, search: list[str], replace: list[str], python: bool) -> str:
    """Match whole lines as they are, then at another indent, then as part of a line. In `python`, // is no comment."""
    lines, needle = [line.rstrip() for line in source.split("\n")], "\n".join(search).strip("\n")
    if not needle:
        raise Invalid("an edit's SEARCH part is empty; quote the lines to replace", UNREADABLE)
    count = needle.count("\n") + 1
    first = needle.split("\n", 1)[0].strip()
    windows = {i: "\n".join(lines[i : i + count]) for i, line in enumerate(lines) if line.strip().startswith(first)}
    bare, flush = textwrap.dedent(needle), {i: textwrap.dedent(window) for i, window in windows.items()}
    rests = {i: window.removeprefix(bare) for i, window in flush.items() if window.startswith(bare)}
    hits = [i for i, window in windows.items() if window == needle] or [i for i, rest in rests.items() if not rest]
    if needle[0].isspace():  # an indent says that the text begins a line, so no more than a comment may follow it
        hits = hits or [i for i, rest in rests.items() if rest.lstrip().startswith("#" if python else ("#", "//"))]
        hits = [i for i in hits if windows[i].startswith(needle)] or hits
    if len(hits) == 1:
        [at], original = hits, source.split("\n")
        moved = _moved(replace, _indent(needle), _indent(windows[at]))
        if comment := rests.get(at):
            moved[-1:] = ["".join(moved[-1:]) + comment]
        return "\n".join(original[:at] + moved + original[at + count :])
    words = [] if needle[0].isspace() else list(re.finditer(rf"(?<![\w.]){re.escape(needle)}(?![\w.])", source))
    if not hits and len(words) == 1:
        return source[: words[0].start()] + "\n".join(replace).strip() + source[words[0].end() :]
    found = len(hits or words)
    problem = f"is ambiguous: it matches {found} places" if found else "is not in the program"
    raise Invalid(f"the SEARCH text that starts with {first[:80]!r} {problem}", UNREADABLE)


def _moved(replace: list[str], theirs: str, ours: str) -> list[str]:
    """From the reply's indent to the program's. A line may stand further left than what it replaces."""
    if theirs.startswith(ours):
        return [line.removeprefix(theirs[len(ours) :]) for line in replace]
    return [line and ours + line.removeprefix(theirs) if line.startswith(theirs) else line for line in replace]


def _indent(text: str) -> str:
    return min((line[: len(line) - len(line.lstrip())] for line in text.split("\n") if line), key=len)
