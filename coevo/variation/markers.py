"""EVOLVE-BLOCK markers. Whatever a proposal does outside them, the child gets the parent's fixed text."""

import re
import textwrap
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coevo.errors import Invalid
from coevo.records import UNREADABLE

_MARKER = re.compile(r"\W*EVOLVE-BLOCK-(START|END)\b(?!.*EVOLVE-BLOCK)")
_DEFINITION = re.compile(r"(?:async def|def|class) (\w+)")
_HEADING = re.compile(
    r"\s*def (\w+)\(|(?!(?:if|for|while|return|assert|with|elif|not|class)\b)\w[\w:<>, ]*[ *&](\w+)\([^=]*$"
)
Lines = list[str]


class Parts(NamedTuple):
    fixed: list[Lines]  # one more than there are blocks; the markers belong to these
    blocks: list[Lines]


def marker(line: str) -> str:
    """START, END or nothing."""
    return found[1] if "EVOLVE-BLOCK" in line and (found := _MARKER.match(line)) else ""


def split(source: str) -> Parts:
    """Raises Invalid unless the markers come in pairs."""
    parts, inside = Parts([[]], []), False
    for number, line in enumerate(source.split("\n"), 1):
        if not (kind := marker(line)):
            (parts.blocks if inside else parts.fixed)[-1].append(line)
        elif inside != (kind == "END"):
            raise Invalid(f"EVOLVE-BLOCK-{kind} on line {number} has no partner", UNREADABLE)
        elif inside := not inside:
            parts.fixed[-1].append(line)
            parts.blocks.append([])
        else:
            parts.fixed.append([line])
    if inside:
        raise Invalid("the last EVOLVE-BLOCK-START has no EVOLVE-BLOCK-END", UNREADABLE)
    return parts


def free_lines(source: str) -> set[int]:
    """The lines that may change, counted from 1."""
    lines = source.split("\n")
    free, inside = set(), not any(map(marker, lines))
    for number, line in enumerate(lines, 1):
        if kind := marker(line):
            inside = kind == "START"
        elif inside:
            free.add(number)
    return free


def restore(parent: str, proposal: str) -> str:
    """The parent, with the proposal's version of each block. The proposal may lack markers, or the fixed text."""
    ours = split(parent)
    if not ours.blocks:
        return proposal
    lines = proposal.split("\n")
    try:
        theirs = split(proposal)
    except Invalid:
        theirs = Parts([], [])
    if len(ours.blocks) > 1 and (partial := _some_blocks(ours, theirs, lines)):
        blocks = partial
    elif len(theirs.blocks) != len(ours.blocks):
        blocks = _align(ours, lines)
    elif (_telling(ours.fixed) - _telling(theirs.fixed) - _telling(ours.blocks)) & _telling(theirs.blocks):
        blocks = _align(ours, [line for line in lines if not marker(line)])  # the markers have taken in fixed text
    else:
        blocks = theirs.blocks
    child = list(ours.fixed[0])
    for old, new, fixed in zip(ours.blocks, blocks, ours.fixed[1:], strict=True):
        missing = _indent(old)[len(_indent(new)) :] if _indent(old).startswith(_indent(new)) else ""
        child += [missing + line if line.strip() else line for line in new] + fixed
    return "\n".join(child)


def _some_blocks(ours: Parts, theirs: Parts, lines: Lines) -> list[Lines] | None:
    """For a proposal that gives blocks and no fixed text: each goes where its names are defined."""
    if len(theirs.blocks) > len(ours.blocks) or (_telling(ours.fixed) - _telling(ours.blocks)) & _telling([lines]):
        return None
    blocks = list(ours.blocks)
    for block in theirs.blocks or [[line for line in lines if not marker(line)]]:
        homes = [at for at, old in enumerate(ours.blocks) if _heads(old) & _heads(block)]
        if len(homes) != 1 and len(theirs.blocks) == len(blocks):
            return None  # they are all there, so their order tells
        if len(homes) != 1:
            raise Invalid(f"the program must keep all its {len(blocks)} pairs of EVOLVE-BLOCK markers", UNREADABLE)
        blocks[homes[0]] = block
    return blocks


def _heads(block: Lines) -> set[str]:
    """How its outermost lines begin: `def solve`, `int main`, `RATE`."""
    outer = re.findall(r"^\w[\w *]*?(?=\s*[(=:{])", textwrap.dedent("\n".join(block)), re.MULTILINE)
    return set(outer) - {"if", "else", "try", "while", "for"}


