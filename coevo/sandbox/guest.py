"""The confined side of a Python candidate: it answers the evaluator's calls."""

import inspect
import io
import linecache
import operator
import pickle
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from coevo.sandbox import values
from coevo.sandbox.channel import Channel
from coevo.sandbox.faults import explain
from coevo.sandbox.namespace import FILE, execute, seeded_modules

LOG_CHARACTERS = 2000
_REMEMBERED = 32  # functions; each is checked after every call
_OPERATIONS: Mapping[str, Callable[..., object]] = {
    "call": operator.call,
    "getattr": getattr,
    "setattr": setattr,
    "iter": iter,
    "next": next,
    "len": len,
    "bool": bool,
    "getitem": operator.getitem,
    "setitem": operator.setitem,
    "delitem": operator.delitem,
    "contains": operator.contains,
}


class _Log(io.StringIO):
    """The end of what the program has printed."""

    tail = ""

    def write(self, text: str) -> int:
        self.tail = (self.tail + text)[-LOG_CHARACTERS:]
        return len(text)


class _Guest:
    def __init__(self, channel: Channel, source: str, folder: str) -> None:
        self._folder = folder
        self.objects: dict[int, object] = {}  # those that the evaluator has a handle on
        self._channel, self._source, self._log = channel, source, _Log()
        self.functions: list[tuple[object, str, object]] = []  # the evaluator has looked them up, and remembers them
        self.computed = False  # one came from a property or `__getattr__`, which must run once for each look-up
        self._numbers: dict[int, int] = {}
        sys.stdout = sys.stderr = self._log

    def answer(self, work: Callable[[], object]) -> None:
        try:
            self.send("value", work())
        except BaseException as error:  # noqa: BLE001 (raised again in the evaluator)
            self._log.write("".join(self._trace(error)))
            family = [kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins"]
            self.send("raised", [family[0], explain(error, self._source)])

    def _trace(self, error: BaseException) -> list[str]:
        """The frames in the program and in the files beside it, unless the reason tells as much."""
        lines, told = self._source.split("\n"), []
        for frame, number in traceback.walk_tb(error.__traceback__):
            place, file = f"line {number}, in {frame.f_code.co_name}", frame.f_code.co_filename
            if file == FILE and number:
                told.append(f"{place}: {''.join(lines[number - 1 : number]).strip()}\n")
            elif file.startswith(self._folder) and number:
                told.append(f"{file}, {place}: {linecache.getline(file, number).strip()}\n")
        return told[-6:] if len(told) > 1 else []

    def send(self, kind: str, content: object) -> None:
        message = values.dumps([kind, content, self._rebound()], self._keep)
        self._channel.send(self._log.tail.replace("\0", "").encode(errors="replace") + b"\0" + message)
        self._log.tail = ""

    def _rebound(self) -> bool:
        """Whether the evaluator must forget the functions that it has looked up."""
        try:
            checkable = len(self.functions) <= _REMEMBERED and not self.computed
            same = checkable and all(getattr(owner, name) == found for owner, name, found in self.functions)
        except Exception:  # noqa: BLE001 (the next look-up will raise it)
            same = False
        if not same:
            self.functions, self.computed = [], False
        return not same

    def serve(self) -> Any:
        """Carry out requests until the answer to a callback comes."""
        while True:
            message = self._channel.receive()
            if message[:1] == b"=":
                return pickle.loads(message[1:])
            self.answer(lambda: _carry_out(*pickle.loads(message)))  # noqa: B023 (called at once)

    def _keep(self, value: object) -> object:
        self.objects[number := self._numbers.setdefault(id(value), len(self._numbers))] = value
        return [number, type(value).__name__, callable(value), isinstance(value, Iterator)]


_guest: _Guest


def _carry_out(operation: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> object:
    result = _OPERATIONS[operation](*arguments, **keywords)
    if operation == "getattr" and callable(result):
        owner, name = arguments
        stored = result if isinstance(owner, _Globals) else inspect.getattr_static(owner, name, None)
        _guest.functions.append((owner, name, result))
        _guest.computed = not (stored is result or isinstance(stored, FunctionType | staticmethod | classmethod))
    return result


def own(number: int) -> object:
    """What a handle unpickles as."""
    return _guest.objects[number]


def callback(number: int, attributes: dict[str, object]) -> Callable[..., Any]:
    """What the evaluator's function unpickles as. It stays in the evaluator, which can count its calls."""

    def function(*arguments: object, **keywords: object) -> Any:
        _guest.send("callback", [number, arguments, keywords])
        return _guest.serve()

    vars(function).update(attributes)
    return function


def host(channel: Channel, source: str, file: str, seed: int) -> None:
    global _guest
    sys.path.insert(0, folder := file.rpartition("/")[0])
    _guest = _Guest(channel, source, f"{folder}/")
    if "import" in source:  # libraries draw from these
        random.seed(f"candidate {seed}")
        np.random.seed([seed % 2**32, 2])  # noqa: NPY002
    channel.send(b"")  # from here on the time is the program's
    channel.receive()
    names = {"__file__": file}
    _guest.answer(lambda: _Globals(execute(compile(source, FILE, "exec"), names, seeded_modules(seed))))
    _guest.serve()


class _Globals:
    _space: dict[str, Any]

    def __init__(self, space: dict[str, Any]) -> None:
        vars(self)["_space"] = space

    def __setattr__(self, name: str, value: object) -> None:
        self._space[name] = value

    def __getattr__(self, name: str) -> object:
        if name not in self._space:
            raise AttributeError(f"the program does not define `{name}`")
        return self._space[name]


# Fills the caches of type checks in the fork server, where otherwise every child would.
values.dumps([_Globals({}), own, (), {}], id)
