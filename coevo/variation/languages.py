"""Reading a program in any language but Python, or plain text, with Pygments.

Everywhere here, `file` is the name of the program's file, whose suffix tells the language.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from pygments.lexers import TextLexer, get_all_lexers, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, String
from pygments.util import ClassNotFound

from coevo.errors import Invalid
from coevo.records import UNREADABLE, digest
from coevo.variation.syntax import Shape, check_length

Token = tuple[int, Any, str]  # its position in the source, its Pygments token type, and its text

_PROSE = ("text", "markdown", "restructuredtext")
_MARKUP = ("html", "xml", "tex", "django", "jinja", "handlebars", "mako", "liquid", "twig", "org", "orgmode")
_FREE_LAYOUT = ("c", "cpp", "cuda", "csharp", "java", "rust", "zig", "glsl", "json")  # line breaks mean nothing
_NO_FIELD_SHORTHAND = ("c", "cpp", "cuda", "java")  # elsewhere, `{x}` may name a field as well as a variable
_CLOSING_LINES = ("}", "};", "});", "end")
_OPERATOR_CHARACTERS = frozenset("+-&|<>=")
_DIRECTIVE = re.compile(r"!\$|/\*[+!]|//go:|#!")  # comments that mean something
_PARSERS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": tomllib.loads}


@cache
def _lexer(file: str) -> Any:
    try:
        return get_lexer_for_filename(file)
    except ClassNotFound:
        return TextLexer()


def fence_tags(file: str) -> list[str]:
    """The tags that a Markdown code fence may have for the file's language, the usual one first."""
    return [*_lexer(file).aliases, Path(file).suffix[1:].lower()]


def _language(file: str) -> str:
    return fence_tags(file)[0]


def is_prose(file: str) -> bool:
    """Whether the file named `file` is plain text, Markdown or reStructuredText. An unknown suffix is plain text."""
    return _language(file) in _PROSE


def is_document(file: str) -> bool:
    """Whether the file is prose or markup, where a code fence can stand outside any string or comment."""
    if file.endswith(".py"):
        return False
    return is_prose(file) or _language(file).partition("+")[0] in _MARKUP


def is_language(tag: str) -> bool:
    """Whether a code fence's tag names a language."""
    return any(tag in aliases for _, aliases, _, _ in get_all_lexers(plugins=False))


def would_show_a_cut(source: str, file: str) -> bool:
    """Whether a program that was cut short would fail to parse, or would end otherwise than `source` does."""
    if file.endswith(".py") or _language(file) in _FREE_LAYOUT:
        return True
    last_line = source.rstrip().rpartition("\n")[2]
    return not is_document(file) and last_line in _CLOSING_LINES


def are_quoted(lines: Sequence[str], indices: Sequence[int], file: str) -> Iterator[bool]:
    """For each of the ascending `indices`, say whether that line begins inside a string, a comment or a YAML text."""
    line_starts = [0, *accumulate(len(line) + 1 for line in lines)]
    unread = _lexer(file).get_tokens_unprocessed("\n".join(lines) + "\n")
    read_up_to = 0
    last_kind = None

    def kind_at(position: int) -> Any:
        nonlocal read_up_to, last_kind
        while read_up_to <= position and (token := next(unread, None)):
            start, last_kind, text = token
            read_up_to = start + len(text)
        return last_kind

    for index in indices:
        indent = len(lines[index]) - len(lines[index].lstrip())
        kind_above = kind_at(line_starts[index] - 1)
        kind = kind_at(line_starts[index] + indent)
        if _language(file) == "yaml":
            yield kind is Name.Constant
        else:
            yield kind is kind_above and (kind in String or kind in Comment.Multiline)


def tokens(source: str, file: str) -> list[Token]:
    """The tokens of `source`, without comments and white space. In prose they are its words."""
    if is_prose(file):
        return [(word.start(), Name, word[0]) for word in re.finditer(r"\S+", source)]
    everything = _lexer(file).get_tokens_unprocessed(source + "\n")
    return [(position, kind, text) for position, kind, text in everything if _has_meaning(kind, text)]


def _has_meaning(kind: Any, text: str) -> bool:
    if kind in Comment:
        return kind in Comment.Preproc or kind in Comment.PreprocFile or bool(_DIRECTIVE.match(text))
    return kind in String or bool(text.strip())


def defined_names(source: str, file: str) -> set[str]:
    """The names of the functions and classes that `source` defines."""
    return {text for _, kind, text in tokens(source, file) if kind in Name.Function or kind in Name.Class}


def shape(source: str, file: str) -> Shape:
    """Return the fingerprint of `source`, and its size in tokens.

    Raises:
        Invalid: The program is empty or too long, or is JSON or TOML that does not parse.
    """
    check_length(source)
    found = tokens(source, file)
    if not found:
        raise Invalid("the program is empty", UNREADABLE)
    if parse := _PARSERS.get(Path(file).suffix):
        try:
            parse(source)
        except (ValueError, RecursionError) as error:
            raise Invalid(f"syntax error: {error}", UNREADABLE) from None
    if is_prose(file):
        return Shape(digest([line.rstrip() for line in source.strip().split("\n")]), len(found))
    return Shape(digest(_outline(source, found, _language(file))), len(found))


def _outline(source: str, found: list[Token], language: str) -> list[object]:
    """The tokens with local variables replaced by numbers, and as much of the layout as can change the meaning."""
    local_names = _local_names(found, field_shorthand=language not in _NO_FIELD_SHORTHAND)
    layout_matters = language not in _FREE_LAYOUT
    numbers: dict[str, int] = {}
    outline: list[object] = []
    previous_line_start = -1
    for position, kind, text in found:
        line_start = source.rfind("\n", 0, position) + 1
        character_before = source[position - 1 : position]
        if layout_matters and line_start != previous_line_start:
            outline.append(("line", position - line_start))
        elif layout_matters:  # in a shell, `x=1` is not `x = 1`
            outline.append(character_before.isspace())
        elif text[:1] in _OPERATOR_CHARACTERS:  # and in C, `- -` is not `--`
            outline.append(character_before in _OPERATOR_CHARACTERS)
        if kind in Name and text in local_names:
            outline.append(numbers.setdefault(text, len(numbers)))
        else:
            outline.append(text)
        previous_line_start = line_start
    return outline


def _local_names(found: list[Token], field_shorthand: bool) -> set[str]:
    """The variables that can be renamed without changing the program.

    Such a name first appears inside brackets, after a type or a declaring keyword. It is never called, never a member,
    and never in a string or a macro. With `field_shorthand`, it also never stands alone between braces or commas.
    """
    seen: set[str] = set()
    declared: set[str] = set()
    significant: set[str] = set()
    depth = 0
    for index, (_, kind, text) in enumerate(found):
        if kind in Name:
            _, kind_before, before = found[index - 1]
            _, _, after = found[(index + 1) % len(found)]
            if text not in seen and depth > 0 and (kind_before in Keyword.Type or kind_before in Keyword.Declaration):
                declared.add(text)
            seen.add(text)
            may_be_field = field_shorthand and before in "{," and after in "},"
            if after == "(" or before in (".", ">", "::") or may_be_field:
                significant.add(text)
        elif kind in String or kind in Comment:
            significant.update(re.findall(r"(?<![%\\\w])\w+", text))
        else:
            depth += text.count("(") + text.count("{") - text.count(")") - text.count("}")
    return declared - significant
