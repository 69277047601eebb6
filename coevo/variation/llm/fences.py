"""Finding the code blocks of a reply, although the program in one may hold fences of its own."""

import re
import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

from coevo.errors import Invalid
from coevo.records import UNREADABLE
from coevo.variation import languages
from coevo.variation.markers import marker

MAX_FENCES = 1000
TEXT_TAGS = ("markdown", "md", "text", "txt", "plaintext")
_OPENING = re.compile(r"(?:(?!```).)*?(`{3,}+|^~{3,}+) ?([\w+#-]*+)(?: [^`]*)?")
_TAG = re.compile(r"[\w{][^`]*| [\w+#-]+")
_ADVICE = "give the whole program in one code block, between fences that are longer than any inside it"


class Block(NamedTuple):
    start: int  # the line of its opening fence
    end: int  # the line of its closing fence, or else the number of lines
    tag: str
    text: str
    closed: bool


class Original(NamedTuple):
    """The file that a block may be a new version of."""

    name: str = "program.py"
    text: str = ""


def blocks_in(lines: list[str], original_of: Callable[[int, str], Original] | None = None) -> list[Block]:
    """The blocks that are not empty. `original_of` is given a block's first line and its tag."""
    check_count(lines)
    blocks = []
    at = 0
    while at < len(lines):
        opening = _OPENING.fullmatch(lines[at].strip())
        if not opening:
            at += 1
            continue
        fence, tag = opening[1], opening[2].lower()
        body = lines[at + 1 :]
        length = closing(body, fence, original_of(at, tag) if original_of else Original())
        if length is not None:
            body = [*body[:length], body[length].rstrip().rstrip(fence[0])]
        end = len(lines) if length is None else at + 1 + length
        if text := textwrap.dedent("\n".join(body)).strip("\n"):
            blocks.append(Block(at, end, tag, text + "\n", length is not None))
        at = end + 1
    return blocks


def outside(blocks: list[Block], lines: list[str]) -> list[str]:
    inside = {at for block in blocks for at in range(block.start, block.end + 1)}
    return [line for at, line in enumerate(lines) if at not in inside]


def check_count(lines: list[str]) -> None:
    if sum("```" in line or line.lstrip().startswith("~~~") for line in lines) > MAX_FENCES:
        raise Invalid(f"the reply has more than {MAX_FENCES:,} code fences", UNREADABLE)


def closing(body: list[str], fence: str, original: Original) -> int | None:
    """Which of the lines after an opening fence closes it. Raises Invalid if there is no telling."""
    document = languages.is_document(original.name)
    depth = 0
    for at in fence_lines(body, fence, original.name):
        line = body[at].strip()
        if _is_bare(line, fence):
            if depth:
                depth -= 1
            elif document and _opens_inner_block(body, at, fence, original.text):
                depth += 1
            else:
                return at
        elif line.startswith(fence) and _TAG.fullmatch(line.lstrip(fence[0])):
            depth += 1
        elif not depth and _closes_at_line_end(body, at, fence, document):
            return at
    return None


def fence_lines(body: list[str], fence: str, file: str) -> Iterator[int]:
    """The lines that hold a fence, except between a pair of markers or inside a string or a comment."""
    fences: list[int] = []
    before_start = None  # how many fences stand before a START that has no END yet
    for at, line in enumerate(body):
        if fence in line:
            fences.append(at)
        elif marker(line) == "START":
            before_start = len(fences)
        elif before_start is not None and marker(line) == "END":
            del fences[before_start:]
            before_start = None
    if file.endswith(".py") or languages.is_document(file):  # the syntax gate rejects Python that ends in a string
        yield from fences
        return
    for at, quoted in zip(fences, languages.are_quoted(body, fences, file), strict=True):
        if not quoted or at == fences[-1]:
            yield at


def check_ending(text: str, file: str) -> None:
    """For a block that is never closed. Raises Invalid unless it is whole, or a parser will say that it is not."""
    marks = [kind for kind in map(marker, text.split("\n")) if kind]
    passes = marks[-1] == "END" if marks else languages.would_show_a_cut(text, file)
    if not passes:
        raise Invalid(f"a code block is never closed, so the reply may be cut short; {_ADVICE}", UNREADABLE)


def check_nothing_left_out(text: str, around: list[str], parent: str) -> None:
    """Raises Invalid if a document's own lines stand outside its block, which is then only a part of it."""
    if (_telling(around) & _telling(parent.split("\n"))) - _telling(text.split("\n")):
        raise partly_outside()


def partly_outside() -> Invalid:
    return Invalid(f"a part of the program stands outside its code block; {_ADVICE}", UNREADABLE)


def _is_bare(line: str, fence: str) -> bool:
    return fence in line and not line.strip().strip(fence[0])


def _closes_at_line_end(body: list[str], at: int, fence: str, document: bool) -> bool:
    """Whether a fence after a line's text closes the block. It may if the remaining fences close each other."""
    line = body[at].strip()
    if not line.endswith(fence):
        return False
    if document:  # which may be speaking of fences
        before = line.rstrip(fence[0])
        if before.endswith(" ") or fence in before or "".join(body[at + 1 : at + 2]).strip():
            return False
    return sum(later.strip().startswith(fence) for later in body[at + 1 :]) % 2 == 0


def _opens_inner_block(body: list[str], at: int, fence: str, parent: str) -> bool:
    """Whether an untagged fence in a document opens a block of its own. If not, it ends the document."""
    if len(fence) > 3:  # the writer has left the short ones for the document
        return False
    later = [number for number in range(at + 1, len(body)) if body[number].strip().startswith(fence)]
    before = body[:at]
    announced = _last_line(before).endswith(":")
    if not later or not _is_bare(body[later[0]], fence):
        runs_on = "".join(body[at + 1 : at + 2]).strip() and at + 1 not in later
        return bool(announced and runs_on and not parent.rstrip().endswith(":"))
    between = body[at + 1 : later[0]]
    after = body[later[0] + 1 : later[1]] if len(later) > 1 else body[later[0] + 1 :]
    if not _last_line(between) or "\n".join(after).strip() == parent.strip() != "":
        return False  # the next block follows at once, or quotes the parent
    if _telling(between) & _telling(parent.split("\n")):
        return True
    if len(later) > 1 and body[at].rstrip() == body[later[0]].rstrip() != body[later[1]].rstrip():
        return True  # the two differ from the next in their indent or length
    announces_next = _last_line(between).endswith(":")
    if not between[0].strip():  # as a paragraph of comment begins, and a block does not
        if not announced and (announces_next or not between[-1].strip()):
            return False
    elif len(later) > 1 and not _last_line(after):
        return True  # no one writes an empty block
    elif not announces_next and (announced or not "".join(before[-1:]).strip()):
        return True
    raise Invalid(f"it is unclear which fence ends the program; {_ADVICE}", UNREADABLE)


def _last_line(lines: list[str]) -> str:
    return next((line.strip() for line in reversed(lines) if line.strip()), "")


def _telling(lines: list[str]) -> set[str]:
    """The lines that say enough to be recognised by."""
    return {line.strip() for line in lines if len(line.split()) > 1 and "```" not in line and not marker(line)}
