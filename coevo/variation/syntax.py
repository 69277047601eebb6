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
_MAX_QUOTED_CHARACTERS = 120  # of the line with a syntax error
_BYTES_PER_NODE = 16  # long constants count towards the size, or one could hide a whole program
_PARSER_LOCK = threading.Lock()  # neither the warnings filter nor Python 3.11's parser is thread-safe
_REFLECTION = re.compile(r"[(,]\s*\*\*|\b(globals|locals|vars|getattr|eval)\(")  # code that uses strings as names


class Shape(NamedTuple):
    """What the search knows of a program's text.

    Attributes:
        fingerprint: A hash for finding duplicates. It ignores layout, comments and the choice of local names.
        size: The number of nodes in the syntax tree, or of tokens in a language other than Python.
    """

    fingerprint: str
    size: int


def check_length(source: str) -> None:
    """Raise Invalid if `source` has more than MAX_CHARACTERS characters."""
    if len(source) > MAX_CHARACTERS:
        raise Invalid(f"the program has {len(source):,} characters; the limit is {MAX_CHARACTERS:,}", UNREADABLE)


def parse(source: str) -> ast.Module:
    """Return the syntax tree of the Python program `source`.

    Raises:
        Invalid: The program is too long or does not compile.
    """
    with _reading(source):
        tree = ast.parse(source)
        compile(tree, "<program>", "exec")  # finds what parsing lets through, such as a stray `return`
    return tree


@contextmanager
def _reading(source: str) -> Iterator[None]:
    """Guard a use of Python's parser, and turn its errors into rejections."""
    check_length(source)
    try:
        with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            yield
    except SyntaxError as error:
        line = ""
        if error.lineno:
            line = "".join(source.split("\n")[error.lineno - 1 : error.lineno])
        quote = line.strip()[:_MAX_QUOTED_CHARACTERS]
        raise Invalid(f"syntax error: {error.msg} (line {error.lineno}: {quote})", UNREADABLE) from None
    except (ValueError, RecursionError, MemoryError) as error:  # the parser raises MemoryError when its stack is full
        raise Invalid(f"syntax error: Python cannot read the program ({type(error).__name__})", UNREADABLE) from None


def entry_function(tree: ast.Module, entry: str) -> ast.FunctionDef:
    """Return the last top-level definition of the function named `entry` in `tree`.

    Raises:
        Invalid: There is none.
    """
    for node in reversed(tree.body):
        if isinstance(node, ast.FunctionDef) and node.name == entry:
            return node
    raise Invalid(f"offline search needs `def {entry}` at the top level of the program", UNREADABLE)


