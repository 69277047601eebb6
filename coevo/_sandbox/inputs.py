"""Which files a worker's job reads, so that a run can keep them. Python reports what it opens; others call `note`."""

import contextlib
import importlib.util
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from coevo._sandbox.confinement import PYTHON_LIBRARIES

T = TypeVar("T")
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/Library", "/System")
_CHANGING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT

_opened: set[tuple[str, bool]] = set()  # in the job under way: a path, and whether it was opened for changing


class Use(NamedTuple):
    homes: Sequence[str]  # where the worker has the folders of the user's code
    read: list[str]
    written: list[str]
    fresh: list[str]  # those read that are younger than the job, so that some command of it may have made them


def noting(homes: Sequence[str], job: Callable[..., T], *arguments: object) -> tuple[T, Use]:
    """A job's result, and the user's files that it used."""
    _listen()
    _opened.clear()
    began = time.time() - 0.02  # a file's time comes from a coarser clock
    result = job(*arguments)
    use = Use(homes, [], [], [])
    for path, changing in list(_opened):
        if _is_users(path, tuple(homes)) and os.path.isfile(path):  # noqa: PTH113 (it never raises)
            (use.written if changing else use.read).append(path)
    use.fresh.extend(path for path in use.read if Path(path).stat().st_mtime >= began)
    return result, use


def note(paths: Iterable[Path]) -> None:
    """For files that another process has read. Of a folder, all that is in it."""
    for path in paths:
        _opened.update((str(file), False) for file in (path.rglob("*") if path.is_dir() else [path]))


@cache
def _listen() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            _add(arguments[0], bool(arguments[2] & _CHANGING))
        elif event == "sqlite3.connect":
            _add(arguments[0], False)
        elif event == "os.rename":
            _add(arguments[1], True)

    sys.addaudithook(audit)


def _add(name: Any, changing: bool) -> None:
    with contextlib.suppress(OSError, TypeError, ValueError):
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (links stay as they are)
        if path.endswith(".pyc"):
            path = importlib.util.source_from_cache(path)
        _opened.add((path, changing))


def _is_users(path: str, homes: tuple[str, ...]) -> bool:
    """Not if it is hidden, which is where keys live, or part of a library or the system."""
    home = max((home for home in homes if _is_in(path, home)), key=len, default="")
    if "/." in path[len(home) :] or path.endswith(".env"):
        return False
    return not any(_is_in(path, folder) and len(folder) > len(home) for folder in _not_users())


@cache
def _not_users() -> tuple[str, ...]:
    packages = [importlib.util.find_spec(f"coevo{part}") for part in ("", ".environments", ".experiments")]
    ours = [folder for package in packages if package for folder in package.submodule_search_locations or ()]
    return (*_SYSTEM, *PYTHON_LIBRARIES, *ours)


def _is_in(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")
