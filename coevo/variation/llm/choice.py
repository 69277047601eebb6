"""Choosing the child from a reply's code blocks, among which may be drafts, quotes of a parent and usage examples."""

import re
import textwrap
from collections.abc import Sequence

from coevo.errors import Invalid
from coevo.records import UNREADABLE, Brief
from coevo.variation.brief import defined_in, fences_of
from coevo.variation.llm.fences import Block
from coevo.variation.markers import content_lines, free_lines, has_marker, split

MIN_RESEMBLANCE = 0.2  # below this, a block is taken to be no version of the parent
_ABRIDGED = re.compile(r"(^|:) *\.\.\. *(#.*)?$", re.MULTILINE)  # code that has `...` in place of a body


class Chooser:
    """Tells the child from the other code blocks of a reply.

    Args:
        brief: What the model was told.
        base: The program that the reply is to change.
        shown: The programs in the prompt, which the reply may merely quote.
    """

    def __init__(self, brief: Brief, base: str, shown: Sequence[str]) -> None:
        self._brief = brief
        self._base = base
        self._shown = [base, *shown]
        marked = split(brief.seed).blocks
        self._marked_count = len(marked)
        free_text = "\n".join(line for block in marked for line in block) if marked else brief.seed
        self._free_names = defined_in(brief, free_text)
        # The functions and classes by which a program is recognised.
        if brief.entry:
            self._key_names = {brief.entry}
        else:
            self._key_names = (self._free_names & brief.interface) or self._free_names

    def child(self, blocks: list[Block], answer: str) -> str:
        """Return the program among the `blocks` of a reply. If there are none, the whole `answer` may be it.

        Raises:
            Invalid: The reply holds no code.
        """
        if blocks:
            candidates = self._candidates(blocks)
        elif self._is_program(answer):
            candidates = [answer.strip("\n").rstrip() + "\n"]
        else:
            raise Invalid("the reply holds neither a code block nor SEARCH/REPLACE edits", UNREADABLE)
        programs = self._programs(candidates)
        return self._with_other_parts(self._best(programs), candidates, programs)

    def _candidates(self, blocks: list[Block]) -> list[str]:
        """The texts that are tagged with the program's language or look like the program. With no such tag, all."""
        tags = fences_of(self._brief)
        tagged = {block.text for block in blocks if block.tag in tags}
        return [block.text for block in blocks if not tagged or block.text in tagged or self._is_program(block.text)]

    def _is_program(self, text: str) -> bool:
        return self._key_name_count(text) > 0 or has_marker(text)

    def _key_name_count(self, text: str) -> int:
        return len(self._key_names & defined_in(self._brief, text))

    def _programs(self, candidates: list[str]) -> list[str]:
        """The candidates that may be the child. There is at least one."""
        programs = [text for text in candidates if self._is_program(text)]
        only_copies = self._marked_count > 0 and all(_is_copy(text, [self._base]) for text in programs)
        if programs and not only_copies:
            return programs
        # With nothing to recognise it by, the child is what most resembles its parent.
        changed = [text for text in candidates if not _is_copy(text, self._shown)]
        similar = [text for text in changed if resemblance(text, self._base) > MIN_RESEMBLANCE]
        finalists = similar or programs or changed or candidates  # the first of these that has any
        return [max(reversed(finalists), key=lambda text: resemblance(text, self._base))]

    def _best(self, programs: list[str]) -> str:
        """The program that defines the most key names, if possible a new and complete one. Of equals, the last."""
        finalists = [text for text in programs if not _is_excerpt(text, self._shown) and not _ABRIDGED.search(text)]
        if not finalists:
            finalists = [text for text in programs if not _is_copy(text, self._shown)]
        return max(reversed(finalists or programs), key=self._key_name_count)

    def _with_other_parts(self, child: str, candidates: list[str], programs: list[str]) -> str:
        """Put before the child those of its functions and imports that the reply gave in separate blocks."""
        for text in reversed(candidates):
            names = defined_in(self._brief, text)
            child_names = defined_in(self._brief, child)
            rewrites_another_part = (
                names & self._free_names and not names & child_names and not _is_excerpt(text, self._shown)
            )
            is_helper = text not in programs and any(_calls(child, name) for name in names - child_names)
            comes_first = candidates.index(text) < candidates.index(programs[0])
            is_preamble = self._brief.python and comes_first and _has_only_imports(text)
            if rewrites_another_part and self._marked_count > 1:
                child = _marked(text) + _marked(child)
            elif rewrites_another_part or is_helper or is_preamble:
                child = f"{text}\n\n{child}"
        return child


def resemblance(text: str, base: str) -> float:
    """The Jaccard similarity of the words and signs in `text` and in the part of the program `base` that may change."""
    lines = base.split("\n")
    old_words = _words("\n".join(lines[number - 1] for number in free_lines(base)))
    new_words = _words(text)
    all_words = old_words | new_words
    return len(old_words & new_words) / len(all_words) if all_words else 0.0


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+|\S", text))


def _is_copy(text: str, programs: Sequence[str]) -> bool:
    """Whether a text is the whole of one of the programs, or the whole of a marked block in one."""
    quote = _normalised(text.split("\n"))
    for program in programs:
        parts = [program.split("\n"), *split(program).blocks]
        if any(_normalised(part) == quote for part in parts):
            return True
    return False


def _is_excerpt(text: str, programs: Sequence[str]) -> bool:
    """Whether a text is a run of lines from one of the programs."""
    quoted = content_lines(text.split("\n"))
    if not quoted:
        return False
    quote = _normalised(quoted)
    for program in programs:
        lines = content_lines(program.split("\n"))
        starts = [index for index, line in enumerate(lines) if line.strip() == quoted[0].strip()]
        if any(_normalised(lines[start : start + len(quoted)]) == quote for start in starts):
            return True
    return False


def _normalised(lines: Sequence[str]) -> str:
    """The text without blank lines, markers, trailing spaces and its common indent."""
    return textwrap.dedent("\n".join(line.rstrip() for line in content_lines(lines)))


def _calls(text: str, name: str) -> bool:
    return bool(re.search(rf"\b{re.escape(name)}\(", text))


def _has_only_imports(text: str) -> bool:
    return all(not line or line.startswith(("import ", "from ")) for line in text.split("\n"))


def _marked(text: str) -> str:
    return text if has_marker(text) else f"# EVOLVE-BLOCK-START\n{text}# EVOLVE-BLOCK-END\n"
