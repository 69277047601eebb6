"""The confined side of a Python candidate: it runs the program and answers the evaluator's requests.

`proxy` is the trusted side. A request is a pickled `(operation, arguments, keywords)`. An answer is what the program
has printed, a zero byte, and `[kind, content, rebound]` as `values.dumps` writes it.
"""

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

# The kinds of answer, and their content.
VALUE = "value"  # the result
RAISED = "raised"  # the exception's nearest built-in class, and its explanation
CALLBACK = "callback"  # the number of one of the evaluator's functions, and the arguments and keywords to call it with
CALLBACK_RESULT = b"="  # begins a message that holds a callback's pickled result, in place of a request

LOG_CHARACTERS = 2000
_MOST_FRAMES = 6  # of a traceback
_MOST_CACHED = 32  # functions; each is checked after every call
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
    """Keeps the end of what the program has printed."""

    tail = ""

    def write(self, text: str) -> int:
        self.tail = (self.tail + text)[-LOG_CHARACTERS:]
        return len(text)


class _Globals:
    """The program's global names, as attributes."""

    _space: dict[str, Any]

    def __init__(self, space: dict[str, Any]) -> None:
        vars(self)["_space"] = space

    def __setattr__(self, name: str, value: object) -> None:
        self._space[name] = value

    def __getattr__(self, name: str) -> object:
        if name not in self._space:
            raise AttributeError(f"the program does not define `{name}`")
        return self._space[name]


class _CachedFunctions:
    """The functions that the evaluator has looked up. It caches them, so it must be told when one is out of date."""

    def __init__(self) -> None:
        self._functions: list[tuple[object, str, object]] = []  # owner, name and function
        self._computed = False  # one came from a property or `__getattr__`, which must run once for each look-up

    def add(self, owner: object, name: str, function: object) -> None:
        stored = function if isinstance(owner, _Globals) else inspect.getattr_static(owner, name, None)
        self._functions.append((owner, name, function))
        self._computed = not (stored is function or isinstance(stored, FunctionType | staticmethod | classmethod))

    def clear_if_stale(self) -> bool:
        """Forget them all if the program may have rebound one, and return whether it did."""
        if self._are_current():
            return False
        self._functions = []
        self._computed = False
        return True

    def _are_current(self) -> bool:
        if self._computed or len(self._functions) > _MOST_CACHED:
            return False
        try:
            return all(getattr(owner, name) == function for owner, name, function in self._functions)
        except Exception:  # noqa: BLE001 (the next look-up will raise it)
            return False


class _Guest:
    def __init__(self, channel: Channel, source: str, folder: str) -> None:
        self.objects: dict[int, object] = {}  # those that the evaluator has a handle on, by its number
        self._numbers: dict[int, int] = {}  # of those handles, by the object's id
        self._channel = channel
        self._source = source
        self._folder = folder
        self._cached = _CachedFunctions()
        self._log = _Log()
        sys.stdout = sys.stderr = self._log

    def serve(self) -> Any:
        """Answer requests until the result of a callback comes, and return that."""
        while True:
            message = self._channel.receive()
            if message[:1] == CALLBACK_RESULT:
                return pickle.loads(message[1:])
            self.answer(self._carry_out, message)

    def answer(self, work: Callable[..., object], *arguments: object) -> None:
        """Send the result of `work(*arguments)`, or what it raises."""
        try:
            self.send(VALUE, work(*arguments))
        except BaseException as error:  # noqa: BLE001 (raised again in the evaluator)
            self._log.write(self._traceback(error))
            built_in = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
            self.send(RAISED, [built_in.__name__, explain(error, self._source)])

    def send(self, kind: str, content: object) -> None:
        rebound = self._cached.clear_if_stale()
        answer = values.dumps([kind, content, rebound], self._handle_for)
        printed = self._log.tail.replace("\0", "").encode(errors="replace")
        self._channel.send(printed + b"\0" + answer)
        self._log.tail = ""

    def _carry_out(self, request: bytes) -> object:
        operation, arguments, keywords = pickle.loads(request)
        result = _OPERATIONS[operation](*arguments, **keywords)
        if operation == "getattr" and callable(result):
            owner, name = arguments
            self._cached.add(owner, name, result)
        return result

    def _traceback(self, error: BaseException) -> str:
        """The frames in the program and in the files beside it. A single one is left out, as the reason quotes it."""
        lines = self._source.split("\n")
        frames = []
        for frame, number in traceback.walk_tb(error.__traceback__):
            if not number:
                continue
            file = frame.f_code.co_filename
            place = f"line {number}, in {frame.f_code.co_name}"
            if file == FILE:
                line = lines[number - 1] if 0 < number <= len(lines) else ""
                frames.append(f"{place}: {line.strip()}\n")
            elif file.startswith(self._folder):
                frames.append(f"{file}, {place}: {linecache.getline(file, number).strip()}\n")
        return "".join(frames[-_MOST_FRAMES:]) if len(frames) > 1 else ""

    def _handle_for(self, value: object) -> object:
        """Keep an object that is not plain data here, and describe it for the evaluator."""
        number = self._numbers.setdefault(id(value), len(self._numbers))
        self.objects[number] = value
        return [number, type(value).__name__, callable(value), isinstance(value, Iterator)]


_guest: _Guest


def serve_program(channel: Channel, source: str, file: str, seed: int) -> None:
    """The child's job: run the program's top level, answer with a handle on its globals, and serve requests.

    Args:
        channel: To the evaluator.
        source: The program's text.
        file: Its path. The modules beside it can be imported.
        seed: For its random generators.
    """
    global _guest
    folder = file.rpartition("/")[0]
    sys.path.insert(0, folder)
    _guest = _Guest(channel, source, f"{folder}/")
    if "import" in source:  # libraries draw from these
        random.seed(f"candidate {seed}")
        np.random.seed([seed % 2**32, 2])  # noqa: NPY002
    channel.send(b"")  # from here on the time is the program's
    channel.receive()
    _guest.answer(_load, source, file, seed)
    _guest.serve()


def _load(source: str, file: str, seed: int) -> _Globals:
    code = compile(source, FILE, "exec")
    return _Globals(execute(code, {"__file__": file}, seeded_modules(seed)))


def kept_object(number: int) -> object:
    """What a handle unpickles as: the object that it stands for."""
    return _guest.objects[number]


def callback(number: int, attributes: dict[str, object]) -> Callable[..., Any]:
    """What the evaluator's function unpickles as. The real one stays in the evaluator, which can count its calls."""

    def function(*arguments: object, **keywords: object) -> Any:
        _guest.send(CALLBACK, [number, arguments, keywords])
        return _guest.serve()

    vars(function).update(attributes)
    return function


# Fills the caches of type checks in the fork server, where otherwise every child would.
values.dumps([_Globals({}), kept_object, (), {}], id)