@lru_cache(maxsize=16)
def global_names(source: str) -> tuple[frozenset[str], frozenset[str]]:
    """Find the global names of the Python program `source`.

    Returns:
        The names that it defines at its top level, and those that it uses without defining, such as built-ins.

    Raises:
        Invalid: The program has a syntax error.
    """
    with _reading(source):
        module = symtable.symtable(source, "<program>", "exec")
    defined = {symbol.get_name() for symbol in module.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    used: set[str] = set()
    scopes = [module]
    while scopes:
        scope = scopes.pop()
        used.update(symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
        scopes += scope.get_children()
    return frozenset(defined), frozenset(used - defined)


def is_docstring(node: ast.AST) -> bool:
    """Whether a node is a statement that is only a constant, as a docstring or `...` is."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def first_line(statement: ast.stmt) -> int:
    """The number of the line on which a statement begins, counting its decorators."""
    decorators = getattr(statement, "decorator_list", ())
    return min(node.lineno for node in (statement, *decorators))


def imported_name(alias: ast.alias) -> str:
    """The name that an import binds: `os` for `import os.path`, and `np` for `import numpy as np`."""
    return (alias.asname or alias.name).partition(".")[0]


def assigned_names(tree: ast.AST) -> set[str]:
    """The variables that are assigned anywhere in `tree`."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def variable_names(tree: ast.AST) -> set[str]:
    """The variables that are assigned anywhere in `tree`, and the parameters of its functions."""
    return assigned_names(tree) | {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}


def check_imports(source: str, allowed: Sequence[str]) -> None:
    """Raise Invalid if the program `source` imports anything but the `allowed` modules and their contents.

    This enforces a rule of the task. It is no security barrier: the sandbox is that.
    """
    prefixes = tuple(f"{module}." for module in (*allowed, "__future__"))
    for node in ast.walk(parse(source)):
        for name in _imports_of(node):
            if not f"{name}.".startswith(prefixes):
                listed = ", ".join(allowed) or "nothing"
                raise Invalid(f"importing {name} is not allowed; allowed: {listed}", UNREADABLE)


def _imports_of(node: ast.AST) -> list[str]:
    """The dotted names that a node imports. A use of `__import__` gives a phrase that no list of modules allows."""
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, level=level, names=aliases):
            package = "." * level + (module or "")
            return [f"{package}.{alias.name}" for alias in aliases]
        case ast.Name(id="__import__") | ast.Attribute(attr="__import__"):
            return ["with __import__"]
    return []


@lru_cache(maxsize=1024)  # every search of a game reads the whole archive, to know its duplicates
def shape(source: str, entry: str = "", interface: frozenset[str] = frozenset()) -> Shape:
    """Return the fingerprint and the size of a Python program.

    Args:
        source: The program.
        entry: The name of a function or class that the program must define, if any.
        interface: The names that an evaluator may use, and as `name=` its keywords. Renaming one changes the
            fingerprint.

    Raises:
        Invalid: The program does not compile, or does not define `entry`.
    """
    nodes = _nodes_of(parse(source), keep_docstrings="__doc__" in source)
    bound, significant = _names_in(nodes, strings_are_names=bool(_REFLECTION.search(source)))
    if entry and entry not in bound:
        kind = "class" if entry[0].isupper() else "function"
        raise Invalid(f"the program defines no {kind} `{entry}`", UNREADABLE)
    renameable = bound - significant - _external_names(source, entry, interface)
    size = len(nodes) + sum(_extra_size(node.value) for node in nodes if isinstance(node, ast.Constant))
    return Shape(_fingerprint(nodes, renameable), size)


def _nodes_of(tree: ast.Module, keep_docstrings: bool) -> list[ast.AST]:
    """List a tree's nodes depth first. Docstrings that are not kept are removed from the tree itself."""
    nodes = []
    pending: list[ast.AST] = [tree]
    while pending:  # not recursive, so that any tree that Python compiles is fine here too
        node = pending.pop()
        nodes.append(node)
        body = getattr(node, "body", None)
        if isinstance(body, list) and not keep_docstrings:
            body[:] = [statement for statement in body if not is_docstring(statement)]
        pending += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr_context)]
    return nodes


def _names_in(nodes: list[ast.AST], strings_are_names: bool) -> tuple[set[str], set[str]]:
    """The names that the nodes bind, and the names whose spelling may matter to what the program does."""
    bound: set[str] = set()
    significant: set[str] = set()
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name=name):
                bound.add(name)
            case ast.keyword(arg=str(name)) | ast.Attribute(attr=name) | ast.alias(name=name):
                significant.add(name)
            case ast.ClassDef(name=name):
                bound.add(name)
                significant.update(_member_names(node))  # an evaluator may use any of them
            case ast.Constant(value=str(text)) if strings_are_names:
                significant.add(text)
    return bound, significant


def _member_names(definition: ast.ClassDef) -> Iterator[str]:
    for member in definition.body:
        if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield member.name
        elif isinstance(member, ast.Assign | ast.AnnAssign):
            yield from (node.id for node in ast.walk(member) if isinstance(node, ast.Name))


def _external_names(source: str, entry: str, interface: Collection[str]) -> set[str]:
    """The names that the program shares with code outside it."""
    defined, undefined = global_names(source)
    exported = {name for name in defined if name in interface}
    # An evaluator that passes `**keywords` may use any of its strings as one.
    keywords = {word.removesuffix("=") for word in interface if word.endswith("=") or "**" in interface}
    return {entry, *undefined, *exported, *keywords}


def _extra_size(constant: object) -> int:
    if isinstance(constant, int):
        return constant.bit_length() // 8 // _BYTES_PER_NODE
    if isinstance(constant, str | bytes):
        return len(constant) // _BYTES_PER_NODE
    return 0


def _fingerprint(nodes: list[ast.AST], renameable: set[str]) -> str:
    """Hash the nodes, with each renameable name replaced by its number in the order of first use."""
    numbers: dict[str, int] = {}

    def normalised(node: ast.AST, field: object) -> object:
        if isinstance(field, list):
            return [normalised(node, item) for item in field]
        if isinstance(field, ast.AST):
            return ...  # the child has an entry of its own
        if isinstance(node, ast.Constant):
            return hex(field) if type(field) is int else field  # a huge integer has no repr
        if isinstance(field, str) and field in renameable:
            return numbers.setdefault(field, len(numbers))
        return field

    outline = [(type(node).__name__, [normalised(node, field) for _, field in ast.iter_fields(node)]) for node in nodes]
    return digest(outline)
