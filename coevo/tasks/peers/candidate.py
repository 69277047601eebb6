"""The candidate's side: a process for each import of the program, which answers the evaluator's requests."""

import contextlib
import inspect
import io
import operator
import os
import pickle
import random
import select
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from functools import cache, reduce
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from coevo.sandbox import values
from coevo.sandbox.channel import Channel
from coevo.sandbox.confinement import Grant, narrow
from coevo.tasks.peers.site import Site

# What an object may be asked from the other side. Comparisons and arithmetic are not among them, as they could lie.
PROTOCOLS: Mapping[str, Callable[..., Any]] = {
    "__call__": operator.call,
    "__len__": len,
    "__bool__": bool,
    "__str__": str,
    "__iter__": iter,
    "__next__": next,
    "__contains__": operator.contains,
    "__getitem__": operator.getitem,
    "__setitem__": operator.setitem,
    "__delitem__": operator.delitem,
    "__instancecheck__": lambda kind, value: isinstance(value, kind),
}
_OPERATIONS: Mapping[str, Callable[..., Any]] = {**PROTOCOLS, "getattr": getattr, "setattr": setattr}
_PRINTED = 2**22  # characters that one request may print


def start_server(site: Site) -> str:
    """Fork the process that forks candidates, before the evaluator has read anything. Returns the path to order at.

    There are no sockets here, so processes open each other's pipes through /proc. A narrowed process cannot.
    """
    orders, unused = os.pipe()
    if pid := os.fork():
        os.close(orders)
        os.close(unused)
        return f"/proc/{pid}/fd/{orders}"
    try:
        for count, order in enumerate(os.fdopen(orders)):
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            if os.fork() == 0:
                _serve(site, count, *order.split())
    finally:
        os._exit(0)


def _serve(site: Site, count: int, requests: str, answers: str) -> NoReturn:
    os.closerange(3, 1024)
    reader = os.open(requests, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)
    channel = Channel(reader, os.open(answers, os.O_WRONLY | os.O_NONBLOCK))
    channel.send(str(os.getpid()).encode())
    os.chdir(site.candidate)
    os.environ["HOME"] = os.environ["TMPDIR"] = vars(sys.modules["tempfile"])["tempdir"] = str(site.candidate)
    if site.confine:
        narrow(Grant(str(site.candidate), site.reach))
    threading.Thread(target=_leave_when_abandoned, args=[reader], daemon=True).start()
    sys.path.insert(0, str(site.candidate))
    # Streams of its own: with the evaluator's, it would draw the evaluator's secrets.
    random.seed(f"candidate {site.seed} {count}")
    np.random.seed([site.seed % 2**32, count, 2])  # noqa: NPY002
    _Guest(site, channel).serve()
    os._exit(0)


def _leave_when_abandoned(reader: int) -> None:
    """The evaluator may have given up on a call that never returns."""
    poller = select.poll()
    poller.register(reader, select.POLLHUP)
    poller.poll()
    os._exit(0)


