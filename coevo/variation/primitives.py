"""Frozen functions, and how a Python program comes to hold them. It stays whole: it never imports one."""

import ast
import copy
import textwrap
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from coevo.errors import Invalid
from coevo.records import UNREADABLE, digest
from coevo.variation.markers import free_lines, marker
from coevo.variation.syntax import global_names, parse


@dataclass(frozen=True)
class Primitive:
    id: str  # the same for the same definition, whatever its layout and docstring
    name: str
    text: str
    needs: tuple[tuple[str, str], ...]  # the imports, constants and functions that it uses: each name and its text

    @property
    def whole(self) -> str:
        return "\n\n".join([*dict.fromkeys(text for _, text in self.needs), self.text])


def primitives_in(source: str, fixed: Collection[str] = ()) -> list[Primitive]:
    """Its top-level functions, but for the `fixed` ones, which every program has."""
    makers, found = [(name, text) for name, text in _makers(source) if name not in fixed], []
    texts = dict(makers)
    for node in parse(source).body:
        if isinstance(node, ast.FunctionDef) and node.name in texts:
            needed = [node.name]
            for name in needed:
                loaded = {other for own, text in makers if own == name for other in _loaded(parse(text))}
                needed += sorted(loaded & texts.keys() - set(needed))
            needs = tuple((name, text) for name, text in makers if name in needed[1:])
            found.append(Primitive(_identity(node), node.name, texts[node.name], needs))
    return found


def clash(source: str, primitive: Primitive) -> str | None:
    """A name that the primitive needs, and that means something else in the program."""

    def meaning(makers: Iterable[tuple[str, str]], name: str) -> list[str]:
        nodes = [node for own, text in makers if own == name for node in parse(text).body]
        return sorted({"import" if isinstance(n, ast.Import | ast.ImportFrom) else ast.dump(n) for n in nodes})

    names = (name for name, _ in primitive.needs if name in dict(_makers(source)))
    return next((name for name in names if meaning(_makers(source), name) != meaning(primitive.needs, name)), None)


@lru_cache(maxsize=128)
def _makers(source: str) -> list[tuple[str, str]]:
    """The top-level statements that bind a name or fill it in, in order, each with that name."""
    lines, makers = source.split("\n"), list[tuple[str, str]]()
    for statement in _tree(source).body:
        text = "\n".join(line for line in lines[_first_line(statement) - 1 : statement.end_lineno] if not marker(line))
        names, pending = dict[str, None](), list[ast.AST]([] if "__main__" in text else [statement])
        for node in pending:
            match node:
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                    names[name] = None
                case ast.alias(name=name, asname=other):
                    names[(other or name).partition(".")[0]] = None
                case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
                    names[name] = None
                case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):
                    names[name] = None
                case _ if not isinstance(node, ast.comprehension):
                    pending += ast.iter_child_nodes(node)
        makers += [(name, text) for name in names]
    return makers


def used(source: str, known: Mapping[str, Primitive]) -> list[Primitive]:
    """Those that the program's own code calls, and that it defines unchanged."""
    own = {id: node for id, node in _definitions(source).items() if id in known}
    called = _loaded(_tree(source), own.values())
    return [known[id] for id, node in own.items() if node.name in called]


def names_in(source: str) -> set[str]:
    """That are taken."""
    return {node.name for node in _definitions(source).values()} | global_names(source)[0]


def without(source: str, primitives: Iterable[Primitive]) -> str:
    lines, definitions = source.split("\n"), _definitions(source)
    nodes = [definitions[id] for id in {primitive.id for primitive in primitives} & definitions.keys()]
    for node in sorted(nodes, key=lambda node: -node.lineno):
        end = node.end_lineno or 0
        while end < len(lines) - 1 and not lines[end].strip():
            end += 1
        del lines[_first_line(node) - 1 : end]
    return "\n".join(lines)


