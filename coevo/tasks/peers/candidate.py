"""The candidate's process, which runs the program and answers the evaluator's requests (see `messages`)."""

import contextlib
import inspect
import io
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from enum import Enum
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np

from coevo.sandbox import values
from coevo.sandbox.channel import Channel
from coevo.tasks.peers.borrowed import Borrowed, borrowed_class
from coevo.tasks.peers.messages import (
    COUNT_BYTES,
    REPLY,
    SPECIAL_METHODS,
    STANDARD_INPUT,
    Reference,
    by_place,
    defined_by,
)
from coevo.tasks.peers.workspace import Workspace

_OPERATIONS: Mapping[str, Callable[..., Any]] = {**SPECIAL_METHODS, "getattr": getattr, "setattr": setattr}
_MAX_PRINTED = 2**22  # characters, for each request
_MAX_MESSAGE = 2000  # characters of an exception's message
_MAX_FRAMES = 6  # of a traceback


class CandidateProcess:
    """One import of the program. Creating this takes over the process's standard streams."""

    def __init__(self, workspace: Workspace, channel: Channel) -> None:
        self._workspace = workspace
        self._channel = channel
        self._module = ModuleType("program")
        self._objects: dict[int, object] = {}  # by id: those that the evaluator has a handle on
        self._copied_classes: dict[tuple[str, str], type] = {}  # the evaluator's, by module and name
        self._asking = threading.RLock()
        self._streams = [io.StringIO(), io.StringIO()]
        sys.stdout, sys.stderr = self._streams
        sys.stdin = Borrowed(self._ask, STANDARD_INPUT)

    def serve(self) -> Any:
        """Carry out requests until the reply to a question of ours arrives, and return that reply."""
        while True:
            message = self._channel.receive()
            if message.startswith(REPLY):
                return self._unpickle(message.removeprefix(REPLY))
            try:
                self._send("value", self._carry_out(message))
            except BaseException as error:  # noqa: BLE001 (raised again in the evaluator)
                self._send("raised", self._describe(error))

    def _ask(self, number: int, operation: str, *arguments: object, **keywords: object) -> Any:
        """Use something that the evaluator has lent."""
        with self._asking:
            self._send("question", [number, operation, arguments, keywords])
            result, error = self.serve()
        if error:
            raise error
        return result

    def _carry_out(self, request: bytes) -> list[object]:
        """Returns the result, and the arguments that a call without a result has changed in place."""
        operation, arguments, keywords = self._unpickle(request)
        if operation == "load":
            return [self._load(*arguments), {}]
        result = _OPERATIONS[operation](*arguments, **keywords)
        if operation != "__call__" or result is not None:
            return [result, {}]
        _, old_arguments, old_keywords = self._unpickle(request)
        before = by_place(old_arguments, old_keywords)
        after = by_place(arguments, keywords)
        return [None, {place: value for place, value in after.items() if _has_changed(before[place], value)}]

    def _load(self, module_name: str, argv: list[str]) -> dict[str, object]:
        """Run the top level. Returns its functions and classes by name, and None for each of its variables."""
        path = str(self._workspace.candidate / self._workspace.file)
        self._module.__name__ = module_name
        self._module.__file__ = path
        sys.modules[module_name] = self._module
        sys.argv = argv
        exec(compile(self._workspace.source, path, "exec"), vars(self._module))
        names: dict[str, object] = {}
        for name, value in list(vars(self._module).items()):
            if name in ("__all__", "__doc__") or not name.startswith("__"):
                names[name] = value if inspect.isfunction(value) or inspect.isclass(value) else None
        return names

    def _send(self, kind: str, content: object) -> None:
        printed = [stream.getvalue()[-_MAX_PRINTED:] for stream in self._streams]
        bulk: list[bytes] = []
        message = values.dumps([kind, content, printed], self._handle, bulk)
        for stream in self._streams:
            stream.seek(0)
            stream.truncate()
        self._channel.send(len(bulk).to_bytes(COUNT_BYTES) + message)
        for part in bulk:
            self._channel.send(part)

    def _handle(self, value: Any) -> dict[str, object]:
        """Describe a value that is not plain data, so that the evaluator can make a proxy for it."""
        if isinstance(value, Borrowed):
            return {"loan": value._number}
        kind = type(value)
        if hasattr(kind, "__array__") and not hasattr(kind, "iloc"):  # a tensor, but not one of pandas' tables
            with contextlib.suppress(TypeError, RuntimeError):
                return {"array": np.asarray(value)}
        self._objects[id(value)] = value
        methods = defined_by(kind, SPECIAL_METHODS)
        handle: dict[str, object] = {"number": id(value), "type": kind.__name__, "methods": methods}
        if inspect.isroutine(value):
            handle["function"] = _outline(value)
        elif inspect.isclass(value):
            handle["class"] = value.__name__
        elif self._evaluator_may_know(kind) and hasattr(value, "__dict__"):
            state = value.name if isinstance(value, Enum) else vars(value)
            handle["instance"] = [kind.__module__, kind.__qualname__, state]
        return handle

    def _evaluator_may_know(self, kind: type) -> bool:
        if kind in self._copied_classes.values():
            return True
        module = sys.modules.get(kind.__module__)
        return module is not self._module and self._workspace.is_task_module(module)

    def _describe(self, error: BaseException) -> list[object]:
        built_in = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        trace = traceback.TracebackException.from_exception(error)
        frames = [frame for frame in trace.stack if frame.filename.startswith(self._workspace.root)]
        trace.stack[:] = frames[-_MAX_FRAMES:]
        message = str(error.code or 0) if isinstance(error, SystemExit) else str(trace)
        return [built_in.__name__, type(error).__name__, message[:_MAX_MESSAGE], "".join(trace.stack.format())]

    def _unpickle(self, message: bytes) -> Any:
        reader = _Unpickler(io.BytesIO(message))
        reader.resolve = self._resolve
        return reader.load()

    def _resolve(self, reference: Reference) -> object:
        match reference:
            case ("name", ""):
                return self._module
            case ("name", name):
                return getattr(self._module, name)
            case ("object", number):
                return self._objects[number]
            case ("loan", number, special_methods):
                return borrowed_class(special_methods)(self._ask, number)
            case ("class", module, name, pickled):
                return self._task_class(module, name, pickled)
        raise ValueError(f"unknown reference {reference}")

    def _task_class(self, module: str, name: str, pickled: bytes) -> object:
        with contextlib.suppress(KeyError, AttributeError):  # the program may have imported that module itself
            return reduce(getattr, name.split("."), sys.modules[module])
        if (module, name) not in self._copied_classes:
            self._copied_classes[module, name] = pickle.loads(pickled)
        return self._copied_classes[module, name]


class _Unpickler(pickle.Unpickler):
    resolve: Callable[[Reference], object]

    def persistent_load(self, reference: Reference) -> object:
        return self.resolve(reference)


def _outline(function: Any) -> list[object]:
    """What an evaluator may inspect of a function: its name, docstring, first line and parameters."""
    try:
        parameters = [
            [parameter.name, int(parameter.kind), parameter.default is not parameter.empty]
            for parameter in inspect.signature(function).parameters.values()
        ]
    except (TypeError, ValueError):  # some built-in functions have no signature
        parameters = None
    code = getattr(inspect.unwrap(function), "__code__", None)
    first_line = getattr(code, "co_firstlineno", 1)
    return [getattr(function, "__name__", "function"), function.__doc__, first_line, parameters]


def _has_changed(before: object, after: object) -> bool:
    if isinstance(after, np.ndarray):
        return np.asarray(before).tobytes() != after.tobytes()
    if type(after) not in (list, dict, set):
        return False
    return values.dumps(before, lambda _: None) != values.dumps(after, lambda _: None)
