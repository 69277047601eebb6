"""Reading a Python program without running it."""

import ast
import re
import symtable
import threading
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from coevo.errors import Invalid
from coevo.records import UNREADABLE, digest

MAX_CHARACTERS = 100_000
_ONE_AT_A_TIME = threading.Lock()  # neither the warnings filter nor Python 3.11's parser is thread-safe


class Shape(NamedTuple):
    fingerprint: str  # the same after a change of layout, comments or the program's own names
    size: int  # nodes of the syntax tree, or tokens


def check_length(source: str) -> None:
    if len(source) > MAX_CHARACTERS:
        raise Invalid(f"the program has {len(source):,} characters; the limit is {MAX_CHARACTERS:,}", UNREADABLE)


def parse(source: str) -> ast.Module:
    with _reading(source):
        tree = ast.parse(source)
        compile(tree, "<program>", "exec")  # finds what parsing lets through, such as a stray `return`
    return tree


@contextmanager
def _reading(source: str) -> Iterator[None]:
    """Python's parser raises MemoryError where its own stack is full."""
    check_length(source)
    try:
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
            yield
    except SyntaxError as error:
        line = "".join(source.split("\n")[error.lineno - 1 : error.lineno]).strip()[:120] if error.lineno else ""
        raise Invalid(f"syntax error: {error.msg} (line {error.lineno}: {line})", UNREADABLE) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Invalid(f"syntax error: Python cannot read the program ({type(error).__name__})", UNREADABLE) from None


def entry_function(tree: ast.Module, entry: str) -> ast.FunctionDef:
    for node in reversed(tree.body):
        if isinstance(node, ast.FunctionDef) and node.name == entry:
            return node
    raise Invalid(f"offline search needs `def {entry}` at the top level of the program", UNREADABLE)


@lru_cache(maxsize=16)
def global_names(source: str) -> tuple[frozenset[str], frozenset[str]]:
    """The names that a program defines at its top level, and those that it borrows: built-ins and helpers."""
    with _reading(source):
        scopes = [symtable.symtable(source, "<program>", "exec")]
    defined = {symbol.get_name() for symbol in scopes[0].get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    for scope in scopes:
        scopes += scope.get_children()
    used = frozenset(s.get_name() for scope in scopes for s in scope.get_symbols() if s.is_global())
    return frozenset(defined), used - defined


def check_imports(source: str, allowed: Sequence[str]) -> None:
    """A rule of the task, and no barrier: the sandbox is that."""
    for node in ast.walk(parse(source)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            names = [f"{'.' * node.level}{node.module or ''}.{name}" for name in names]
        elif "__import__" in (getattr(node, "id", ""), getattr(node, "attr", "")):
            names = ["with __import__"]
        for name in names:
            if not any(f"{name}.".startswith(f"{module}.") for module in (*allowed, "__future__")):
                raise Invalid(
                    f"importing {name} is not allowed; allowed: {', '.join(allowed) or 'nothing'}", UNREADABLE
                )


def shape(source: str, entry: str = "", interface: Collection[str] = ()) -> Shape:
    """Raises Invalid unless the program compiles and defines `entry`. Renaming what is in `interface` is a change."""
    tree = parse(source)
    nodes, pending = [], list[ast.AST]([tree])
    while pending:  # not recursive, so that any tree that Python compiles is fine here too
        nodes.append(node := pending.pop())
        if isinstance(body := getattr(node, "body", None), list) and "__doc__" not in source:
            body[:] = [s for s in body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
        pending += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr_context)]
    top, borrowed = global_names(source)
    own, fixed, size = set(), {entry, *borrowed, *(name for name in top if name in interface)}, len(nodes)
    # An evaluator that passes `**keywords` may use any of its strings as one.
    fixed |= {word.removesuffix("=") for word in interface if word.endswith("=") or "**" in interface}
    reflective = re.search(r"[(,]\s*\*\*|\b(globals|locals|vars|getattr|eval)\(", source)  # a string may be a name
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name=name):
                own.add(name)
            case ast.keyword(arg=str(name)) | ast.Attribute(attr=name) | ast.alias(name=name):
                fixed.add(name)
            case ast.ClassDef(name=name, body=body):  # an evaluator may use any of its members
                own.add(name)
                fixed |= {getattr(member, "name", "") for member in body}
                fixed |= {
                    n.id
                    for m in body
                    if isinstance(m, ast.Assign | ast.AnnAssign)
                    for n in ast.walk(m)
                    if isinstance(n, ast.Name)
                }
            case ast.Constant(value=str() | bytes() | int() as value):  # or a long constant could hide a program
                size += (value.bit_length() // 8 if isinstance(value, int) else len(value)) // 16
                fixed.add(str(value) if isinstance(value, str) and reflective else "")
    if entry and entry not in own:
        raise Invalid(f"the program defines no {'class' if entry[0].isupper() else 'function'} `{entry}`", UNREADABLE)
    own -= fixed
    numbers: dict[str, int] = {}

    def plain(node: ast.AST, value: object) -> object:
        if isinstance(value, list):
            return [plain(node, item) for item in value]
        if isinstance(value, ast.AST):
            return ...
        if isinstance(node, ast.Constant):
            return hex(value) if type(value) is int else value  # a huge integer has no repr
        return numbers.setdefault(value, len(numbers)) if isinstance(value, str) and value in own else value

    outline = [(type(node).__name__, [plain(node, value) for _, value in ast.iter_fields(node)]) for node in nodes]
    return Shape(digest(outline), size)
