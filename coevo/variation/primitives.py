"""Primitives: frozen Python functions that programs share.

A program never imports a primitive. It holds a copy of the definition, so that it stays self-contained.
"""

import ast
import copy
import textwrap
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from coevo.errors import Invalid
from coevo.records import UNREADABLE, digest
from coevo.variation.markers import free_lines, statement_text
from coevo.variation.syntax import first_line, global_names, imported_name, is_docstring, parse

Binding = tuple[str, str]  # a name, and the text of a top-level statement that defines it or fills it in


@dataclass(frozen=True)
class Primitive:
    """A function that programs may call but not change.

    Attributes:
        id: The same for the same definition, whatever its layout and docstring.
        name: The function's name.
        text: Its definition.
        needs: The imports, constants and functions that it uses, in their order in the program that it came from.
    """

    id: str
    name: str
    text: str
    needs: tuple[Binding, ...]

    @property
    def whole(self) -> str:
        """The definition, after those of all that it needs."""
        needed = dict.fromkeys(text for _, text in self.needs)
        return "\n\n".join([*needed, self.text])


def primitives_in(source: str, fixed: Collection[str] = ()) -> list[Primitive]:
    """Return a primitive for each top-level function of a program.

    Args:
        source: The program.
        fixed: The names that every program has. They are neither primitives nor needs.

    Raises:
        Invalid: The program does not compile, or a function is too large to compare.
    """
    bindings = [(name, text) for name, text in _bindings(source) if name not in fixed]
    texts = dict(bindings)
    return [
        Primitive(_identity(node), node.name, texts[node.name], _needs_of(node.name, bindings))
        for node in parse(source).body
        if isinstance(node, ast.FunctionDef) and node.name in texts
    ]


def _needs_of(function: str, bindings: list[Binding]) -> tuple[Binding, ...]:
    """The bindings that a function depends on, directly or through others."""
    reached = {function}
    pending = [function]
    while pending:
        for text in _texts_for(pending.pop(), bindings):
            new = _names_read(parse(text)) - reached
            reached |= new
            pending += new
    return tuple((name, text) for name, text in bindings if name in reached and name != function)


def clashes(source: str, primitive: Primitive) -> str | None:
    """Return a name that `primitive` needs and that means something else in the program `source`, if there is one."""
    for name, _ in primitive.needs:
        meaning = _meaning(name, _bindings(source))
        if meaning and meaning != _meaning(name, primitive.needs):
            return name
    return None


def _meaning(name: str, bindings: Iterable[Binding]) -> set[str]:
    """The statements that bind a name, in a form that ignores layout. All imports of the name count as the same."""
    statements = [statement for text in _texts_for(name, bindings) for statement in parse(text).body]
    return {"import" if isinstance(node, ast.Import | ast.ImportFrom) else ast.dump(node) for node in statements}


def called_primitives(source: str, known: Mapping[str, Primitive]) -> list[Primitive]:
    """Return the primitives that a program defines unchanged, and calls from outside any primitive.

    Args:
        source: The program.
        known: The primitives to look for, by their ids.
    """
    defined = {id: node for id, node in _functions(source).items() if id in known}
    called = _names_read(_tree(source), apart_from=defined.values())
    return [known[id] for id, node in defined.items() if node.name in called]


def names_in(source: str) -> set[str]:
    """Return the names that are taken in the program `source`: its globals, and its functions at any depth."""
    defined, _ = global_names(source)
    return {node.name for node in _functions(source).values()} | defined


def without_primitives(source: str, primitives: Iterable[Primitive]) -> str:
    """Return the program `source` without the definitions of the `primitives`, and the blank lines after them."""
    lines = source.split("\n")
    functions = _functions(source)
    ids = {primitive.id for primitive in primitives}
    nodes = [node for id, node in functions.items() if id in ids]
    for node in sorted(nodes, key=lambda node: node.lineno, reverse=True):
        end = node.end_lineno or 0
        while end < len(lines) - 1 and not lines[end].strip():
            end += 1
        del lines[first_line(node) - 1 : end]
    return "\n".join(lines)


def with_primitives(source: str, offered: Iterable[Primitive]) -> str:
    """Return a program that defines just those of the offered primitives that it calls.

    Args:
        source: The program. It gains the definitions that it lacks, and loses those that nothing calls any more.
        offered: The primitives. Of two with the same name, the first is used.
    """
    offered = list(offered)
    defined = [primitive for primitive in offered if primitive.id in _functions(source)]
    if idle := [primitive for primitive in defined if not _calls(source, primitive)]:
        source = without_primitives(source, idle)
    definitions = _missing_definitions(source, offered)
    if not definitions:
        return source
    place = insertion_point(source)
    if place is None:
        return source
    lines = source.split("\n")
    start = first_line(place) - 1
    indent = lines[place.lineno - 1][: place.col_offset]
    blank_lines = "\n" if place.col_offset else "\n\n"  # as PEP 8 has it
    inserted = textwrap.indent(f"\n{blank_lines}".join(definitions), indent) + blank_lines
    return "\n".join([*lines[:start], inserted, *lines[start:]])


