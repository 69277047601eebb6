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
from coevo.errors import BadInput, CoevoError, RunFailed
from coevo.records import digest


def is_plugin(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py")


def file_of(name: object) -> str | None:
    """The file in `FILE.py` or `FILE.py:NAME`."""
    if not isinstance(name, str):
        return None
    return name if name.endswith(".py") else name.rpartition(":")[0] if is_plugin(name) else None


def label(name: str) -> str:
    """The name without the folder that its file is in."""
    return Path(name).name if is_plugin(name) else name


def resolve(name: str, built_in: Mapping[str, Any], setting: str) -> Any:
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
    try:
        return _import(file, read_text(Path(file), f"{setting}: the file"))
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"{setting}: importing {file} raised {explain(error, file)}") from error


def require(found: object, attributes: Sequence[str], setting: str, name: str) -> None:
    if missing := [attribute for attribute in attributes if not hasattr(found, attribute)]:
        raise BadInput(f"{setting}: {label(name)} lacks {', '.join(missing)}")


@contextmanager
def blame(name: str) -> Iterator[None]:
    """Report an exception inside a user's plug-in as theirs, with the line. A built-in's bug keeps its traceback."""
    try:
        yield
    except Exception as error:
        if isinstance(error, CoevoError) or not is_plugin(name):
            raise
        raise RunFailed(f"{label(name)} raised {explain(error, name.rpartition(':')[0])}") from error


@cache
def _import(file: str, source: str) -> types.ModuleType:
    module = types.ModuleType(f"coevo_plugin_{digest(file, source)[:12]}")
    module.__file__ = file
    sys.modules[module.__name__] = module  # dataclasses and pickle look it up there
    sys.path.insert(0, folder := str(Path(file).parent))  # it may import its neighbours
    try:
        exec(compile(source, file, "exec"), vars(module))
    finally:
        sys.path.remove(folder)
    return module


def explain(error: Exception, file: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")