def _align(parent: Parts, lines: Lines) -> list[Lines]:
    """Find where each piece of fixed text stands in the proposal, edited or not. The blocks lie between."""
    owners: list[tuple[int, str]] = []  # the parent's lines, each with its piece's number, or -1 in a block
    for piece, (fixed, block) in enumerate(zip(parent.fixed, [*parent.blocks, []], strict=True)):
        owners += [(piece, _key(line)) for line in fixed if line.strip()]
        owners += [(-1, _key(line)) for line in block if line.strip()]
    places = [at for at, line in enumerate(lines) if line.strip()]
    keys = [_key(lines[at]) for at in places]
    telling = _telling(parent.fixed) - _telling(parent.blocks)
    matched = _match(owners, keys, telling)
    spans: list[tuple[int, int] | None] = []
    for piece in range(len(parent.fixed)):
        own = [at for at, (owner, _) in enumerate(owners) if owner == piece]
        signs = [at in matched for at in own if owners[at][1] in telling]
        marked = any(marker(owners[at][1]) for at in own if at in matched)
        found = [at for at in own if at in matched]
        if not (signs and (signs[0] or 2 * sum(signs) > len(signs))):  # a line or two may be equal by chance
            found = [at for at in found if marked and marker(owners[at][1])]
        spans.append(_span(found, own, matched, owners, keys) if found else None)
    closing = [_key(line) for line in parent.fixed[-1] if line.strip() and not marker(line)]
    if spans[0] and not spans[-1] and closing and keys[-len(closing) :] == closing:  # such as a lone brace
        spans[-1] = len(keys) - len(closing), len(keys) - 1
    if None in spans[1:-1]:
        raise Invalid(f"the program must keep all its {len(parent.blocks)} pairs of EVOLVE-BLOCK markers", UNREADABLE)
    defined = {name[1] for fixed in parent.fixed for line in fixed if (name := _DEFINITION.match(line))}
    blocks = []
    for fixed, (before, after) in zip(parent.fixed, pairwise(spans), strict=False):
        first = places[before[1]] + 1 if before else 0
        opener = next((line.rstrip()[-1] for line in reversed(fixed) if line.strip() and not marker(line)), "")
        if (
            before and opener in (":", "{") and keys[before[1]].lstrip().startswith("def ")
        ):  # it may go on for some lines
            first = next((at for at in range(first, len(lines)) if lines[at - 1].rstrip().endswith(opener)), first)
        block = lines[first : places[after[0]] if after else len(lines)]
        text = "\n".join(_without(defined, [line for line in block if not marker(line)])).strip("\n")
        blocks.append(text.split("\n"))
    return blocks


def _match(owners: list[tuple[int, str]], keys: Lines, telling: set[str]) -> dict[int, int]:
    """The longest common subsequence, in which telling lines count more. difflib's greedy one mistakes a brace."""
    if len(owners) * len(keys) > 25_000_000:
        raise Invalid("a program this long must keep its EVOLVE-BLOCK markers", UNREADABLE)
    theirs, best = np.array([hash(key) for key in keys]), np.zeros((len(owners) + 1, len(keys) + 1), np.int32)
    for at, (_, key) in enumerate(owners):
        gains = (theirs == hash(key)) * (3 if key in telling or marker(key) else 1)
        best[at + 1, 1:] = np.maximum.accumulate(np.maximum(best[at, 1:], best[at, :-1] + gains))
    matched, row, column = {}, len(owners), len(keys)
    while row and column:
        piece, key = owners[row - 1]
        # Where there is a choice, the opening text stands as early as it can, and the rest as late.
        if best[row, column - 1] == best[row, column] and (piece == 0 or key != keys[column - 1]):
            column -= 1
        elif key == keys[column - 1]:
            row, column = row - 1, column - 1
            matched[row] = column
        else:
            row -= 1
    return matched


def _span(
    found: list[int], own: list[int], matched: dict[int, int], owners: list[tuple[int, str]], keys: Lines
) -> tuple[int, int]:
    """The first and last of the proposal's lines that are a piece of fixed text, with any edited ones at its edges."""
    edges = []
    for edge, step in ((found[0], -1), (found[-1], 1)):
        ours, theirs = edge, matched[edge]
        while (
            ours + step in own
            and 0 <= theirs + step < len(keys)
            and _alike(owners[ours + step][1], keys[theirs + step])
        ):
            ours, theirs = ours + step, theirs + step
        edges.append(theirs)
    return edges[0], edges[1]


def _alike(first: str, second: str) -> bool:
    same_start = re.findall(r"^ ?[^\s(=]*", first) == re.findall(r"^ ?[^\s(=]*", second)
    return (same_start and not _DEFINITION.match(first)) or SequenceMatcher(None, first, second).ratio() > 0.8


def _without(defined: set[str], block: Lines) -> Lines:
    """A block without its own versions of the functions and classes that the fixed text defines."""
    kept, skipping = [], False
    for line in block:
        if line[:1].strip() not in ("", ")"):
            skipping = bool((found := _DEFINITION.match(line)) and found[1] in defined)
        if not skipping:
            kept.append(line)
    return kept


def _key(line: str) -> str:
    """What a line is known by. A function's heading is known by its name alone."""
    if kind := marker(line):
        return f"EVOLVE-BLOCK-{kind}"
    heading = _HEADING.match(line) if not line.rstrip().endswith((";", "}")) else None
    return " " * line[:1].isspace() + (f"def {heading[1] or heading[2]}" if heading else " ".join(line.split()))


def _telling(pieces: Sequence[Lines]) -> set[str]:
    """The lines that say enough to be recognised by: not a brace, and not `else:`."""
    return {_key(line) for piece in pieces for line in piece if len(re.findall(r"\w+", line)) > 1 and not marker(line)}


def _indent(block: Lines) -> str:
    code = [line for line in block if line.strip() and not line.lstrip().startswith("#")]
    return code[0][: len(code[0]) - len(textwrap.dedent("\n".join(code)).partition("\n")[0])] if code else ""
