"""What a proposer is told about the programs to write."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from coevo.errors import Invalid
from coevo.records import Brief, digest, unpack
from coevo.variation import languages, syntax
from coevo.variation.markers import split


def fences_of(brief: Brief) -> list[str]:
    """What a code fence may call the language, the usual name first."""
    return ["python", "py", "python3"] if brief.python else ["text"] if brief.folder else languages.names(brief.file)


def shape_of(brief: Brief, source: str) -> syntax.Shape:
    """Raises Invalid at a syntax error."""
    if brief.python:
        return syntax.shape(source, brief.entry, brief.interface)
    if not brief.folder:
        return languages.shape(source, brief.file)
    shapes = {}
    for name, text in unpack(source).items():
        with naming(name):
            says = name.endswith(".py") or languages.tokens(text, name)
            shapes[name] = shape_of(brief.part(name, source), text) if says else syntax.Shape("", 0)
    return syntax.Shape(digest(shapes), sum(shape.size for shape in shapes.values()))


def check_source(brief: Brief, source: str) -> syntax.Shape:
    """Syntax, markers and imports. A folder's files may import each other."""
    shape, files = shape_of(brief, source), unpack(source) if brief.folder else {"": source}
    names = [name for name in (*files, *brief.reserved) if name.endswith(".py")]
    own = {part for name in names for part in name.removesuffix(".py").split("/")} - sys.stdlib_module_names
    for name, text in files.items():
        with naming(name):
            split(text)
            if brief.imports is not None and (name or brief.file).endswith(".py"):
                syntax.check_imports(text, [*brief.imports, *sorted(own)])
    return shape


def defined_in(brief: Brief, text: str) -> set[str]:
    """The functions and classes in a program or a part of one."""
    if brief.python or brief.folder:
        return set(re.findall(r"^(?:async def|def|class) (\w+)", text, re.MULTILINE))
    return languages.functions(text, brief.file)


def manual_of(brief: Brief) -> str:
    """The helpers' signatures and docstrings, for a prompt."""
    lines = []
    for helper in brief.helpers:
        lines.append(_entry(helper.__name__, helper))
        if isinstance(helper, type):
            methods = {name: method for name, method in vars(helper).items() if not name.startswith("_")}
            lines += [_entry(f"{helper.__name__.lower()}.{name}", method) for name, method in methods.items()]
    choices = {
        f"`{parameter.name}` of {helper.__name__}": get_args(parameter.annotation)
        for helper in brief.helpers
        for parameter in inspect.signature(helper).parameters.values()
        if get_origin(parameter.annotation) is Literal
    }
    for values in dict.fromkeys(choices.values()):
        places = ", ".join(place for place in choices if choices[place] == values)
        lines.append(f"- {places}: one of {', '.join(map(_shown, values))}.")
    return "\n".join(lines)


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Say in a rejection which of a folder's files it is about."""
    try:
        yield
    except Invalid as error:
        raise error.reworded(f"{file}: {error.reason}" if file else error.reason) from None


def _shown(value: object) -> str:
    return value.name if isinstance(value, Enum) else repr(value)


def _entry(name: str, function: Callable[..., Any]) -> str:
    parameters = [
        p.name if p.default is p.empty else f"{p.name}={_shown(p.default)}"
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]
    return f"- `{name}({', '.join(parameters)})`: {' '.join((function.__doc__ or '').split())}"
