"""What a proposer is told about the programs to write."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from coevo._bundles import unpack
from coevo._errors import Invalid
from coevo._records import Role, digest
from coevo._variation import languages, syntax
from coevo._variation.markers import split


@dataclass(frozen=True)
class Brief:
    rules: str
    seed: str
    entry: str = ""  # the function that a domain's programs must define
    returns: Any = None  # its return type
    helpers: Sequence[Callable[..., Any]] = ()  # annotated functions and classes that programs may call
    file: str = "program.py"  # its suffix tells the language; a folder's name ends in a slash
    interface: frozenset[str] = frozenset()  # names that a task's evaluator may use, and as `name=` its keywords
    imports: Sequence[str] | None = None  # if given, the only modules that a program may import
    main: str = ""  # the file of a folder that is run
    reserved: frozenset[str] = frozenset()  # names of files that lie beside a folder's, and cannot change

    @property
    def python(self) -> bool:
        return self.file.endswith(".py")

    @property
    def folder(self) -> bool:
        return self.file.endswith("/")

    @property
    def fences(self) -> list[str]:
        """What a code fence may call the language, the usual name first."""
        return ["python", "py", "python3"] if self.python else ["text"] if self.folder else languages.names(self.file)

    def files(self, source: str, role: Role = "program") -> dict[str, str]:
        """As a Program has them."""
        if self.folder:
            return {self.file + name: text for name, text in unpack(source).items()}
        return {f"{role}.py" if self.python and role != "program" else self.file: source}

    def part(self, name: str, source: str = "") -> "Brief":
        """For one file of a folder. Whatever `source`, the whole, has a name for may be used from another file."""
        interface = self.interface | {*re.findall(r"\w+", source)}
        return replace(self, file=name, seed=unpack(self.seed).get(name, ""), interface=interface)

    def shape(self, source: str) -> syntax.Shape:
        """Raises Invalid at a syntax error."""
        if self.python:
            return syntax.shape(source, self.entry, self.interface)
        if not self.folder:
            return languages.shape(source, self.file)
        shapes = {}
        for name, text in unpack(source).items():
            with naming(name):
                says = name.endswith(".py") or languages.tokens(text, name)
                shapes[name] = self.part(name, source).shape(text) if says else syntax.Shape("", 0)
        return syntax.Shape(digest(shapes), sum(shape.size for shape in shapes.values()))

    def check(self, source: str) -> syntax.Shape:
        """Syntax, markers and imports. A folder's files may import each other."""
        shape, files = self.shape(source), unpack(source) if self.folder else {"": source}
        names = [name for name in (*files, *self.reserved) if name.endswith(".py")]
        own = {part for name in names for part in name.removesuffix(".py").split("/")} - sys.stdlib_module_names
        for name, text in files.items():
            with naming(name):
                split(text)
                if self.imports is not None and (name or self.file).endswith(".py"):
                    syntax.check_imports(text, [*self.imports, *sorted(own)])
        return shape

    def defined(self, text: str) -> set[str]:
        """The functions and classes in a program or a part of one."""
        if self.python or self.folder:
            return set(re.findall(r"^(?:async def|def|class) (\w+)", text, re.MULTILINE))
        return languages.functions(text, self.file)

    def manual(self) -> str:
        """The helpers' signatures and docstrings, for a prompt."""
        lines = []
        for helper in self.helpers:
            lines.append(_entry(helper.__name__, helper))
            if isinstance(helper, type):
                methods = {name: method for name, method in vars(helper).items() if not name.startswith("_")}
                lines += [_entry(f"{helper.__name__.lower()}.{name}", method) for name, method in methods.items()]
        choices = {
            f"`{parameter.name}` of {helper.__name__}": get_args(parameter.annotation)
            for helper in self.helpers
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
        raise type(error)(f"{file}: {error.reason}" if file else error.reason, error.violation) from None


def _shown(value: object) -> str:
    return value.name if isinstance(value, Enum) else repr(value)


def _entry(name: str, function: Callable[..., Any]) -> str:
    parameters = [
        p.name if p.default is p.empty else f"{p.name}={_shown(p.default)}"
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]
    return f"- `{name}({', '.join(parameters)})`: {' '.join((function.__doc__ or '').split())}"
