"""EVOLVE-BLOCK markers, which divide a program into blocks that may change and fixed text that may not.

Whatever a proposal does outside the blocks, `restore` gives the child its parent's fixed text.
"""

import ast
import re
import textwrap
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from coevo.errors import Invalid
from coevo.records import UNREADABLE
from coevo.variation.alignment import MAX_PAIRS, align
from coevo.variation.syntax import first_line

_MARKER = re.compile(r"\W*EVOLVE-BLOCK-(START|END)\b(?!.*EVOLVE-BLOCK)")
_DEFINITION = re.compile(r"(?:async def|def|class) (\w+)")
_SIGNATURE = re.compile(  # the first line of a function, in Python or in a language like C
    r"\s*def (\w+)\(|(?!(?:if|for|while|return|assert|with|elif|not|class)\b)\w[\w:<>, ]*[ *&](\w+)\([^=]*$"
)
_DISTINCTIVE_WEIGHT = 3  # in an alignment, where any other line has 1
_MIN_SIMILARITY = 0.8  # of a line and its edited version

Lines = list[str]


class Parts(NamedTuple):
    """A program, cut at its markers.

    Attributes:
        fixed: The pieces of fixed text, with the marker lines. There is one more than there are blocks.
        blocks: The lines between each pair of markers.
    """

    fixed: list[Lines]
    blocks: list[Lines]


def marker(line: str) -> str:
    """Return "START" or "END" if `line` is a marker, and else the empty string."""
    if "EVOLVE-BLOCK" in line and (found := _MARKER.match(line)):
        return found[1]
    return ""


def has_marker(text: str) -> bool:
    """Whether any line of `text` is a marker."""
    return any(marker(line) for line in text.split("\n"))


def without_markers(lines: Sequence[str]) -> Lines:
    """The `lines` that are no markers."""
    return [line for line in lines if not marker(line)]


def content_lines(lines: Sequence[str]) -> Lines:
    """The `lines` that are neither blank nor markers."""
    return [line for line in lines if line.strip() and not marker(line)]


def statement_text(statement: ast.stmt, lines: Lines) -> str:
    """The text of a statement among its program's `lines`, with its decorators and without markers."""
    return "\n".join(without_markers(lines[first_line(statement) - 1 : statement.end_lineno]))


def split(source: str) -> Parts:
    """Cut the program `source` at its markers.

    Raises:
        Invalid: The markers do not come in pairs.
    """
    parts = Parts([[]], [])
    inside = False
    for number, line in enumerate(source.split("\n"), 1):
        kind = marker(line)
        if not kind:
            pieces = parts.blocks if inside else parts.fixed
            pieces[-1].append(line)
        elif kind == "START" and not inside:
            parts.fixed[-1].append(line)
            parts.blocks.append([])
            inside = True
        elif kind == "END" and inside:
            parts.fixed.append([line])
            inside = False
        else:
            raise Invalid(f"EVOLVE-BLOCK-{kind} on line {number} has no partner", UNREADABLE)
    if inside:
        raise Invalid("the last EVOLVE-BLOCK-START has no EVOLVE-BLOCK-END", UNREADABLE)
    return parts


def free_lines(source: str) -> set[int]:
    """Return the numbers, from 1, of the lines of `source` that may change. Without markers, all of them may."""
    free = set()
    inside = not has_marker(source)
    for number, line in enumerate(source.split("\n"), 1):
        if kind := marker(line):
            inside = kind == "START"
        elif inside:
            free.add(number)
    return free


def restore(parent: str, proposal: str) -> str:
    """Return the parent's fixed text around the proposal's version of each block.

    Args:
        parent: A program. If it has no markers, the proposal is returned as it is.
        proposal: A new version of it, which may lack the markers or the fixed text, or may have edited that text.

    Raises:
        Invalid: There is no telling which of the proposal's lines belong to which block.
    """
    parts = split(parent)
    if not parts.blocks:
        return proposal
    child = list(parts.fixed[0])
    for old, new, fixed in zip(parts.blocks, _proposed_blocks(parts, proposal), parts.fixed[1:], strict=True):
        child += _indented_like(old, new)
        child += fixed
    return "\n".join(child)


