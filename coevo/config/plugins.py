"""Finding a seam's implementation by name: a built-in, or `mine.py:name` in the user's own file."""

import sys
import traceback
import types
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from coevo.config.files import read_text, suggestion
from coevo.errors import BadInput, CoevoError, PluginFailed
from coevo.records import digest


def is_plugin(name: str) -> bool:
    """Whether `name` has the form `FILE.py:NAME`."""
    return name.rpartition(":")[0].endswith(".py")


def file_of(name: object) -> str | None:
    """The file, if `name` has the form `FILE.py` or `FILE.py:NAME`."""
    if not isinstance(name, str):
        return None
    if name.endswith(".py"):
        return name
    return name.rpartition(":")[0] if is_plugin(name) else None


def label(name: str) -> str:
    """`name` as messages show it: a plug-in's without the folder that its file is in."""
    return Path(name).name if is_plugin(name) else name


def resolve(name: str, built_in: Mapping[str, Any], setting: str) -> Any:
    """The function or class that a setting names.

    Args:
        name: A key of `built_in`, or `FILE.py:NAME`, whose file is imported unconfined.
        built_in: The choices that need no file.
        setting: The key that names it, for messages.

    Raises:
        BadInput: There is no such thing, or its file cannot be imported.
    """
    if name in built_in:
        return built_in[name]
    if not is_plugin(name):
        choices = ", ".join(built_in)
        raise BadInput(f"{setting}: {name!r} is not one of {choices} or FILE.py:NAME{suggestion(name, built_in)}")
    file, _, attribute = name.rpartition(":")
    module = module_of(file, setting)
    found = getattr(module, attribute, None)
    if not callable(found):
        raise BadInput(f"{setting}: {file} has no function or class {attribute!r}{suggestion(attribute, vars(module))}")
    return found


def module_of(file: str, setting: str) -> types.ModuleType:
    """The user's Python file as a module. It is executed unconfined, and again only if its text has changed.

    Args:
        file: Its path.
        setting: The key that names it, for messages.

    Raises:
        BadInput: It cannot be read, or it raises.
    """
    try:
        return _import(file, read_text(Path(file), f"{setting}: the file"))
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"{setting}: importing {file} raised {explain(error, file)}") from error


def require(found: object, attributes: Sequence[str], setting: str, name: str) -> None:
    """Check that a plug-in has some members.

    Args:
        found: The plug-in.
        attributes: The members' names.
        setting: The key that names it, for the message.
        name: That setting's value.

    Raises:
        BadInput: It lacks one.
    """
    if missing := [attribute for attribute in attributes if not hasattr(found, attribute)]:
        raise BadInput(f"{setting}: {label(name)} lacks {', '.join(missing)}")


@contextmanager
def blame(name: str) -> Iterator[None]:
    """Report an exception inside a user's plug-in as theirs, with the line. A built-in's bug keeps its traceback.

    Args:
        name: That of the built-in or the plug-in that the block calls.

    Raises:
        PluginFailed: In place of a plug-in's exception, unless that is a CoevoError.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, CoevoError) or not is_plugin(name):
            raise
        raise PluginFailed(f"{label(name)} raised {explain(error, name.rpartition(':')[0])}") from error


@cache
def _import(file: str, source: str) -> types.ModuleType:
    module = types.ModuleType(f"coevo_plugin_{digest(file, source)[:12]}")
    module.__file__ = file
    sys.modules[module.__name__] = module  # dataclasses and pickle look it up there
    folder = str(Path(file).parent)
    sys.path.insert(0, folder)  # it may import its neighbours
    try:
        exec(compile(source, file, "exec"), vars(module))
    finally:
        sys.path.remove(folder)
    return module


def explain(error: Exception, file: str) -> str:
    """An exception in one line, such as "KeyError: 'x' (line 12)".

    Args:
        error: The exception.
        file: The user's file. The last line in it that the traceback passes through is named, if there is one.
    """
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    text = f"{type(error).__name__}: {error}"
    return f"{text} (line {lines[-1]})" if lines else text
