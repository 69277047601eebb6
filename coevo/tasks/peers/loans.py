"""What an evaluator passes to the candidate. Data is copied. A function or an object with methods is only lent."""

import dataclasses
import filecmp
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle

from coevo.tasks.peers.messages import SPECIAL_METHODS, STANDARD_INPUT, Reference, defined_by
from coevo.tasks.peers.workspace import Workspace

_DATA = (str, bytes, int, float, bool, list, tuple, dict, type(None))
_ALLOWED = ("__call__", "__len__", "__bool__", "__str__", "__iter__", "__next__", "__contains__", "__getitem__")


class Loans:
    """The things that stay in the evaluator's process while the candidate uses them, by number.

    So a budget of calls, or a simulator's reward, is counted where the candidate cannot reach it.

    Args:
        workspace: The evaluation.
        reference_to: Gives the reference for a proxy of something of the candidate's, and None for any other value.
    """

    def __init__(self, workspace: Workspace, reference_to: Callable[[object], Reference | None]) -> None:
        self._workspace = workspace
        self._reference_to = reference_to
        self._lent: dict[int, object] = {STANDARD_INPUT: _StandardInput()}

    def __getitem__(self, number: int) -> object:
        return self._lent[number]

    def pickle(self, value: object) -> bytes:
        """Pickle a value for the candidate, and lend whatever in it must not be copied."""
        file = io.BytesIO()
        writer = _Pickler(file)
        writer.refer = self._refer
        writer.dump(value)
        return file.getvalue()

    def use(self, number: int, operation: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> object:
        """Do what the candidate asks with a loan. It may call it, iterate over it, and read its public attributes."""
        lent = self._lent[number]
        if operation in _ALLOWED:
            return SPECIAL_METHODS[operation](lent, *arguments, **keywords)
        [name] = arguments
        # Only some loans show attributes: a generator's lead to its frame, and from there to everything.
        shows_attributes = number == STANDARD_INPUT or self._is_task_class(type(lent))
        if name.startswith("_") or not shows_attributes:
            raise AttributeError(name)
        return getattr(lent, name)

    def _refer(self, value: Any) -> Reference | None:
        """The reference that is sent in place of `value`, or None if it is pickled as usual."""
        kind: Any = type(value)
        if kind in _DATA:
            return None
        if reference := self._reference_to(value):
            return reference
        if isinstance(value, type):
            if self._is_task_class(value):
                return "class", value.__module__, value.__qualname__, _pickle_by_value(value)
            return None
        if callable(value) and self._is_library_function(value):  # arrays and other data are rebuilt by such functions
            return None
        if callable(value) or isinstance(value, Iterator) or (self._is_task_class(kind) and _has_methods(kind)):
            self._lent[id(value)] = value
            return "loan", id(value), tuple(defined_by(kind, _ALLOWED))
        return None

    def _is_library_function(self, function: object) -> bool:
        """Whether the candidate can import it by its name."""
        module = sys.modules.get(getattr(function, "__module__", None) or "")
        name = getattr(function, "__qualname__", "")
        return getattr(module, name, None) is function and not self._workspace.is_task_module(module)

    def _is_task_class(self, kind: type) -> bool:
        return self._workspace.is_task_module(sys.modules.get(kind.__module__))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    refer: Callable[[object], Reference | None]

    def persistent_id(self, value: object) -> Reference | None:
        return self.refer(value)


class _StandardInput:
    """Reads whatever the evaluator's `sys.stdin` is at the moment."""

    def read(self, size: int = -1) -> str:
        return sys.stdin.read(size)

    def readline(self, size: int = -1) -> str:
        return sys.stdin.readline(size)

    def readlines(self) -> list[str]:
        return sys.stdin.readlines()

    def __iter__(self) -> Iterator[str]:
        return iter(self.readline, "")


@cache
def _has_methods(kind: type) -> bool:
    """Enums, named tuples and dataclasses count as data, whatever methods they have."""
    if issubclass(kind, Enum | tuple) or dataclasses.is_dataclass(kind):
        return False
    return any(callable(getattr(kind, name, None)) for name in dir(kind) if not name.startswith("_"))


@cache
def _pickle_by_value(kind: type) -> bytes:
    """A whole class, for a candidate that cannot import its module."""
    cloudpickle.register_pickle_by_value(sys.modules[kind.__module__])
    return bytes(cloudpickle.dumps(kind))


class LentPaths:
    """The evaluator's temporary files that one call names. The candidate gets copies, and what it writes comes back."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._originals_and_copies: list[tuple[Path, Path]] = []

    def lend(self, argument: Any) -> Any:
        """Returns the path of a copy if the argument is a path in the working folder, and otherwise the argument."""
        if not (isinstance(argument, str | Path) and str(argument).startswith(f"{self._workspace.work}/")):
            return argument
        original = Path(os.path.realpath(argument))
        if self._workspace.work not in original.parents:  # a link to one of the task's files
            return argument
        copy = Path(tempfile.mkdtemp(dir=self._workspace.candidate), original.name)
        _mirror(original, copy)
        self._originals_and_copies.append((original, copy))
        return type(argument)(str(copy))

    def take_back(self) -> None:
        """Copy the candidate's changes to the originals, except to the program itself."""
        for original, copy in self._originals_and_copies:
            if original != self._workspace.program:
                _mirror(copy, original)


def _mirror(source: Path, target: Path) -> None:
    if source.is_symlink():  # the candidate has links to files that it may read, and could move one here
        return
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _mirror(entry, target / entry.name)
    elif source.is_file():
        unchanged = target.is_file() and filecmp.cmp(source, target, shallow=False)
        if not unchanged:
            shutil.copyfile(source, target)