def completed(source: str, offered: Iterable[Primitive]) -> str:
    """With the definition of each that it calls and lacks, and without those that nothing calls any more."""
    offered = list(offered)
    if idle := [p for p in offered if p.id in _definitions(source) and p.name not in _loaded(_tree(source))]:
        source = without(source, idle)
    taken, texts = names_in(source), dict[str, None]()
    for primitive in offered:
        if primitive.name in _loaded(_tree(source)) and primitive.name not in taken:
            parts = [*primitive.needs, (primitive.name, primitive.text)]
            texts |= {text: None for name, text in parts if name not in taken}
            taken |= {name for name, _ in parts}
    if not (texts and (place := home(source))):
        return source
    lines, gap = source.split("\n"), "\n" * (2 if place.col_offset else 3)
    at, indent = _first_line(place) - 1, lines[place.lineno - 1][: place.col_offset]
    return "\n".join([*lines[:at], textwrap.indent(gap.join(texts), indent) + gap[1:], *lines[at:]])


def home(source: str) -> ast.stmt | None:
    """The statement that definitions go before: the outermost that may change, after imports and outside classes."""
    free = free_lines(source)
    bodies = (node.body for node in ast.walk(_tree(source)) if isinstance(node, ast.Module | ast.FunctionDef))
    for statement in (statement for body in bodies for statement in body):
        opening = isinstance(statement, ast.Import | ast.ImportFrom) or _is_docstring(statement)
        if statement.lineno in free and not opening:
            return statement
    return None


def hold(
    source: str, wanted: Collection[Primitive], gone: Primitive | None, reworked: tuple[Primitive, str] | None
) -> None:
    """Raises Invalid unless the program calls all the `wanted`, unchanged, and not `gone`. With `reworked`, the code
    around that primitive's calls must differ from what it is in that parent."""
    present = used(source, {primitive.id: primitive for primitive in wanted})
    for primitive in (primitive for primitive in wanted if primitive not in present):
        if primitive.name in names_in(source) and primitive.id not in _definitions(source):
            raise Invalid(f"the primitive `{primitive.name}` is frozen, and its definition was changed", UNREADABLE)
        raise Invalid(f"the program must call the primitive `{primitive.name}`", UNREADABLE)
    for primitive in (primitive for primitive in wanted if clash(source, primitive)):
        needed = clash(source, primitive)
        raise Invalid(f"the primitive `{primitive.name}` is frozen, and so is `{needed}`, which it needs", UNREADABLE)
    if gone and gone.name not in {p.name for p in wanted}:
        definitions = [_definitions(source)[primitive.id] for primitive in present]
        if gone.name in _loaded(_tree(source), definitions):
            raise Invalid(f"the program must no longer call the primitive `{gone.name}`", UNREADABLE)
    if reworked and _callers(source, reworked[0]) == _callers(reworked[1], reworked[0]):
        raise Invalid(f"the code that calls the primitive `{reworked[0].name}` must change", UNREADABLE)


def _callers(source: str, primitive: Primitive) -> list[str]:
    return [ast.dump(node) for node in _tree(source).body if primitive.name in _loaded(node)]


@lru_cache(maxsize=128)
def _tree(source: str) -> ast.Module:
    return parse(source)


@lru_cache(maxsize=128)
def _definitions(source: str) -> Mapping[str, ast.FunctionDef]:
    return {_identity(node): node for node in ast.walk(_tree(source)) if isinstance(node, ast.FunctionDef)}


def _identity(node: ast.FunctionDef) -> str:
    bare = copy.copy(node)
    bare.body = [statement for statement in node.body if not _is_docstring(statement)]
    try:
        return f"{node.name}-{digest(ast.dump(bare))[:8]}"
    except (RecursionError, ValueError):  # a very deep tree, or a huge integer
        raise Invalid(f"the function `{node.name}` is too large to compare with primitives", UNREADABLE) from None


def _loaded(tree: ast.AST, apart_from: Collection[ast.AST] = ()) -> set[str]:
    names, pending = set(), [tree]
    for node in pending:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        pending += [child for child in ast.iter_child_nodes(node) if child not in apart_from]
    return names


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