def _proposed_blocks(parent: Parts, proposal: str) -> list[Lines]:
    """The proposal's version of each of the parent's blocks."""
    lines = proposal.split("\n")
    try:
        proposed = split(proposal)
    except Invalid:
        proposed = Parts([], [])
    if len(parent.blocks) > 1 and (blocks := _blocks_by_name(parent, proposed, lines)):
        return blocks
    if len(proposed.blocks) != len(parent.blocks):
        return _Alignment(parent, lines).blocks()
    displaced = _landmarks(parent) - _distinctive(proposed.fixed)
    if displaced & _distinctive(proposed.blocks):  # the markers have moved and taken in fixed text
        return _Alignment(parent, without_markers(lines)).blocks()
    return proposed.blocks


def _blocks_by_name(parent: Parts, proposed: Parts, lines: Lines) -> list[Lines] | None:
    """For a proposal that has blocks and no fixed text, put each in place of the block that defines the same names."""
    has_fixed_text = _landmarks(parent) & _distinctive([lines])
    if has_fixed_text or len(proposed.blocks) > len(parent.blocks):
        return None
    blocks = list(parent.blocks)
    for block in proposed.blocks or [without_markers(lines)]:
        names = _outer_names(block)
        matches = [index for index, old in enumerate(parent.blocks) if _outer_names(old) & names]
        if len(matches) == 1:
            blocks[matches[0]] = block
        elif len(proposed.blocks) == len(parent.blocks):
            return None  # they are all there, so their order tells
        else:
            raise _markers_needed(parent)
    return blocks


def _outer_names(block: Lines) -> set[str]:
    """How a block's outermost lines begin: `def solve`, `int main`, `RATE`."""
    beginnings = re.findall(r"^\w[\w *]*?(?=\s*[(=:{])", textwrap.dedent("\n".join(block)), re.MULTILINE)
    return set(beginnings) - {"if", "else", "try", "while", "for"}


def _markers_needed(parent: Parts) -> Invalid:
    return Invalid(f"the program must keep all its {len(parent.blocks)} pairs of EVOLVE-BLOCK markers", UNREADABLE)


class _Span(NamedTuple):
    """Where a piece of fixed text stands among the lines of a proposal that are not blank."""

    first: int
    last: int


class _Alignment:
    """Finds where each piece of a parent's fixed text stands in a proposal, edited or not. The blocks lie between.

    Blank lines are ignored, and the others are compared by their `_key`.
    """

    def __init__(self, parent: Parts, lines: Lines) -> None:
        self._parent = parent
        self._lines = lines
        self._landmarks = _landmarks(parent)

        self._old: list[str] = []  # the parent's keys
        self._pieces: list[range] = []  # which of them belong to each piece of fixed text
        for fixed, block in zip(parent.fixed, [*parent.blocks, []], strict=True):
            start = len(self._old)
            self._old += [_key(line) for line in fixed if line.strip()]
            self._pieces.append(range(start, len(self._old)))
            self._old += [_key(line) for line in block if line.strip()]

        self._line_indices = [index for index, line in enumerate(lines) if line.strip()]
        self._new = [_key(lines[index]) for index in self._line_indices]  # the proposal's keys

        if len(self._old) * len(self._new) > MAX_PAIRS:
            raise Invalid("a program this long must keep its EVOLVE-BLOCK markers", UNREADABLE)
        weights = [_DISTINCTIVE_WEIGHT if key in self._landmarks or marker(key) else 1 for key in self._old]
        self._pairs = align(self._old, self._new, weights, opening=len(self._pieces[0]))

    def blocks(self) -> list[Lines]:
        spans = [self._span_of(piece) for piece in self._pieces]
        if spans[0] and not spans[-1]:
            spans[-1] = self._span_at_end(self._parent.fixed[-1])
        if None in spans[1:-1]:  # only the opening and the closing text may be missing
            raise _markers_needed(self._parent)
        fixed_names = _defined_names(self._parent.fixed)
        blocks = []
        for index in range(len(self._parent.blocks)):
            before, after = spans[index : index + 2]
            start = self._line_after(before, self._parent.fixed[index]) if before else 0
            end = self._line_indices[after.first] if after else len(self._lines)
            block = _without_definitions(fixed_names, without_markers(self._lines[start:end]))
            blocks.append("\n".join(block).strip("\n").split("\n"))
        return blocks

    def _span_of(self, piece: range) -> _Span | None:
        found = [index for index in piece if index in self._pairs]
        if not self._is_recognised(piece):
            found = [index for index in found if marker(self._old[index])]
        if not found:
            return None
        return _Span(self._edge(piece, found[0], step=-1), self._edge(piece, found[-1], step=1))

    def _is_recognised(self, piece: range) -> bool:
        """Whether the piece's first landmark, or most of them, were found. A line or two may be equal by chance."""
        found = [index in self._pairs for index in piece if self._old[index] in self._landmarks]
        return bool(found) and (found[0] or 2 * sum(found) > len(found))

    def _edge(self, piece: range, old: int, step: int) -> int:
        """From the partner of the parent's line `old`, go outwards over edited versions of the piece's other lines."""
        new = self._pairs[old]
        while old + step in piece and 0 <= new + step < len(self._new):
            if not _are_similar(self._old[old + step], self._new[new + step]):
                break
            old += step
            new += step
        return new

    def _span_at_end(self, fixed: Lines) -> _Span | None:
        """Find closing text that has no landmark, such as a lone brace, if the proposal ends with just that."""
        keys = [_key(line) for line in content_lines(fixed)]
        if keys and self._new[-len(keys) :] == keys:
            return _Span(len(self._new) - len(keys), len(self._new) - 1)
        return None

    def _line_after(self, span: _Span, fixed: Lines) -> int:
        """The index of the proposal's first line after the piece `fixed`, which stands at `span`."""
        start = self._line_indices[span.last] + 1
        content = content_lines(fixed)
        last_character = content[-1].rstrip()[-1] if content else ""
        if last_character in (":", "{") and self._new[span.last].lstrip().startswith("def "):
            # The piece ends with a signature, which the proposal may have spread over several lines.
            for index in range(start, len(self._lines)):
                if self._lines[index - 1].rstrip().endswith(last_character):
                    return index
        return start


