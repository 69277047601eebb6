"""Which files a worker's job reads, so that a run can keep them. Python reports what it opens; others call `note`."""

import contextlib
import importlib.util
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from coevo.sandbox.cage import own_folders
from coevo.sandbox.confinement import PYTHON_LIBRARIES

T = TypeVar("T")
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/Library", "/System")
_CHANGING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT

_Way = Literal["read", "written", "listed"]
_used: set[tuple[str, _Way]] = set()  # since the last report
_since = math.inf  # when the first job began that has not been reported on


class Use(NamedTuple):
    homes: Sequence[str]  # where the worker has the folders of the user's code
    read: list[str]  # or looked for in vain
    written: list[str]
    listed: list[str]  # folders
    fresh: list[str]  # those read that are younger than the job, so that some command of it may have made them


def noting(homes: Sequence[str], job: Callable[..., T], *arguments: object) -> tuple[T, Use]:
    """A job's result, and the user's files that it used."""
    global _since
    result = listening(job, *arguments)
    use = Use(homes, [], [], [], [])
    for path, way in list(_used):
        if _is_users(path, tuple(homes)):
            getattr(use, way).append(path)
    for path in use.read:
        with contextlib.suppress(OSError):
            use.fresh.extend([path] if Path(path).stat().st_mtime >= _since else [])
    _used.clear()
    _since = math.inf
    return result, use


def listening(job: Callable[..., T], *arguments: object) -> T:
    """Run a job, and leave what it uses for the next one to report."""
    global _since
    _listen()
    _since = min(_since, time.time() - 0.02)  # a file's time comes from a coarser clock
    return job(*arguments)


@contextlib.contextmanager
def unnoted() -> Iterator[None]:
    """For what coevo itself opens."""
    before = set(_used)
    yield
    _used.intersection_update(before)


def note(path: Path) -> None:
    """For what another process has opened. Python opens the folders that it imports from, which says nothing."""
    if not path.is_dir():
        _add(path, "read")
    elif not any(path.glob("*.py")):
        _add(path, "listed")


@cache
def _listen() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            _add(arguments[0], "written" if arguments[2] & _CHANGING else "read")
        elif event in ("os.listdir", "os.scandir") and "importlib" not in sys._getframe(1).f_code.co_filename:
            _add(arguments[0] or ".", "listed")
        elif event == "sqlite3.connect":
            _add(arguments[0], "read")
        elif event == "os.rename":
            _add(arguments[1], "written")
        elif event == "os.remove":
            _add(arguments[0], "written")

    sys.addaudithook(audit)


def _add(name: Any, way: _Way) -> None:
    with contextlib.suppress(OSError, TypeError, ValueError):  # it may be a descriptor
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (links stay as they are)
        if path.endswith(".pyc") and way == "read":
            path = importlib.util.source_from_cache(path)
        _used.add((path, way))


def _is_users(path: str, homes: tuple[str, ...]) -> bool:
    """Not if it is hidden, which is where keys live, or part of a library, the system or a sandbox."""
    home = max((home for home in homes if _is_in(path, home)), key=len, default="")
    if "/." in path[len(home) :] or path.endswith(".env") or "/__pycache__" in path:
        return False
    return not any(path.startswith(start) and len(start) > len(home) + 1 for start in _not_users())


@cache
def _not_users() -> tuple[str, ...]:
    """How such paths begin."""
    folders = [f"{folder.rstrip('/')}/" for folder in (*_SYSTEM, *PYTHON_LIBRARIES, *own_folders())]
    return (*folders, f"{os.path.realpath(tempfile.gettempdir())}/coevo-")


def _is_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
