"""Getting the program out of a reply: SEARCH/REPLACE edits, or a whole program in a code block."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from coevo._errors import Invalid
from coevo._records import UNREADABLE
from coevo._variation.brief import Brief
from coevo._variation.markers import free_lines, marker, split

_SEARCH, _DIVIDER, _REPLACE = (re.compile(mark) for mark in (r"<{5,9} ?SEARCH", r"={5,9}", r">{5,9} ?REPLACE"))
_FENCE = re.compile(r"(?:(?!```).)*?(`{3,}|^~{3,}) ?([\w+#-]*)(?: [^`]*)?")
_MARKED = "# EVOLVE-BLOCK-START\n{}# EVOLVE-BLOCK-END\n"
_ABRIDGED = re.compile(r"(^|:) *\.\.\. *(#.*)?$", re.MULTILINE)


def program_in(reply: str, brief: Brief, base: str, shown: Sequence[str] = ()) -> str:
    """The child that a reply describes. Edits apply to `base`; `shown` are the programs that it may merely quote."""
    lines = (answer := without_reasoning(reply, base)).split("\n")
    if edits := edits_in(lines):
        for edit in edits:
            base = applied(base, edit.search, edit.replace, brief.python)
        return base
    parts = split(brief.seed)
    free = brief.defined("\n".join(line for block in parts.blocks for line in block) if parts.blocks else brief.seed)
    wanted = {brief.entry} if brief.entry else free & brief.interface or free

    def is_program(text: str) -> bool:
        return bool(wanted & brief.defined(text)) or _has_marker(text)

    tagged = [(tag, text) for _, tag, text in blocks_in(lines)]
    tagged = tagged or ([("", answer.strip("\n").rstrip() + "\n")] if is_program(answer) else [])
    if not tagged:
        raise Invalid("the reply holds neither a code block nor SEARCH/REPLACE edits", UNREADABLE)
    blocks = [block for tag, block in tagged if tag in brief.fences] or [block for _, block in tagged]
    blocks = [block for _, block in tagged if block in blocks or is_program(block)]
    programs = [block for block in blocks if is_program(block)]
    if not programs or (parts.blocks and all(_quotes(block, [base], whole=True) for block in programs)):
        # With nothing to recognise it by, the child is what most resembles its parent.
        changed = [block for block in blocks if not _quotes(block, [base, *shown], whole=True)]
        alike = [block for block in changed if resemblance(block, base) > 0.2] or programs or changed or blocks
        programs = [max(reversed(alike), key=lambda block: resemblance(block, base))]
    whole = [block for block in programs if not _quotes(block, [base, *shown]) and not _ABRIDGED.search(block)]
    whole = whole or [block for block in programs if not _quotes(block, [base, *shown], whole=True)] or programs
    child = max(reversed(whole), key=lambda block: len(wanted & brief.defined(block)))
    for block in reversed(blocks):  # other parts of it may have been given in blocks of their own
        own, has = brief.defined(block), brief.defined(child)
        rewritten = own & free and not own & has and not _quotes(block, [base, *shown])
        called = block not in programs and any(re.search(rf"\b{re.escape(name)}\(", child) for name in own - has)
        imports = brief.python and all(re.match(r"(import|from) |$", line) for line in block.split("\n"))
        if rewritten and len(parts.blocks) > 1:
            child = "".join(text if _has_marker(text) else _MARKED.format(text) for text in (block, child))
        elif rewritten or called or (imports and blocks.index(block) < blocks.index(programs[0])):
            child = f"{block}\n\n{child}"
    return child


def without_reasoning(reply: str, base: str) -> str:
    if "think>" not in base:
        return spoken(reply)
    reply = reply.replace("\r\n", "\n")  # the program has such tags of its own
    return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply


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
    blocks = [block for *_, block in blocks_in(spoken(reply).split("\n")) if re.search(r"(?m)^def ", block)]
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
    return len(ours & theirs) / len(ours | theirs)


def blocks_in(lines: list[str]) -> list[tuple[int, str, str]]:
    """Each code block, after its first line's index and its language."""
    blocks: list[tuple[int, str, list[str]]] = []
    fence, depth = "", 0
    for at, line in enumerate(lines):
        bare = line.strip()
        if not fence:
            if opening := _FENCE.fullmatch(bare):
                fence, depth = opening[1], 0
                blocks.append((at, opening[2].lower(), []))
        elif not depth and bare.endswith(fence) and (not bare.strip(fence[0]) or _pair_up(lines[at + 1 :], fence)):
            blocks[-1][2].append(line.rstrip().rstrip(fence[0]))
            fence = ""
        else:  # a program may hold code blocks of its own
            depth += bool(re.fullmatch(rf"{fence}\w+", bare)) - (bare == fence)
            blocks[-1][2].append(line)
    texts = [(at, tag, textwrap.dedent("\n".join(block)).strip("\n")) for at, tag, block in blocks]
    return [(at, tag, text + "\n") for at, tag, text in texts if text]


def _pair_up(lines: list[str], fence: str) -> bool:
    """Whether the remaining fences close each other, so that one at the end of a line of code closes this block."""
    return sum(line.strip().startswith(fence) for line in lines) % 2 == 0


@dataclass
class Edit:
    start: int  # its lines in the reply
    end: int = 0
    search: list[str] = field(default_factory=list)
    replace: list[str] = field(default_factory=list)


def edits_in(lines: list[str]) -> list[Edit]:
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
    return edits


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
