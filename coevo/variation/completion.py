"""Giving a Python child the imports and definitions that its reply left elsewhere, or took for granted."""

import ast
import builtins
import textwrap
from collections.abc import Collection, Iterator

from coevo.errors import Invalid
from coevo.variation.markers import free_lines, marker
from coevo.variation.syntax import global_names, parse

_BUILT_IN = frozenset(vars(builtins)) | {"__file__"}


def complete(child: str, proposal: str, parent: str, interface: Collection[str]) -> str:
    """A name that the child lacks comes from the proposal's text outside the markers, or else from the parent.

    The parent only lends to a child that has rewritten one of its functions: anything else is no version of it.
    """
    try:
        defined, borrowed = global_names(child)
        if not (borrowed - _BUILT_IN) and all(f"def {name}(" not in parent for name in set(interface) - defined):
            return child
        theirs, inherited = dict(bindings(proposal)), dict(bindings(parent))
        functions = {name for name, text in inherited.items() if text.lstrip("@").startswith(("def ", "class "))}
        offered = (inherited if functions & theirs.keys() else {}) | theirs
        needed = (functions & set(interface) & offered.keys()) - defined | (borrowed - _BUILT_IN) & offered.keys()
        added: set[str] = set()
        while needed:
            added |= needed
            needed = {n for name in needed for n in global_names(offered[name])[1]} & offered.keys() - defined - added
    except Invalid:  # the syntax gate will say so
        return child
    if not (added and (free := free_lines(child))):
        return child
    lines, first = child.split("\n"), min(free) - 1
    indent = next(
        (line[: len(line) - len(line.lstrip())] for line in lines[first:] if line.strip() and not marker(line)), ""
    )
    texts = dict.fromkeys(text for name, text in offered.items() if name in added)
    return "\n".join([*lines[:first], textwrap.indent("\n\n".join(texts), indent) + "\n", *lines[first:]])


def bindings(source: str) -> Iterator[tuple[str, str]]:
    """The names bound at the top level, each with the text that binds it."""
    lines = source.split("\n")
    for node in parse(source).body:
        match node:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                names = [(alias.asname or alias.name).partition(".")[0] for alias in aliases]
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                names = [name]
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                names = [name]
            case _:
                continue
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        text = "\n".join(line for line in lines[first - 1 : node.end_lineno] if not marker(line))
        yield from ((name, text) for name in names)
