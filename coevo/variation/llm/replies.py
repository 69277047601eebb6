"""Getting the program out of a reply: SEARCH/REPLACE edits, or a whole program in a code block."""

import re
import textwrap
from collections.abc import Sequence

from coevo.errors import Invalid
from coevo.records import UNREADABLE, Brief
from coevo.variation import languages
from coevo.variation.brief import defined_in, fences_of
from coevo.variation.llm import fences
from coevo.variation.llm.fences import TEXT_TAGS, Block, Original, blocks_in
from coevo.variation.llm.patches import applied, check_whole, edits_in
from coevo.variation.markers import free_lines, marker, split

_THINK = re.compile(r"</?think>")
_PROGRAM_STARTS = re.compile(r"(?m)^ *(?:```|~~~|=== FILE: |<{5,9} ?SEARCH)")
_MARKED = "# EVOLVE-BLOCK-START\n{}# EVOLVE-BLOCK-END\n"
_ABRIDGED = re.compile(r"(^|:) *\.\.\. *(#.*)?$", re.MULTILINE)


def program_in(reply: str, brief: Brief, base: str, shown: Sequence[str] = ()) -> str:
    """The child that a reply describes. Edits apply to `base`; `shown` are the programs that it may merely quote."""
    answer = without_reasoning(reply, brief, base)
    lines = answer.split("\n")
    document = languages.is_document(brief.file)
    if edits := edits_in(lines, base):
        for edit in edits:
            if document:
                check_whole(edit)
            base = applied(base, edit.search, edit.replace, brief.python)
        return base

    def original_of(start: int, tag: str) -> Original:
        return Original(brief.file, base) if _may_hold(tag, brief) else Original()

    blocks = blocks_in(lines, original_of)
    for block in blocks:
        if not block.closed and (document or _may_hold(block.tag, brief)):
            fences.check_ending(block.text, brief.file)
    child = _chosen(blocks, answer, brief, base, shown)
    if document and blocks:
        _check_is_no_example(child, blocks, lines, brief, base)
    return child


def _may_hold(tag: str, brief: Brief) -> bool:
    """Whether a block with this tag can be the program. A document may go by any word that names no language."""
    if tag in ("", *fences_of(brief)):
        return True
    return languages.is_document(brief.file) and (tag in TEXT_TAGS or not languages.is_known(tag))


def _check_is_no_example(child: str, blocks: list[Block], lines: list[str], brief: Brief, base: str) -> None:
    """A document that is given with no fence around it may hold a block, which is not the document."""
    if _has_marker(child):
        return
    outside = fences.outside(blocks, lines)
    fences.check_nothing_left_out(child, outside, base)
    tag = next((block.tag for block in blocks if block.text == child), "")
    likeness = resemblance(child, base)
    if tag in fences_of(brief) or likeness >= resemblance("\n".join(outside), base):
        return
    if likeness < 0.2 or not _may_hold(tag, brief):
        raise fences.partly_outside()


def _chosen(found: list[Block], answer: str, brief: Brief, base: str, shown: Sequence[str]) -> str:
    """The child, from among drafts, quotes and examples."""
    parts = split(brief.seed)
    free = defined_in(
        brief, "\n".join(line for block in parts.blocks for line in block) if parts.blocks else brief.seed
    )
    wanted = {brief.entry} if brief.entry else free & brief.interface or free

    def is_program(text: str) -> bool:
        return bool(wanted & defined_in(brief, text)) or _has_marker(text)

    tagged = [(block.tag, block.text) for block in found]
    tagged = tagged or ([("", answer.strip("\n").rstrip() + "\n")] if is_program(answer) else [])
    if not tagged:
        raise Invalid("the reply holds neither a code block nor SEARCH/REPLACE edits", UNREADABLE)
    blocks = [block for tag, block in tagged if tag in fences_of(brief)] or [block for _, block in tagged]
    blocks = [block for _, block in tagged if block in blocks or is_program(block)]
    programs = [block for block in blocks if is_program(block)]
    if not programs or (parts.blocks and all(_quotes(block, [base], whole=True) for block in programs)):
        # With nothing to recognise it by, the child is what most resembles its parent.
        changed = [block for block in blocks if not _quotes(block, [base, *shown], whole=True)]
        alike = [block for block in changed if resemblance(block, base) > 0.2] or programs or changed or blocks
        programs = [max(reversed(alike), key=lambda block: resemblance(block, base))]
    whole = [block for block in programs if not _quotes(block, [base, *shown]) and not _ABRIDGED.search(block)]
    whole = whole or [block for block in programs if not _quotes(block, [base, *shown], whole=True)] or programs
    child = max(reversed(whole), key=lambda block: len(wanted & defined_in(brief, block)))
    for block in reversed(blocks):  # other parts of it may have been given in blocks of their own
        own, has = defined_in(brief, block), defined_in(brief, child)
        rewritten = own & free and not own & has and not _quotes(block, [base, *shown])
        called = block not in programs and any(re.search(rf"\b{re.escape(name)}\(", child) for name in own - has)
        imports = brief.python and all(re.match(r"(import|from) |$", line) for line in block.split("\n"))
        if rewritten and len(parts.blocks) > 1:
            child = "".join(text if _has_marker(text) else _MARKED.format(text) for text in (block, child))
        elif rewritten or called or (imports and blocks.index(block) < blocks.index(programs[0])):
            child = f"{block}\n\n{child}"
    return child


