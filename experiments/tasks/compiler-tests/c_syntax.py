"""Reading and writing the subset of C that test programs keep to."""

import re
from collections.abc import Iterator
from typing import Any

from pycparser import c_ast, c_generator, c_parser

from coevo import Invalid

HEADERS = ("stdio", "stdint", "stdbool", "stddef", "stdlib", "string", "limits", "inttypes")
_WIDTHS = [f"{sign}int{kind}{bits}_t" for sign in ("", "u") for kind in ("", "_least") for bits in (8, 16, 32, 64)]
_TYPES = [*_WIDTHS, "intmax_t", "uintmax_t", "size_t", "ptrdiff_t", "bool"]
_TEXT = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*(?:#|%:|\?\?=).*", re.MULTILINE)
UNREADABLE = 4.0  # the violation of the first gate; later gates have lower ones


def blanked(source: str, strings: bool = False) -> str:
    """The source with spaces in place of its comments, and perhaps of its strings. Every position stays."""

    def blank(text: re.Match[str]) -> str:
        is_comment = text[0][0] == "/"
        return re.sub(r".", " ", text[0]) if is_comment or strings else text[0]

    return _TEXT.sub(blank, source)


def parse(source: str) -> Any:
    """The syntax tree. Raises Invalid unless it is plain C99 that cannot ask which compiler it has."""
    _check_portable(source)
    # pycparser has no preprocessor, so the headers' macros are expanded here, and their types are declared.
    code = _DIRECTIVE.sub("", blanked(source))
    code = re.sub(r"\bPRI([diuxX])(8|16|32|64)\b", _format_macro, code)
    typedefs = "".join(f"typedef int {name}; " for name in _TYPES)
    try:
        tree = c_parser.CParser().parse(typedefs + code)
    except (c_parser.ParseError, RecursionError, AssertionError) as error:
        raise Invalid(f"syntax: not plain C99, at line{error}", UNREADABLE) from None
    del tree.ext[: len(_TYPES)]
    return tree


def _check_portable(source: str) -> None:
    for line in _DIRECTIVE.findall(blanked(source)):
        if not re.fullmatch(rf"\s*#\s*include\s*<({'|'.join(HEADERS)})\.h>\s*", line):
            raise Invalid(f"syntax: the directive `{line.strip()[:60]}` is not allowed", UNREADABLE)
    code = blanked(source, strings=True)
    if found := re.search(r"\b(?!_Bool\b)_[_A-Z]\w*|\bu?int(_fast\d+|ptr)_t\b|\\\n", code):
        raise Invalid(f"syntax: `{found[0]}` depends on the compiler or the machine", UNREADABLE)
    if re.search(r"\brestrict\b", code):
        raise Invalid("syntax: `restrict` is not allowed, since nothing can check its promise", UNREADABLE)


def _format_macro(macro: re.Match[str]) -> str:
    """The string that a macro such as PRIu64 stands for."""
    conversion, bits = macro.groups()
    return f'"l{conversion}"' if bits == "64" else f'"{conversion}"'


def statements(text: str) -> list[Any]:
    return list(parse(f"void f(void) {{ {text} }}").ext[0].body.block_items)


def unparse(tree: Any, original: str) -> str:
    body = c_generator.CGenerator(reduce_parentheses=False).visit(tree)
    return "\n".join(_DIRECTIVE.findall(blanked(original))) + "\n\n" + re.sub(r"\n\s*\n", "\n", body)


def walk(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(list(node))


def label(node: Any) -> str:
    """A construct's kind: `For`, `BinaryOp >>`, `unsigned char`."""
    if isinstance(node, c_ast.IdentifierType):
        return " ".join(node.names)
    return f"{type(node).__name__} {getattr(node, 'op', '')}".strip()
