"""The cage: confinement for a whole worker process, used when the evaluator is someone else's and not trusted.

An ordinary worker answers with a pickle. A caged one could forge that, so it answers with plain data (`dumps`), from
which the run rebuilds only scores and coevo's own exceptions (`loads`).
"""

import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from coevo.errors import Cause, Invalid, RunFailed
from coevo.records import Score
from coevo.sandbox import values
from coevo.sandbox.confinement import Confinement, Grant

_LARGEST_FILE_MB = 1024
entered = False  # whether this process is a caged worker


class Cage(NamedTuple):
    """The folders that a caged worker may use.

    Attributes:
        files: The experiment's files, which it may read.
        scratch: The one folder that it may change.
    """

    files: Path
    scratch: Path


def enter(files: str, scratch: str) -> None:
    """Confine this process to a `Cage` with these folders. Raises RunFailed if this system cannot do it."""
    global entered
    confinement = Confinement(enabled=True, memory_mb=_LARGEST_FILE_MB)
    confinement.apply_to_worker(Grant(scratch, readable=[files, *coevo_folders()]))
    entered = True


def coevo_folders() -> list[str]:
    """Where coevo's code is, which in a clone is not among the libraries."""
    folders: list[str] = []
    for name in ("coevo", "coevo.environments", "coevo.experiments"):
        package = importlib.util.find_spec(name)
        if package and package.submodule_search_locations:
            folders += package.submodule_search_locations
    return folders


def dumps(answer: object) -> bytes:
    """Encode a job's result and error. Whatever is not plain data, a score or an exception arrives as None."""
    return values.dumps(answer, _describe)


def loads(message: bytes) -> tuple[Any, Any]:
    """Decode a job's result and error. Raises RunFailed if the message is forged."""
    with suppress(Exception):
        result, error = values.loads(message, _rebuild)
        if error is None or isinstance(error, Exception):
            return result, error
    raise RunFailed("the evaluator wrote to its worker's own channel")


def _describe(value: object) -> object:
    if isinstance(value, Score):
        return {"score": vars(value) | {"cause": value.cause.value}}
    if isinstance(value, BaseException):
        kind = type(value)
        notes = getattr(value, "__notes__", [])
        cause = value.cause if isinstance(value, Invalid) else Cause.OTHER
        return {"error": [kind.__module__, kind.__name__, value.args, notes, cause.value]}
    return {"other": None}


def _rebuild(description: dict[str, Any]) -> object:
    if "score" in description:
        fields = description["score"]
        return Score(**fields | {"cause": Cause(fields["cause"])})
    if "error" in description:
        return _rebuild_error(*description["error"])
    return None


def _rebuild_error(module: str, name: str, arguments: tuple[Any, ...], notes: list[str], cause: str) -> BaseException:
    kind = vars(sys.modules[module])[name]
    if not (issubclass(kind, BaseException) and kind.__module__.startswith("coevo.")):
        raise TypeError(name)  # the worker must not choose what else is called here
    error: BaseException = kind(*arguments)
    for note in notes:
        error.add_note(note)
    if isinstance(error, Invalid):
        error.cause = Cause(cause)
    return error
