"""Cutting a reply into files at its `=== FILE: NAME ===` headings.

A section runs from one heading to the next. Models place fences in three ways: an outer block holds the heading and
perhaps several files, an inner block follows the heading, or the file stands in the open.
"""

import re
from itertools import pairwise

from coevo.errors import Invalid
from coevo.records import HEADING, UNREADABLE, unpack
from coevo.variation.brief import naming
from coevo.variation.languages import is_document, is_prose
from coevo.variation.llm import fences
from coevo.variation.llm.fences import Original, blocks_in

DELETION = re.compile(r"=== DELETE: (.+) ===")
_FENCE_LINE = re.compile(r"(?P<fence>`{3,}) ?(?P<tag>[\w+#-]*) *")


def files_under_headings(lines: list[str], old_files: dict[str, str]) -> list[tuple[str, str]]:
    """Return the name and the text of each file that a reply gives, in order. A name may come more than once.

    Args:
        lines: The reply.
        old_files: The folder that the reply changes.

    Raises:
        Invalid: There is no telling where a file ends, or it seems cut short.
    """
    starts = [index for index, line in enumerate(lines) if HEADING.match(line) or DELETION.fullmatch(line)]
    reader = _SectionReader(lines, old_files)
    files = []
    for start, end in pairwise([*starts, len(lines)]):
        heading = HEADING.match(lines[start])
        name = heading[1] if heading else ""
        with naming(name):
            body = reader.read(name, start, end)  # also for a deletion, whose section may open or close a block
        if name:
            bundle = "\n".join([lines[start], *body, ""])
            files.append((name, unpack(bundle)[name].strip("\n")))  # unpacking restores escaped headings
    return files


class _SectionReader:
    """Reads a reply's sections in order, keeping track of the outer block."""

    def __init__(self, lines: list[str], old_files: dict[str, str]) -> None:
        self._lines = lines
        self._old_files = old_files
        self._outer_fence = ""  # of the outer block, while one is open
        self._last_used = -1  # the index of the last line that belongs to an earlier section

    def read(self, name: str, start: int, end: int) -> list[str]:
        """Return the lines of the file `name`, whose heading is at `start` and whose section stops before `end`."""
        if not self._outer_fence:
            self._outer_fence = self._fence_before(start)
        first = next((index for index in range(start + 1, end) if self._lines[index].strip()), end)
        inner_fence = self._inner_fence(self._lines[first], name) if name and first < end else ""
        if inner_fence:
            first += 1
        body = self._lines[first:end]
        fence = inner_fence or self._outer_fence

        if not fence and is_prose(name):  # any fence in it may be a part of the text
            if _ends_with_opening_fence(body):  # which belongs to the next file
                return body[:-1]
            self._last_used = end - 1
            return body

        original = Original(name, self._old_files.get(name, "")) if name else Original()
        length = _file_length(body, fence, original, is_last=end == len(self._lines))
        if length is None:
            self._last_used = end - 1
            return body
        # A fence after a file in the open closes nothing, so it may open the next file's outer block.
        self._last_used = first + length if fence else first + length - 1
        rest = self._lines[self._last_used + 1 : end]
        if not inner_fence or any(line.strip() == self._outer_fence for line in rest):
            self._outer_fence = ""
        return body[:length]

    def _fence_before(self, heading: int) -> str:
        """The fence that opens a block just before a heading, or else the empty string."""
        line_before = fences.last_text(self._lines[self._last_used + 1 : heading])
        opening = _FENCE_LINE.fullmatch(line_before)
        return opening["fence"] if opening else ""

    def _inner_fence(self, first_line: str, name: str) -> str:
        """The fence with which the first line after a heading opens a block around the file, or the empty string."""
        opening = _FENCE_LINE.fullmatch(first_line)
        if not opening:
            return ""
        if not self._outer_fence or opening["tag"] in ("markdown", "md", "text"):
            return opening["fence"]
        # Inside an outer block, a bare fence closes that block, and prose may begin with an example.
        if not opening["tag"] or is_prose(name):
            return ""
        return opening["fence"]


def _ends_with_opening_fence(body: list[str]) -> bool:
    count = sum(1 for line in body if _FENCE_LINE.fullmatch(line))
    return count % 2 == 1 and bool(_FENCE_LINE.fullmatch(body[-1]))


def _file_length(body: list[str], fence: str, original: Original, is_last: bool) -> int | None:
    """How many lines of a section come before the fence that ends its file. None if no fence does.

    Args:
        body: The section, after its heading and any opening fence.
        fence: The fence of the block that holds the file. Empty for code in the open, which ends at any fence.
        original: The file's old version.
        is_last: Whether the reply ends with this section. If not, the next heading may end the file.
    """
    candidates = fences.fence_lines(body, fence or "```", original.name)
    fence_indices = [index for index in candidates if _FENCE_LINE.fullmatch(body[index])]
    if fence and is_document(original.name):
        length = fences.closing_line(body, fence, original)
        if length is not None:
            _check_document_ends_at(length, body, original)
        elif not is_last and len(body) - 1 in fence_indices and body[-1].strip("` "):
            length = len(body) - 1  # a tagged fence, which opens the next file's block
    else:
        length = fence_indices[0] if fence_indices else None
    if length is None and fence and is_last:
        fences.check_ending("\n".join(body), original.name)
    return length


def _check_document_ends_at(length: int, body: list[str], original: Original) -> None:
    if body[length].strip("` \t"):
        raise Invalid("the fence that closes its block must stand on a line of its own", UNREADABLE)
    after = body[length + 1 :]
    fences.check_nothing_left_out("\n".join(body[:length]), fences.outside(blocks_in(after), after), original.text)