def without_reasoning(reply: str, brief: Brief, base: str) -> str:
    """A program may have <think> tags of its own. Python that is cut at a new one fails the syntax gate."""
    reply = reply.replace("\r\n", "\n")
    if "think>" in base:
        return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply
    if brief.python:
        return spoken(reply)
    start = 0
    while tag := _THINK.search(reply, start):
        before = reply[start : tag.start()]
        openings = len(_PROGRAM_STARTS.findall(before))
        if tag[0] == "</think>":  # the server's template may have opened the reasoning
            if openings % 2 and not before.endswith("\n"):
                break
            start = tag.end()
        elif openings:
            break
        elif (end := reply.find("</think>", tag.end())) >= 0:
            start = end + len("</think>")
        else:
            return before
    return reply[start:]


def spoken(reply: str) -> str:
    """Without its reasoning."""
    return reply.replace("\r\n", "\n").rpartition("</think>")[2].partition("<think>")[0]


def prose_in(reply: str, longest: int) -> str:
    """Its words without its code. A block that is tagged as text holds words."""
    text = re.sub(r"(?ms)^ *(?:```|~~~)(?:text|markdown|md)\n(.*?)^ *(?:```|~~~)", r"\1", spoken(reply))
    text = re.sub(r"(?ms)(```|^~~~).*?(\1|\Z)", "", text)
    if len(text := re.sub(r"\n{3,}", "\n\n", text).strip()) > longest:  # it ends with a sentence, if one fits
        text = text[: text.rfind(". ", longest // 3, longest) + 1 or longest]
    return text.encode(errors="replace").decode()


def code_in(reply: str) -> str:
    """Its last code block that defines a Python function."""
    blocks = [block.text for block in blocks_in(spoken(reply).split("\n")) if re.search(r"(?m)^def ", block.text)]
    return (blocks[-1] if blocks else spoken(reply)).encode(errors="replace").decode()


def _has_marker(text: str) -> bool:
    return any(map(marker, text.split("\n")))


def _quotes(block: str, programs: Sequence[str], whole: bool = False) -> bool:
    """Whether a block is some lines of one of the programs; with `whole`, all of it or all of a marked part."""

    def solid(lines: Sequence[str]) -> list[str]:
        return [line.rstrip() for line in lines if line.strip() and not marker(line)]

    own = solid(block.split("\n"))
    for program in programs:
        lines = solid(program.split("\n"))
        starts = [at for at, line in enumerate(lines) if own and line.strip() == own[0].strip()]
        parts = [lines, *map(solid, split(program).blocks)] if whole else [lines[at : at + len(own)] for at in starts]
        if textwrap.dedent("\n".join(own)) in (textwrap.dedent("\n".join(part)) for part in parts):
            return True
    return False


def resemblance(block: str, base: str) -> float:
    """The share of words that a block has in common with the part of the parent that may change."""
    lines = base.split("\n")
    free = "\n".join(lines[number - 1] for number in free_lines(base))
    ours, theirs = (set(re.findall(r"\w+|\S", text)) for text in (free, block))
    return len(ours & theirs) / (len(ours | theirs) or 1)
