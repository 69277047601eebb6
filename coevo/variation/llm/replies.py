"""Reading a model's reply: a program, given as SEARCH/REPLACE edits or in a code block, or else prose."""

import re
from collections.abc import Sequence

from coevo.records import Brief
from coevo.variation import languages
from coevo.variation.brief import fences_of
from coevo.variation.llm import fences
from coevo.variation.llm.choice import MIN_RESEMBLANCE, Chooser, resemblance
from coevo.variation.llm.fences import TEXT_TAGS, Block, Original, blocks_in
from coevo.variation.llm.patches import applied, check_whole, edits_in
from coevo.variation.markers import has_marker

_THINK_TAG = re.compile(r"</?think>")
_PROGRAM_BOUNDARY = re.compile(r"(?m)^ *(?:```|~~~|=== FILE: |<{5,9} ?SEARCH)")
_TEXT_BLOCK = re.compile(r"(?ms)^ *(?:```|~~~)(?:text|markdown|md)\n(.*?)^ *(?:```|~~~)")
_CODE_BLOCK = re.compile(r"(?ms)(```|^~~~).*?(\1|\Z)")


def program_in(reply: str, brief: Brief, base: str, shown: Sequence[str] = ()) -> str:
    """Return the one-file program that a reply describes.

    Args:
        reply: What the model wrote.
        brief: What the model was told.
        base: The program that edits apply to.
        shown: The programs in the prompt, which the reply may merely quote.

    Raises:
        Invalid: The reply holds no program or only a part of one, or an edit does not apply.
    """
    answer = without_reasoning(reply, brief, base)
    lines = answer.split("\n")
    document = languages.is_document(brief.file)
    if edits := edits_in(lines, base):
        child = base
        for edit in edits:
            if document:
                check_whole(edit)
            child = applied(child, edit, brief.python)
        return child

    def original_of(start: int, tag: str) -> Original:
        return Original(brief.file, base) if _may_be_program(tag, brief) else Original()

    blocks = blocks_in(lines, original_of)
    for block in blocks:
        if not block.closed and (document or _may_be_program(block.tag, brief)):
            fences.check_ending(block.text, brief.file)
    child = Chooser(brief, base, shown).child(blocks, answer)
    if document and blocks:
        _check_is_whole_document(child, blocks, lines, brief, base)
    return child


def _may_be_program(tag: str, brief: Brief) -> bool:
    """Whether a block with this tag can be the program. A document may go by any word that names no language."""
    if tag in ("", *fences_of(brief)):
        return True
    return languages.is_document(brief.file) and (tag in TEXT_TAGS or not languages.is_language(tag))


def _check_is_whole_document(child: str, blocks: list[Block], lines: list[str], brief: Brief, base: str) -> None:
    """Raise Invalid if the chosen block is only an example inside a document that has no fence around it."""
    if has_marker(child):
        return
    outside = fences.outside(blocks, lines)
    fences.check_nothing_left_out(child, outside, base)
    tag = next((block.tag for block in blocks if block.text == child), "")
    child_resemblance = resemblance(child, base)
    if tag in fences_of(brief) or child_resemblance >= resemblance("\n".join(outside), base):
        return
    if child_resemblance < MIN_RESEMBLANCE or not _may_be_program(tag, brief):
        raise fences.partly_outside()


def without_reasoning(reply: str, brief: Brief, base: str) -> str:
    """Return a reply without the reasoning between its <think> tags, but with any such tags that the program has."""
    reply = reply.replace("\r\n", "\n")
    if "think>" in base:
        begins_with_reasoning = reply.lstrip().startswith("<think>")
        return reply.partition("</think>")[2] if begins_with_reasoning else reply
    if brief.python:  # if it is cut at a tag that it has gained, it fails the syntax gate
        return answer_in(reply)
    return _without_leading_reasoning(reply)


def _without_leading_reasoning(reply: str) -> str:
    """Drop reasoning until a <think> tag is met that seems to be a part of the program."""
    start = 0
    while tag := _THINK_TAG.search(reply, start):
        before = reply[start : tag.start()]
        boundaries = len(_PROGRAM_BOUNDARY.findall(before))
        if tag[0] == "</think>":  # the server's chat template may have opened the reasoning
            inside_program = boundaries % 2 == 1 and not before.endswith("\n")
            if inside_program:
                break
            start = tag.end()
        else:
            if boundaries:  # the program has begun
                break
            end = reply.find("</think>", tag.end())
            if end < 0:
                return before
            start = end + len("</think>")
    return reply[start:]


def answer_in(reply: str) -> str:
    """Return `reply` without its reasoning: what follows the last </think>, up to any <think> that is left open."""
    after_reasoning = reply.replace("\r\n", "\n").rpartition("</think>")[2]
    return after_reasoning.partition("<think>")[0]


def prose_in(reply: str, longest: int) -> str:
    """Return a reply's words without its reasoning and its code. A block that is tagged as text counts as words.

    Args:
        reply: What the model wrote.
        longest: The most characters to return. A longer text is cut, if possible at the end of a sentence.
    """
    text = _TEXT_BLOCK.sub(r"\1", answer_in(reply))
    text = _CODE_BLOCK.sub("", text)
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    if len(text) > longest:
        full_stop = text.rfind(". ", longest // 3, longest)
        text = text[: full_stop + 1] if full_stop >= 0 else text[:longest]
    return _encodable(text)


def code_in(reply: str) -> str:
    """Return the last code block of `reply` that defines a Python function, or else all but its reasoning."""
    answer = answer_in(reply)
    for block in reversed(blocks_in(answer.split("\n"))):
        if re.search(r"(?m)^def ", block.text):
            return _encodable(block.text)
    return _encodable(answer)


def _encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but UTF-8 cannot."""
    return text.encode(errors="replace").decode()
