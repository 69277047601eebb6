"""Giving a Python child the imports and definitions that its reply left outside the markers, or took for granted."""

import ast
import builtins
import textwrap
from collections.abc import Collection

from coevo.errors import Invalid
from coevo.variation.markers import content_lines, free_lines, statement_text
from coevo.variation.syntax import global_names, imported_name, parse

_BUILT_IN = frozenset(vars(builtins)) | {"__file__"}


def complete(child: str, proposal: str, parent: str, interface: Collection[str]) -> str:
    """Return the child with the definitions that it lacks, put before its first line that may change.

    A definition comes from the proposal or else from the parent. The parent only lends to a proposal that has rewritten
    one of its functions or classes, since anything else is no version of it.

    Args:
        child: The proposal's blocks within the parent's fixed text.
        proposal: The program as the reply gave it.
        parent: The program that the reply was to change.
        interface: The names that the evaluator may use. The child needs those that are functions of the parent.
    """
    try:
        definitions = _missing_definitions(child, proposal, parent, interface)
    except Invalid:  # the syntax gate will say so
        return child
    if not definitions:
        return child
    free = free_lines(child)
    if not free:
        return child
    lines = child.split("\n")
    start = min(free) - 1
    next_line = next(iter(content_lines(lines[start:])), "")
    indent = next_line.removesuffix(next_line.lstrip())
    inserted = textwrap.indent("\n\n".join(definitions), indent) + "\n"
    return "\n".join([*lines[:start], inserted, *lines[start:]])


def _missing_definitions(child: str, proposal: str, parent: str, interface: Collection[str]) -> list[str]:
    """The statements that define what the child lacks, and whatever those need in turn."""
    defined, undefined = global_names(child)
    undefined -= _BUILT_IN
    lost_a_function = any(f"def {name}(" in parent for name in set(interface) - defined)
    if not undefined and not lost_a_function:
        return []

    available = _definitions_in(proposal)
    inherited = _definitions_in(parent)
    functions = {name for name, text in inherited.items() if text.lstrip("@").startswith(("def ", "class "))}
    if functions & available.keys():
        available = inherited | available

    lost = (functions & set(interface)) - defined
    needed = (lost | undefined) & available.keys()
    added: set[str] = set()
    while needed:
        added |= needed
        used: set[str] = set()
        for name in needed:
            used |= global_names(available[name])[1]
        needed = (used & available.keys()) - defined - added
    statements = [text for name, text in available.items() if name in added]
    return list(dict.fromkeys(statements))  # one import may define several names


def _definitions_in(source: str) -> dict[str, str]:
    """The names that are defined at the top level, each with the text of the last statement that defines it."""
    lines = source.split("\n")
    return {name: statement_text(node, lines) for node in parse(source).body for name in _names_defined_by(node)}


def _names_defined_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [imported_name(alias) for alias in aliases]
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
    return []
