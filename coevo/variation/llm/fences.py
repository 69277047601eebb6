"""Finding the Markdown code blocks of a reply, although the program in one may hold fences too.

A fence is a run of backticks or tildes. Its tag is the word after it, and a bare fence has none. A document is a file
of prose or markup. It has no syntax gate to show that it was cut at the wrong fence, so doubtful replies are rejected.
"""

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
_OPENING = re.compile(r"(?:(?!```).)*?(?P<fence>`{3,}+|^~{3,}+) ?(?P<tag>[\w+#-]*+)(?: [^`]*)?")
_TAG = re.compile(r"[\w{][^`]*| [\w+#-]+")
_ADVICE = "give the whole program in one code block, between fences that are longer than any inside it"


class Block(NamedTuple):
    """A code block of a reply."""

    start: int  # the index of the line with its opening fence
    end: int  # the index of the line with its closing fence, or else the number of lines
    tag: str
    text: str
    closed: bool


class Original(NamedTuple):
    """The file that a block may be a new version of. The default stands for code of which nothing is known."""

    name: str = "program.py"
    text: str = ""


def blocks_in(lines: list[str], original_of: Callable[[int, str], Original] | None = None) -> list[Block]:
    """Return the code blocks of a reply that are not empty.

    Args:
        lines: The reply.
        original_of: Given the index of a block's opening line and its tag, returns the file that the block may replace.

    Raises:
        Invalid: There are too many fences, or there is no telling which one ends a block.
    """
    check_count(lines)
    blocks = []
    index = 0
    while index < len(lines):
        if opening := _OPENING.fullmatch(lines[index].strip()):
            tag = opening["tag"].lower()
            original = original_of(index, tag) if original_of else Original()
            block = _block_at(lines, index, opening["fence"], tag, original)
            if block.text != "\n":
                blocks.append(block)
            index = block.end
        index += 1
    return blocks


def _block_at(lines: list[str], start: int, fence: str, tag: str, original: Original) -> Block:
    body = lines[start + 1 :]
    length = closing_line(body, fence, original)
    if length is None:
        end = len(lines)
    else:
        end = start + 1 + length
        text_before_fence = body[length].rstrip().rstrip(fence[0])
        body = [*body[:length], text_before_fence]
    text = textwrap.dedent("\n".join(body)).strip("\n") + "\n"
    return Block(start, end, tag, text, closed=length is not None)


def outside(blocks: list[Block], lines: list[str]) -> list[str]:
    """The `lines` of a reply that belong to none of its `blocks`."""
    inside = {index for block in blocks for index in range(block.start, block.end + 1)}
    return [line for index, line in enumerate(lines) if index not in inside]


def check_count(lines: list[str]) -> None:
    """Raise Invalid if a reply has so many fences that pairing them would be slow."""
    if sum("```" in line or line.lstrip().startswith("~~~") for line in lines) > MAX_FENCES:
        raise Invalid(f"the reply has more than {MAX_FENCES:,} code fences", UNREADABLE)


def closing_line(body: list[str], fence: str, original: Original) -> int | None:
    """Return the index of the line that closes a block, or None if none does.

    Args:
        body: All the lines after the opening fence.
        fence: The opening fence, without its tag.
        original: The file that the block may replace.

    Raises:
        Invalid: There is no telling.
    """
    document = languages.is_document(original.name)
    depth = 0  # of the blocks inside this one
    for index in fence_lines(body, fence, original.name):
        line = body[index].strip()
        if _is_bare(line, fence):
            if depth:
                depth -= 1
            elif document and _opens_inner_block(body, index, fence, original.text):
                depth += 1
            else:
                return index
        elif line.startswith(fence) and _TAG.fullmatch(line.lstrip(fence[0])):
            depth += 1
        elif not depth and _closes_at_line_end(body, index, fence, document):
            return index
    return None


def fence_lines(body: list[str], fence: str, file: str) -> Iterator[int]:
    """The indices of the lines that hold a fence, except between a pair of markers or inside a string or a comment."""
    indices = _fences_outside_markers(body, fence)
    if file.endswith(".py") or languages.is_document(file):  # the syntax gate rejects Python that ends in a string
        yield from indices
        return
    for index, quoted in zip(indices, languages.are_quoted(body, indices, file), strict=True):
        if not quoted or index == indices[-1]:
            yield index