def _key(line: str) -> str:
    """What a line is compared by: its words, and whether it is indented. A signature counts by its name alone."""
    if kind := marker(line):
        return f"EVOLVE-BLOCK-{kind}"
    indent = " " if line[:1].isspace() else ""
    if not line.rstrip().endswith((";", "}")) and (signature := _SIGNATURE.match(line)):
        return f"{indent}def {signature[1] or signature[2]}"
    return indent + " ".join(line.split())


def _distinctive(pieces: Sequence[Lines]) -> set[str]:
    """The keys of the lines that say enough to be recognised by: not a brace, and not `else:`."""
    return {_key(line) for piece in pieces for line in without_markers(piece) if len(re.findall(r"\w+", line)) > 1}


def _landmarks(parts: Parts) -> set[str]:
    """The keys of the distinctive lines that only the fixed text has."""
    return _distinctive(parts.fixed) - _distinctive(parts.blocks)


def _are_similar(old_key: str, new_key: str) -> bool:
    first_word = r"^ ?[^\s(=]*"
    if re.findall(first_word, old_key) == re.findall(first_word, new_key) and not _DEFINITION.match(old_key):
        return True
    return SequenceMatcher(None, old_key, new_key).ratio() > _MIN_SIMILARITY


def _defined_names(pieces: Sequence[Lines]) -> set[str]:
    definitions = (_DEFINITION.match(line) for piece in pieces for line in piece)
    return {definition[1] for definition in definitions if definition}


def _without_definitions(names: set[str], block: Lines) -> Lines:
    """A block without the top-level functions and classes that have one of these names."""
    kept = []
    skipping = False
    for line in block:
        begins_statement = line[:1].strip() not in ("", ")")
        if begins_statement:
            definition = _DEFINITION.match(line)
            skipping = definition is not None and definition[1] in names
        if not skipping:
            kept.append(line)
    return kept


def _indented_like(old: Lines, new: Lines) -> Lines:
    """The block `new`, moved right if it stands further left than the block `old`."""
    old_indent = _indent_of(old)
    new_indent = _indent_of(new)
    if not old_indent.startswith(new_indent):
        return new
    missing = old_indent.removeprefix(new_indent)
    return [missing + line if line.strip() else line for line in new]


def _indent_of(block: Lines) -> str:
    """The indent that all of a block's lines share, apart from comments."""
    code = [line for line in block if line.strip() and not line.lstrip().startswith("#")]
    if not code:
        return ""
    first_dedented = textwrap.dedent("\n".join(code)).partition("\n")[0]
    return code[0][: len(code[0]) - len(first_dedented)]
