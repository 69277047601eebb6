"""A worker for someone else's evaluator. It is confined itself, and only plain data comes back from it."""

import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from coevo.errors import Cause, RunFailed
from coevo.records import Score
from coevo.sandbox import values
from coevo.sandbox.confinement import Confinement, Grant

_FILE_MB = 1024  # the largest that it may write
entered = False  # whether this process is such a worker


class Cage(NamedTuple):
    files: Path  # the experiment's, which it may read
    scratch: Path  # the one folder that it may change


def enter(files: str, scratch: str) -> None:
    """Raises RunFailed if this system cannot do it."""
    global entered
    Confinement(True, _FILE_MB).apply_to_worker(Grant(scratch, [files, *own_folders()]))
    entered = True


def own_folders() -> list[str]:
    """Where coevo's code is, which in a clone is not among the libraries."""
    packages = [importlib.util.find_spec(f"coevo{part}") for part in ("", ".environments", ".experiments")]
    return [folder for package in packages if package for folder in package.submodule_search_locations or ()]


def dumps(answer: object) -> bytes:
    return values.dumps(answer, _described)


def loads(message: bytes) -> tuple[Any, Any]:
    """A job's result and its error."""
    with suppress(Exception):
        result, error = values.loads(message, _rebuilt)
        if error is None or isinstance(error, Exception):
            return result, error
    raise RunFailed("the evaluator wrote to its worker's own channel")


def _described(value: object) -> object:
    if isinstance(value, Score):
        return {"score": vars(value) | {"cause": value.cause.value}}
    if isinstance(value, BaseException):
        kind = type(value)
        return {"error": [kind.__module__, kind.__name__, value.args, getattr(value, "__notes__", [])]}
    return {"other": None}


def _rebuilt(description: dict[str, Any]) -> object:
    if "score" in description:
        return Score(**description["score"] | {"cause": Cause(description["score"]["cause"])})
    if "error" not in description:
        return None
    module, name, arguments, notes = description["error"]
    kind = vars(sys.modules[module])[name]
    if not (issubclass(kind, BaseException) and kind.__module__.startswith("coevo.")):
        raise TypeError(name)
    error = kind(*arguments)
    for note in notes:
        error.add_note(note)
    return error