def _missing_definitions(source: str, offered: list[Primitive]) -> list[str]:
    taken = names_in(source)
    texts = []
    for primitive in offered:
        if primitive.name not in taken and _calls(source, primitive):
            bindings = [*primitive.needs, (primitive.name, primitive.text)]
            texts += [text for name, text in bindings if name not in taken]
            taken |= {name for name, _ in bindings}
    return list(dict.fromkeys(texts))


def insertion_point(source: str) -> ast.stmt | None:
    """Return the statement of the program `source` that primitives are put before, or None if there is no place.

    It is the outermost statement that may change, comes after the imports, and is no member of a class.
    """
    free = free_lines(source)
    for node in ast.walk(_tree(source)):
        if not isinstance(node, ast.Module | ast.FunctionDef):
            continue
        for statement in node.body:
            is_preamble = isinstance(statement, ast.Import | ast.ImportFrom) or is_docstring(statement)
            if statement.lineno in free and not is_preamble:
                return statement
    return None


def check_use(
    source: str, wanted: Collection[Primitive], gone: Primitive | None, reworked: tuple[Primitive, str] | None
) -> None:
    """Check that a child uses primitives as its operator asked.

    Args:
        source: The child.
        wanted: The primitives that it must call, with their definitions and their needs unchanged.
        gone: A primitive that it must no longer call.
        reworked: A primitive and a parent's source. The code that calls the primitive must differ from the parent's.

    Raises:
        Invalid: The child breaks one of these rules.
    """
    _check_wanted(source, wanted)
    if gone and gone.name not in {primitive.name for primitive in wanted}:
        definitions = [_functions(source)[primitive.id] for primitive in wanted]
        if gone.name in _names_read(_tree(source), apart_from=definitions):
            raise Invalid(f"the program must no longer call the primitive `{gone.name}`", UNREADABLE)
    if reworked:
        primitive, parent = reworked
        if _callers(source, primitive) == _callers(parent, primitive):
            raise Invalid(f"the code that calls the primitive `{primitive.name}` must change", UNREADABLE)


def _check_wanted(source: str, wanted: Collection[Primitive]) -> None:
    present = called_primitives(source, {primitive.id: primitive for primitive in wanted})
    for primitive in wanted:
        if primitive in present:
            continue
        if primitive.name in names_in(source) and primitive.id not in _functions(source):
            raise Invalid(f"the primitive `{primitive.name}` is frozen, and its definition was changed", UNREADABLE)
        raise Invalid(f"the program must call the primitive `{primitive.name}`", UNREADABLE)
    for primitive in wanted:
        if need := clashes(source, primitive):
            raise Invalid(f"the primitive `{primitive.name}` is frozen, and so is `{need}`, which it needs", UNREADABLE)


def _calls(source: str, primitive: Primitive) -> bool:
    return primitive.name in _names_read(_tree(source))


def _callers(source: str, primitive: Primitive) -> list[str]:
    """The top-level statements that use a primitive, in a form that ignores layout."""
    return [ast.dump(node) for node in _tree(source).body if primitive.name in _names_read(node)]


@lru_cache(maxsize=128)
def _tree(source: str) -> ast.Module:
    """The program's syntax tree. It is shared, and must not be changed."""
    return parse(source)


@lru_cache(maxsize=128)
def _functions(source: str) -> Mapping[str, ast.FunctionDef]:
    """The program's functions at any depth, by the ids that they would have as primitives."""
    return {_identity(node): node for node in ast.walk(_tree(source)) if isinstance(node, ast.FunctionDef)}


def _identity(function: ast.FunctionDef) -> str:
    bare = copy.copy(function)
    bare.body = [statement for statement in function.body if not is_docstring(statement)]
    try:
        return f"{function.name}-{digest(ast.dump(bare))[:8]}"
    except (RecursionError, ValueError):  # a very deep tree, or a huge integer
        raise Invalid(f"the function `{function.name}` is too large to compare with primitives", UNREADABLE) from None


@lru_cache(maxsize=128)
def _bindings(source: str) -> list[Binding]:
    """The program's bindings in order, apart from what runs only when the file is a script."""
    lines = source.split("\n")
    bindings = []
    for statement in _tree(source).body:
        text = statement_text(statement, lines)
        if "__main__" not in text:
            bindings += [(name, text) for name in _names_bound_by(statement)]
    return bindings


def _names_bound_by(statement: ast.stmt) -> list[str]:
    """The names that a statement defines or fills in."""
    names = []
    pending: list[ast.AST] = [statement]
    for node in pending:  # the list grows meanwhile
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                names.append(name)
            case ast.alias():
                names.append(imported_name(node))
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):  # TABLE[key] = value
                names.append(name)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):  # TABLE.update(...)
                names.append(name)
            case ast.comprehension():
                pass  # its variables are local
            case _:
                pending += ast.iter_child_nodes(node)
    return list(dict.fromkeys(names))


def _texts_for(name: str, bindings: Iterable[Binding]) -> list[str]:
    return [text for bound, text in bindings if bound == name]


def _names_read(tree: ast.AST, apart_from: Collection[ast.AST] = ()) -> set[str]:
    """The names that are read in a tree, outside the subtrees `apart_from`."""
    names = set()
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        pending += [child for child in ast.iter_child_nodes(node) if child not in apart_from]
    return names
