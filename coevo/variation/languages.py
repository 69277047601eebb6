"""Reading a program in any language but Python, or plain text, with Pygments."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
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

_PROSE = ("text", "markdown", "restructuredtext")
_MARKUP = ("html", "xml", "tex", "django", "jinja", "handlebars", "mako", "liquid", "twig", "org", "orgmode")
_FREE_LAYOUT = ("c", "cpp", "cuda", "csharp", "java", "rust", "zig", "glsl", "json")  # line breaks mean nothing
_DIRECTIVE = re.compile(r"!\$|/\*[+!]|//go:|#!")  # comments that mean something
_PARSERS = {".json": json.loads, ".toml": tomllib.loads}


@cache
def _lexer(file: str) -> Any:
    try:
        return get_lexer_for_filename(file)
    except ClassNotFound:
        return TextLexer()


def names(file: str) -> list[str]:
    """What a code fence may call the language, the usual name first."""
    return [*_lexer(file).aliases, Path(file).suffix[1:].lower()]


def is_prose(file: str) -> bool:
    return names(file)[0] in _PROSE


def is_document(file: str) -> bool:
    """Whether a fence can stand anywhere in it, and not only in a string or a comment."""
    return not file.endswith(".py") and (is_prose(file) or names(file)[0].partition("+")[0] in _MARKUP)


def is_known(tag: str) -> bool:
    """Whether a fence's tag names a language."""
    return any(tag in aliases for _, aliases, _, _ in get_all_lexers(plugins=False))


def would_show_a_cut(source: str, file: str) -> bool:
    """Whether a program that was cut short would fail to parse, or would end otherwise than this one."""
    if file.endswith(".py") or names(file)[0] in _FREE_LAYOUT:
        return True
    last = source.rstrip().rpartition("\n")[2]
    return not is_document(file) and last in ("}", "};", "});", "end")


def are_quoted(lines: Sequence[str], asked: Sequence[int], file: str) -> Iterator[bool]:
    """For each of the lines `asked`, in order, whether it begins inside a string, a comment or a YAML text."""
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    found = _lexer(file).get_tokens_unprocessed("\n".join(lines) + "\n")
    end, kind = 0, None

    def kind_at(position: int) -> Any:
        nonlocal end, kind
        while end <= position and (token := next(found, None)):
            end, kind = token[0] + len(token[2]), token[1]
        return kind

    for at in asked:
        above = kind_at(starts[at] - 1)
        own = kind_at(starts[at + 1] - 1 - len(lines[at].lstrip()))
        if names(file)[0] == "yaml":
            yield own is Name.Constant
        else:
            yield own is above and (own in String or own in Comment.Multiline)


def tokens(source: str, file: str) -> list[tuple[int, Any, str]]:
    """The position, kind and text of each token, without comments and white space. In prose they are words."""
    if is_prose(file):
        return [(word.start(), Name, word[0]) for word in re.finditer(r"\S+", source)]
    return [
        (at, kind, text)
        for at, kind, text in _lexer(file).get_tokens_unprocessed(source + "\n")
        if kind in String
        or kind in Comment.Preproc
        or kind in Comment.PreprocFile
        or (_DIRECTIVE.match(text) if kind in Comment else text.strip())
    ]


def functions(source: str, file: str) -> set[str]:
    return {text for _, kind, text in tokens(source, file) if kind in Name.Function or kind in Name.Class}


def shape(source: str, file: str) -> Shape:
    """The size is in tokens. Only local variables that follow a type or a declaring keyword count as its own names."""
    check_length(source)
    if not (found := tokens(source, file)):
        raise Invalid("the program is empty", UNREADABLE)
    try:
        _PARSERS.get(Path(file).suffix, len)(source)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"syntax error: {error}", UNREADABLE) from None
    if is_prose(file):
        return Shape(digest([line.rstrip() for line in source.strip().split("\n")]), len(found))
    own, numbers = _local_names(found, names(file)[0] not in ("c", "cpp", "cuda", "java")), dict[str, int]()
    outline: list[object] = []
    last, layout = -1, names(file)[0] not in _FREE_LAYOUT
    for at, kind, text in found:
        line, before = source.rfind("\n", 0, at) + 1, source[at - 1 : at]
        if layout:  # in a shell, `x=1` is not `x = 1`
            outline.append(("line", at - line) if line != last else before.isspace())
        elif text[:1] in tuple("+-&|<>="):  # and in C, `- -` is not `--`
            outline.append(before in tuple("+-&|<>="))
        outline.append(numbers.setdefault(text, len(numbers)) if kind in Name and text in own else text)
        last = line
    return Shape(digest(outline), len(found))


def _local_names(found: list[tuple[int, Any, str]], shorthand: bool) -> set[str]:
    """Those that are declared inside brackets, and that are never called, a member, or in a string or a macro.

    `shorthand`: in this language, `{x}` may name a field.
    """
    own: dict[str, bool] = {}
    depth, quoted = 0, set()
    for (_, kind_before, before), (_, kind, text), (_, _, after) in zip(
        found[-1:] + found, found, found[1:] + found[:1], strict=False
    ):
        if kind in Name:
            declared = depth > 0 and (kind_before in Keyword.Type or kind_before in Keyword.Declaration)
            own[text] = own.get(text, declared) and after != "(" and before not in (".", ">", "::")
            own[text] &= not (shorthand and before in "{," and after in "},")
        elif kind in String or kind in Comment:
            quoted.update(re.findall(r"(?<![%\\\w])\w+", text))
        else:
            depth += sum(map(text.count, "({")) - sum(map(text.count, ")}"))
    return {name for name in own if own[name]} - quoted