def _fences_outside_markers(body: list[str], fence: str) -> list[int]:
    indices: list[int] = []
    count_at_start = None  # how many fences stand before a START that has no END yet
    for index, line in enumerate(body):
        if fence in line:
            indices.append(index)
        elif marker(line) == "START":
            count_at_start = len(indices)
        elif count_at_start is not None and marker(line) == "END":
            del indices[count_at_start:]
            count_at_start = None
    return indices


def check_ending(text: str, file: str) -> None:
    """Raise Invalid unless the `text` of a block that is never closed is whole, or a parser will say that it is not."""
    markers = [kind for kind in map(marker, text.split("\n")) if kind]
    is_safe = markers[-1] == "END" if markers else languages.would_show_a_cut(text, file)
    if not is_safe:
        raise Invalid(f"a code block is never closed, so the reply may be cut short; {_ADVICE}", UNREADABLE)


def check_nothing_left_out(text: str, around: list[str], parent: str) -> None:
    """Raise Invalid if lines of the `parent` document stand `around` a block and are missing from its `text`."""
    left_out = _distinctive(around) - _distinctive(text.split("\n"))
    if left_out & _distinctive(parent.split("\n")):
        raise partly_outside()


def partly_outside() -> Invalid:
    """The rejection of a reply whose code block holds only a part of the program."""
    return Invalid(f"a part of the program stands outside its code block; {_ADVICE}", UNREADABLE)


def last_text(lines: list[str]) -> str:
    """The last of the `lines` that is not blank, or else the empty string."""
    return next((line for line in reversed(lines) if line.strip()), "")


def _closes_at_line_end(body: list[str], index: int, fence: str, document: bool) -> bool:
    """Whether a fence after a line's text closes the block. It may if the remaining fences close each other."""
    line = body[index].strip()
    if not line.endswith(fence):
        return False
    if document:  # which may be speaking of fences
        text = line.rstrip(fence[0])
        if text.endswith(" ") or fence in text or _has_text(body, index + 1):
            return False
    return len(_fences_after(body, index, fence)) % 2 == 0


def _opens_inner_block(body: list[str], index: int, fence: str, parent: str) -> bool:
    """Whether the bare fence at `index` opens a block inside a document. If not, it ends the document.

    Raises:
        Invalid: Neither the text nor its layout tells.
    """
    if len(fence) > len("```"):  # the writer has left the short ones for the document
        return False
    later = _fences_after(body, index, fence)
    announced = _ends_with_colon(body[:index])
    if not later or not _is_bare(body[later[0]], fence):  # nothing would close an inner block, but it may be cut short
        text_follows = _has_text(body, index + 1) and index + 1 not in later
        return announced and text_follows and not parent.rstrip().endswith(":")

    # The lines up to the second fence are either an inner block, or a comment between the document and another block.
    second = later[0]
    third = later[1] if len(later) > 1 else None
    between = body[index + 1 : second]
    after = body[second + 1 : third]
    if not last_text(between):  # the next block follows at once
        return False
    if parent.strip() and "\n".join(after).strip() == parent.strip():  # the next block quotes the parent
        return False
    if _distinctive(between) & _distinctive(parent.split("\n")):
        return True
    if third is not None and body[index].rstrip() == body[second].rstrip() != body[third].rstrip():
        return True  # the two differ from the third in their indent or length

    announces_next = _ends_with_colon(between)
    if not between[0].strip():  # as a paragraph of comment begins, and a block does not
        if not announced and (announces_next or not between[-1].strip()):
            return False
    elif third is not None and not last_text(after):
        return True  # no one writes an empty block
    elif not announces_next and (announced or not _has_text(body, index - 1)):
        return True
    raise Invalid(f"it is unclear which fence ends the program; {_ADVICE}", UNREADABLE)


def _is_bare(line: str, fence: str) -> bool:
    return fence in line and not line.strip().strip(fence[0])


def _fences_after(body: list[str], index: int, fence: str) -> list[int]:
    return [later for later in range(index + 1, len(body)) if body[later].strip().startswith(fence)]


def _has_text(lines: list[str], index: int) -> bool:
    return 0 <= index < len(lines) and bool(lines[index].strip())


def _ends_with_colon(lines: list[str]) -> bool:
    return last_text(lines).rstrip().endswith(":")


def _distinctive(lines: list[str]) -> set[str]:
    """The lines that say enough to be recognised by."""
    return {line.strip() for line in lines if len(line.split()) > 1 and "```" not in line and not marker(line)}
