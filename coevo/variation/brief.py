"""Reading a program as its brief describes it: as Python, as another language, or as a folder of files."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from coevo.errors import Invalid
from coevo.records import Brief, digest, unpack
from coevo.variation import languages, syntax
from coevo.variation.markers import split
from coevo.variation.syntax import Shape


def fences_of(brief: Brief) -> list[str]:
    """The tags that a Markdown code fence may have for the language of `brief`, the usual one first."""
    if brief.python:
        return ["python", "py", "python3"]
    if brief.folder:
        return ["text"]
    return languages.fence_tags(brief.file)


def shape_of(brief: Brief, source: str) -> Shape:
    """Return a program's fingerprint and size.

    Args:
        brief: Tells the program's language, and which of its names are used from outside.
        source: The program, or a folder's bundle.

    Raises:
        Invalid: The program has a syntax error, is empty or too long, or lacks its entry function.
    """
    if brief.python:
        return syntax.shape(source, brief.entry, brief.interface)
    if brief.folder:
        return _shape_of_folder(brief, source)
    return languages.shape(source, brief.file)


def _shape_of_folder(brief: Brief, bundle: str) -> Shape:
    shapes = {}
    for name, text in unpack(bundle).items():
        with naming(name):
            if name.endswith(".py") or languages.tokens(text, name):
                shapes[name] = shape_of(brief.part(name, bundle), text)
            else:
                shapes[name] = Shape("", 0)  # a folder may hold an empty file
    return Shape(digest(shapes), sum(shape.size for shape in shapes.values()))


def check_source(brief: Brief, source: str) -> Shape:
    """Check a program's syntax, markers and imports, and return its fingerprint and size.

    Args:
        brief: Tells the program's language and which imports are allowed. A folder's files may import each other.
        source: The program, or a folder's bundle.

    Raises:
        Invalid: A check fails.
    """
    shape = shape_of(brief, source)
    files = unpack(source) if brief.folder else {"": source}
    local_modules = _modules_among([*files, *brief.reserved])
    for name, text in files.items():
        with naming(name):
            split(text)  # raises unless the markers come in pairs
            if brief.imports is not None and (name or brief.file).endswith(".py"):
                syntax.check_imports(text, [*brief.imports, *local_modules])
    return shape


def _modules_among(paths: Sequence[str]) -> list[str]:
    """The modules and packages that these files make importable. A file cannot unlock a standard module's name."""
    modules: set[str] = set()
    for path in paths:
        if path.endswith(".py"):
            modules.update(path.removesuffix(".py").split("/"))
    return sorted(modules - sys.stdlib_module_names)


def defined_in(brief: Brief, text: str) -> set[str]:
    """Return the names of the functions and classes that a text defines.

    Args:
        brief: Tells the language.
        text: A program or a part of one. It need not parse.
    """
    if brief.python or brief.folder:
        return set(re.findall(r"^(?:async def|def|class) (\w+)", text, re.MULTILINE))
    return languages.defined_names(text, brief.file)


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Put the name `file` before the reason of any rejection that is raised inside. An empty name adds nothing."""
    try:
        yield
    except Invalid as error:
        reason = f"{file}: {error.reason}" if file else error.reason
        raise error.reworded(reason) from None


def manual_of(brief: Brief) -> str:
    """Return the signatures and docstrings of the helpers of `brief`, as a Markdown list for a prompt."""
    lines = []
    for helper in brief.helpers:
        lines.append(_manual_line(helper.__name__, helper))
        if isinstance(helper, type):
            for name, method in vars(helper).items():
                if not name.startswith("_"):
                    lines.append(_manual_line(f"{helper.__name__.lower()}.{name}", method))
    return "\n".join([*lines, *_choice_lines(brief.helpers)])


def _manual_line(name: str, function: Callable[..., Any]) -> str:
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self":
            continue
        default = "" if parameter.default is parameter.empty else f"={_as_code(parameter.default)}"
        parameters.append(parameter.name + default)
    description = " ".join((function.__doc__ or "").split())
    return f"- `{name}({', '.join(parameters)})`: {description}"


def _choice_lines(helpers: Sequence[Callable[..., Any]]) -> Iterator[str]:
    """List the values of the `Literal` parameters. Parameters with the same values share a line."""
    choices = {}
    for helper in helpers:
        for parameter in inspect.signature(helper).parameters.values():
            if get_origin(parameter.annotation) is Literal:
                choices[f"`{parameter.name}` of {helper.__name__}"] = get_args(parameter.annotation)
    for values in dict.fromkeys(choices.values()):
        parameters = ", ".join(parameter for parameter in choices if choices[parameter] == values)
        yield f"- {parameters}: one of {', '.join(map(_as_code, values))}."


def _as_code(value: object) -> str:
    return value.name if isinstance(value, Enum) else repr(value)