class _Guest:
    def __init__(self, site: Site, channel: Channel) -> None:
        self._site, self._channel = site, channel
        self._module = ModuleType("program")
        self._objects: dict[int, object] = {}  # by id: those that the evaluator has a handle on
        self._copied_classes: dict[tuple[str, str], type] = {}  # of the evaluator's
        self._asking = threading.RLock()
        self._streams = [io.StringIO(), io.StringIO()]
        sys.stdout, sys.stderr = self._streams
        sys.stdin = _Borrowed(self, 0)

    def serve(self) -> Any:
        """Carry out requests, until one is the answer to a question of ours."""
        while True:
            message = self._channel.receive()
            if message[:1] == b"=":
                return self._unpickled(message[1:])
            try:
                self._send("value", self._carry_out(message))
            except BaseException as error:  # noqa: BLE001 (raised again in the evaluator)
                self._send("raised", self._described(error))

    def ask(self, number: int, operation: str, *arguments: object, **keywords: object) -> Any:
        """Use something that the evaluator has lent."""
        with self._asking:
            self._send("question", [number, operation, arguments, keywords])
            result, error = self.serve()
        if error:
            raise error
        return result

    def _carry_out(self, message: bytes) -> list[object]:
        """The result, and by their places the arguments that were changed."""
        operation, arguments, keywords = self._unpickled(message)
        if operation == "load":
            return [self._load(*arguments), {}]
        result = _OPERATIONS[operation](*arguments, **keywords)
        if operation != "__call__" or result is not None:
            return [result, {}]
        _, old_arguments, old_keywords = self._unpickled(message)
        before = dict(enumerate(old_arguments)) | old_keywords
        after = dict(enumerate(arguments)) | keywords
        return [None, {place: value for place, value in after.items() if _has_changed(before[place], value)}]

    def _load(self, name: str, argv: list[str]) -> dict[str, object]:
        """Run the top level. Returns its names, with the functions and classes among them."""
        self._module.__name__, self._module.__file__ = name, str(self._site.candidate / self._site.file)
        sys.modules[name], sys.argv = self._module, argv
        exec(compile(self._site.source, self._module.__file__, "exec"), vars(self._module))
        return {
            name: value if inspect.isfunction(value) or inspect.isclass(value) else None
            for name, value in vars(self._module).items()
            if name in ("__all__", "__doc__") or not name.startswith("__")
        }

    def _send(self, kind: str, content: object) -> None:
        printed = [stream.getvalue()[-_PRINTED:] for stream in self._streams]
        bulk: list[bytes] = []
        message = values.dumps([kind, content, printed], self._handle, bulk)
        for stream in self._streams:
            stream.seek(0)
            stream.truncate()
        for part in (len(bulk).to_bytes(4) + message, *bulk):
            self._channel.send(part)

    def _handle(self, value: Any) -> dict[str, object]:
        """How the evaluator is told of what is not plain data."""
        if isinstance(value, _Borrowed):
            return {"loan": value._number}
        kind = type(value)
        if hasattr(kind, "__array__") and not hasattr(kind, "iloc"):  # a tensor, but no table of pandas'
            with contextlib.suppress(TypeError, RuntimeError):
                return {"array": np.asarray(value)}
        self._objects[id(value)] = value
        protocols = [name for name in PROTOCOLS if any(name in vars(base) for base in kind.__mro__)]
        handle: dict[str, object] = {"number": id(value), "type": kind.__name__, "protocols": protocols}
        if inspect.isroutine(value):
            handle["function"] = _outline(value)
        elif inspect.isclass(value):
            handle["class"] = value.__name__
        elif self._is_shared(kind) and hasattr(value, "__dict__"):
            state = value.name if isinstance(value, Enum) else vars(value)
            handle["instance"] = [kind.__module__, kind.__qualname__, state]
        return handle

    def _is_shared(self, kind: type) -> bool:
        """Whether the evaluator may know this class too."""
        module = sys.modules.get(kind.__module__)
        return kind in self._copied_classes.values() or (module is not self._module and self._site.holds(module))

    def _described(self, error: BaseException) -> list[object]:
        family = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        trace = traceback.TracebackException.from_exception(error)
        trace.stack[:] = [frame for frame in trace.stack if frame.filename.startswith(self._site.root)][-6:]
        message = str(error.code or 0) if isinstance(error, SystemExit) else str(trace)
        return [family.__name__, type(error).__name__, message[:2000], "".join(trace.stack.format())]

    def _unpickled(self, message: bytes) -> Any:
        reader = _Unpickler(io.BytesIO(message))
        reader.resolve = self._resolve
        return reader.load()

    def _resolve(self, kind: str, *about: Any) -> object:
        if kind == "name":
            return getattr(self._module, about[0]) if about[0] else self._module
        if kind == "object":
            return self._objects[about[0]]
        if kind == "loan":
            return _borrowed_class(about[1])(self, about[0])
        module, name, copy = about
        with contextlib.suppress(KeyError, AttributeError):  # the program may have imported that module itself
            return reduce(getattr, name.split("."), sys.modules[module])
        if (module, name) not in self._copied_classes:
            self._copied_classes[module, name] = pickle.loads(copy)
        return self._copied_classes[module, name]


class _Unpickler(pickle.Unpickler):
    resolve: Callable[..., object]

    def persistent_load(self, reference: tuple[Any, ...]) -> object:
        return self.resolve(*reference)


class _Borrowed:
    """A function or an object that stays in the evaluator."""

    def __init__(self, guest: _Guest, number: int) -> None:
        vars(self).update(_guest=guest, _number=number)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"`{name}` is private to the evaluator")
        return self._guest.ask(self._number, "getattr", name)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"`{name}` belongs to the evaluator, and a program cannot set it")

    def __iter__(self) -> Iterator[Any]:
        items: Iterable[Any] = self._guest.ask(self._number, "__iter__")
        return iter(items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Borrowed) and other._number == self._number

    def __hash__(self) -> int:
        return int(self._number)


@cache
def _borrowed_class(protocols: tuple[str, ...]) -> type:
    def forwarded(name: str) -> Callable[..., Any]:
        return lambda self, /, *arguments, **keywords: self._guest.ask(self._number, name, *arguments, **keywords)

    return type("Borrowed", (_Borrowed,), {name: forwarded(name) for name in protocols})


def _outline(function: Any) -> list[object]:
    """What an evaluator may inspect: its name, docstring, first line and parameters."""
    try:
        parameters = [
            [own.name, int(own.kind), own.default is not own.empty]
            for own in inspect.signature(function).parameters.values()
        ]
    except (TypeError, ValueError):
        parameters = None
    line = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_firstlineno", 1)
    return [getattr(function, "__name__", "function"), function.__doc__, line, parameters]


def _has_changed(before: object, after: object) -> bool:
    if isinstance(after, np.ndarray):
        return np.asarray(before).tobytes() != after.tobytes()
    if type(after) not in (list, dict, set):
        return False
    return values.dumps(before, lambda _: None) != values.dumps(after, lambda _: None)
