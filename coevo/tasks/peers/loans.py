"""What an evaluator hands to the candidate. Data is copied. What has behaviour stays, and is lent."""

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

from coevo.tasks.peers.candidate import PROTOCOLS
from coevo.tasks.peers.site import Site

_DATA = (str, bytes, int, float, bool, list, tuple, dict, type(None))
_ON_LOAN = ("__call__", "__len__", "__bool__", "__str__", "__iter__", "__next__", "__contains__", "__getitem__")


class Loans:
    """A budget of calls, or a simulator's reward, is thus counted where the candidate cannot reach it."""

    def __init__(self, site: Site, reference_of: Callable[[object], tuple[Any, ...] | None]) -> None:
        """`reference_of` knows the objects that came from the candidate."""
        self._site, self._reference_of = site, reference_of
        self._lent: dict[int, object] = {0: _StandardInput()}

    def __getitem__(self, number: int) -> object:
        return self._lent[number]

    def pickled(self, value: object) -> bytes:
        file = io.BytesIO()
        writer = _Pickler(file)
        writer.refer = self._refer
        writer.dump(value)
        return file.getvalue()

    def use(self, number: int, operation: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> object:
        """What the candidate may do with a loan: read its public attributes, call it, and go through it."""
        lent = self._lent[number]
        if operation in _ON_LOAN:
            return PROTOCOLS[operation](lent, *arguments, **keywords)
        [name] = arguments
        # A generator's attributes lead to its frame, and from there to everything.
        if name.startswith("_") or not (number == 0 or self._is_tasks(type(lent))):
            raise AttributeError(name)
        return getattr(lent, name)

    def _refer(self, value: Any) -> tuple[Any, ...] | None:
        kind: Any = type(value)
        if kind in _DATA:
            return None
        if reference := self._reference_of(value):
            return reference
        if isinstance(value, type):
            return ("class", value.__module__, value.__qualname__, _copy_of(value)) if self._is_tasks(value) else None
        if callable(value) and self._is_a_librarys(value):  # arrays and other data are rebuilt by such functions
            return None
        if callable(value) or isinstance(value, Iterator) or (self._is_tasks(kind) and _has_behaviour(kind)):
            self._lent[id(value)] = value
            return "loan", id(value), tuple(name for name in _ON_LOAN if _defines(kind, name))
        return None

    def _is_a_librarys(self, function: object) -> bool:
        """Whether the candidate can import it by its name."""
        module = sys.modules.get(getattr(function, "__module__", None) or "")
        return getattr(module, getattr(function, "__qualname__", ""), None) is function and not self._site.holds(module)

    def _is_tasks(self, kind: type) -> bool:
        return self._site.holds(sys.modules.get(kind.__module__))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    refer: Callable[[object], object]

    def persistent_id(self, value: object) -> object:
        return self.refer(value)


class _StandardInput:
    """Whatever the evaluator's is at the moment."""

    def read(self, size: int = -1) -> str:
        return sys.stdin.read(size)

    def readline(self, size: int = -1) -> str:
        return sys.stdin.readline(size)

    def readlines(self) -> list[str]:
        return sys.stdin.readlines()

    def __iter__(self) -> Iterator[str]:
        return iter(self.readline, "")


def _defines(kind: type, name: str) -> bool:
    return any(name in vars(base) for base in kind.__mro__)


@cache
def _has_behaviour(kind: type) -> bool:
    if issubclass(kind, Enum | tuple) or dataclasses.is_dataclass(kind):
        return False
    return any(callable(getattr(kind, name, None)) for name in dir(kind) if not name.startswith("_"))


@cache
def _copy_of(kind: type) -> bytes:
    """For a candidate that cannot import its module."""
    cloudpickle.register_pickle_by_value(sys.modules[kind.__module__])
    return bytes(cloudpickle.dumps(kind))


class LentPaths:
    """The evaluator's temporary files that one call names. The candidate gets copies, and what it writes comes back."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._pairs: list[tuple[Path, Path]] = []

    def lend(self, value: Any) -> Any:
        """The argument, or the path of its copy."""
        if not (isinstance(value, str | Path) and str(value).startswith(f"{self._site.work}/")):
            return value
        original = Path(os.path.realpath(value))
        if self._site.work not in original.parents:  # a link to one of the task's files
            return value
        copy = Path(tempfile.mkdtemp(dir=self._site.candidate), original.name)
        _mirror(original, copy)
        self._pairs.append((original, copy))
        return type(value)(str(copy))

    def take_back(self) -> None:
        for original, copy in self._pairs:
            if original != self._site.program:
                _mirror(copy, original)


def _mirror(source: Path, target: Path) -> None:
    if source.is_symlink():  # the candidate has links to files that it may read, and could move one here
        return
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _mirror(entry, target / entry.name)
    elif source.is_file() and not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
        shutil.copyfile(source, target)
