"""Which of the user's files a worker's job uses, so that a run can keep copies of them.

An audit hook reports what the worker's Python opens. What other processes open is reported through `note`.
"""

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

from coevo.sandbox.cage import coevo_folders
from coevo.sandbox.file_rules import PYTHON_LIBRARIES

T = TypeVar("T")
_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/Library", "/System")
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT
_CLOCK_SLACK = 0.02  # seconds; a file's time comes from a coarser clock

_Access = Literal["read", "written", "listed"]
_unreported: set[tuple[str, _Access]] = set()
_unreported_since = math.inf  # when the first job began that has not been reported on


class Use(NamedTuple):
    """The user's files that a job has used, as paths on the worker's machine.

    Attributes:
        homes: The folders of the user's code.
        read: Files that it read, or looked for in vain.
        written: Files that it wrote or removed.
        listed: Folders that it listed.
        fresh: The files in `read` that are younger than the job, so that one of its commands may have made them.
    """

    homes: Sequence[str]
    read: list[str]
    written: list[str]
    listed: list[str]
    fresh: list[str]


def noting(homes: Sequence[str], job: Callable[..., T], *arguments: object) -> tuple[T, Use]:
    """Run `job(*arguments)`, and report the user's files that have been used since the last report.

    Args:
        homes: The folders of the user's code. Files in these count even if they lie within a library's folder.
        job: The function to run.
        arguments: Its arguments.

    Returns:
        The job's result, and the files.
    """
    global _unreported_since
    result = listening(job, *arguments)
    paths: dict[_Access, list[str]] = {"read": [], "written": [], "listed": []}
    for path, access in list(_unreported):
        if _belongs_to_user(path, homes):
            paths[access].append(path)
    fresh = [path for path in paths["read"] if _changed_since(path, _unreported_since)]
    _unreported.clear()
    _unreported_since = math.inf
    return result, Use(homes, paths["read"], paths["written"], paths["listed"], fresh)


def listening(job: Callable[..., T], *arguments: object) -> T:
    """Run `job(*arguments)`, and leave the files that it uses for the next call of `noting` to report."""
    global _unreported_since
    _install_audit_hook()
    _unreported_since = min(_unreported_since, time.time() - _CLOCK_SLACK)
    return job(*arguments)


@contextlib.contextmanager
def unnoted() -> Iterator[None]:
    """Leave out of the report whatever is opened within the block, because coevo itself opens it."""
    before = set(_unreported)
    yield
    _unreported.intersection_update(before)


def note(path: Path) -> None:
    """Add a file or folder that another process has opened to the report."""
    if not path.is_dir():
        _add(path, "read")
    elif not any(path.glob("*.py")):  # Python opens the folders that it imports from, which says nothing
        _add(path, "listed")


@cache
def _install_audit_hook() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            _add(arguments[0], "written" if arguments[2] & _WRITING_FLAGS else "read")
        elif event in ("os.listdir", "os.scandir") and "importlib" not in sys._getframe(1).f_code.co_filename:
            _add(arguments[0] or ".", "listed")
        elif event == "sqlite3.connect":
            _add(arguments[0], "read")
        elif event == "os.rename":
            _add(arguments[1], "written")
        elif event == "os.remove":
            _add(arguments[0], "written")

    sys.addaudithook(audit)


def _add(name: Any, access: _Access) -> None:
    with contextlib.suppress(OSError, TypeError, ValueError):  # it may be a descriptor
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (links stay as they are)
        if path.endswith(".pyc") and access == "read":
            path = importlib.util.source_from_cache(path)
        _unreported.add((path, access))


def _changed_since(path: str, moment: float) -> bool:
    try:
        return Path(path).stat().st_mtime >= moment
    except OSError:
        return False


def _belongs_to_user(path: str, homes: Sequence[str]) -> bool:
    """False for a hidden file, which is where keys live, and for part of a library, the system or a sandbox."""
    home = max((home for home in homes if _is_in(path, home)), key=len, default="")
    is_hidden = "/." in path[len(home) :] or path.endswith(".env")
    if is_hidden or "/__pycache__" in path:
        return False
    # The innermost folder decides: the user's code may lie under /usr, and a virtual environment in the user's folder.
    return not any(path.startswith(prefix) and len(prefix) > len(f"{home}/") for prefix in _foreign_prefixes())


@cache
def _foreign_prefixes() -> tuple[str, ...]:
    """How the paths of the system, libraries, coevo and sandboxes begin."""
    folders = [f"{folder.rstrip('/')}/" for folder in (*_SYSTEM, *PYTHON_LIBRARIES, *coevo_folders())]
    return (*folders, f"{os.path.realpath(tempfile.gettempdir())}/coevo-")


def _is_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
