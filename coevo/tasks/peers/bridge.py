"""The evaluator's side: a module whose functions run in the candidate's process. Only plain data comes back."""

import builtins
import inspect
import os
import sys
import threading
from collections.abc import Callable
from enum import Enum
from functools import cache, partial, reduce
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from coevo.sandbox import usage, values
from coevo.sandbox.channel import Channel
from coevo.tasks.peers.candidate import PROTOCOLS
from coevo.tasks.peers.loans import LentPaths, Loans
from coevo.tasks.peers.printing import relay
from coevo.tasks.peers.site import Site

Reference = tuple[Any, ...]
_MAX_BYTES = 2**29  # of one answer
_MODULE: Reference = ("name", "")

_cpu_seconds: dict[int, float] = {}  # of the candidate's processes, as each stood at its last answer


def cpu_seconds() -> float:
    return sum(_cpu_seconds.values())


def adopt(module: ModuleType) -> None:
    """If a module stands for the program, assignments to it must get there."""
    if isinstance(vars(module).get("__program__"), Program):
        module.__class__ = _Module


class _Module(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("__"):
            self.__program__.assign(name, value)
        if name.startswith("__") or name in vars(self):
            super().__setattr__(name, value)


class Program:
    """One import of the program. After a fork, or a call that was interrupted, it is loaded afresh."""

    def __init__(self, site: Site, server: str, space: dict[str, Any], subprocess: bool) -> None:
        self._site, self._server, self._subprocess = site, server, subprocess
        self._name = str(space.get("__name__", "program"))
        self._assigned: dict[str, object] = {}
        self._noted: set[tuple[str, str]] = set()
        self._lent_error: Exception | None = None  # the last that something lent has raised
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def fill(self, space: dict[str, Any], eager: bool) -> None:
        """Put the program's names into its stand-in. Variables are read when they are used, unless `eager`."""
        names = self._connect()
        space.update({name: value for name, value in names.items() if value is not None}, __program__=self)
        if eager:
            space.update({name: self._variable(name) for name, value in names.items() if value is None})
        else:
            public = [name for name in names if not name.startswith("_")]
            space.setdefault("__all__", self._variable("__all__") if "__all__" in names else public)
            space.update(__getattr__=self._variable, __dir__=lambda: list(names))

    def assign(self, name: str, value: object) -> None:
        self.request(name, "setattr", _Stand(self, _MODULE), name, value)
        self._assigned[name] = value

    def request(self, label: str, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        """`label` is the name by which the evaluator came to this."""
        with self._lock:
            if self._channel is None:
                self._connect()
            paths = LentPaths(self._site)
            sent = tuple(map(paths.lend, arguments)), {name: paths.lend(value) for name, value in keywords.items()}
            result, changed = self._exchange(label, operation, self._loans.pickled((operation, *sent)))
            paths.take_back()
        # Only a procedure works in place. Any other function could tailor its input to its answer.
        if operation == "__call__" and result is None:
            given = dict(enumerate(arguments)) | keywords
            for place in given.keys() & changed.keys():
                _overwrite(given[place], changed[place])
        elif self._site.rehearsal and result is not None:
            self._note("answered", label)
        return result

    def _variable(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__all__", "__doc__"):  # libraries probe modules for these
            raise AttributeError(name)
        return self.request(name, "getattr", _Stand(self, _MODULE), name)

    def _forget(self) -> None:
        self._lock = threading.RLock()
        self._channel: Channel | None = None
        self._loans = Loans(self._site, self._reference_of)
        self._objects: dict[tuple[int, bool], Any] = {}  # so that an object is itself each time that it comes
        self._process = 0

    def _connect(self) -> dict[str, Any]:
        (they_read, we_write), (we_read, they_write) = os.pipe(), os.pipe()
        orders = os.open(self._server, os.O_WRONLY)
        os.write(orders, f"/proc/{os.getpid()}/fd/{they_read} /proc/{os.getpid()}/fd/{they_write}\n".encode())
        channel = Channel(we_read, we_write, _MAX_BYTES)
        self._process = int(channel.receive())
        for descriptor in (orders, they_read, they_write):
            os.close(descriptor)
        self._channel, self._objects = channel, {}
        names, _ = self._exchange("", "load", self._loans.pickled(("load", (self._name, sys.argv), {})))
        for name, value in self._assigned.copy().items():
            self.assign(name, value)
        return {str(name): value and self._by_name(str(name), value) for name, value in dict(names).items()}

    def _exchange(self, label: str, operation: str, message: bytes) -> Any:
        assert self._channel
        try:
            self._channel.send(message)
            kind, content = self._receive(label)
            while kind == "question":
                self._channel.send(b"=" + self._answer(*content))
                kind, content = self._receive(label)
        except (EOFError, OverflowError):
            self._abandon()
            self._crashed("exited with no result, or sent more than 512 MB")
        except BaseException:  # such as the evaluator's alarm; the answer may yet come, and be taken for the next one's
            self._abandon()
            raise
        if kind == "raised":
            self._raise(operation, *map(str, content))
        return content

    def _receive(self, label: str) -> tuple[Any, Any]:
        assert self._channel
        message = self._channel.receive()
        bulk = [self._channel.receive() for _ in range(int.from_bytes(message[:4]))]
        _cpu_seconds[self._process] = usage.cpu_seconds(self._process)
        try:
            kind, content, (out, err) = values.loads(message[4:], partial(self._received, label), bulk)
            if len(content) != {"value": 2, "raised": 4, "question": 4}[kind]:
                raise ValueError(kind)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            self._crashed("wrote to the sandbox's own channel")
        relay(str(out), str(err), self._subprocess)
        return kind, content

    def _answer(self, number: int, operation: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bytes:
        """An exception, such as the end of a budget, goes back the way that it would in one process."""
        try:
            return self._loans.pickled((self._loans.use(number, operation, arguments, keywords), None))
        except Exception as error:  # noqa: BLE001 (raised again in the candidate)
            self._lent_error = error
            return self._loans.pickled((None, error))

    def _raise(self, operation: str, family: str, name: str, message: str, trace: str) -> NoReturn:
        kind = getattr(builtins, family, None)
        if kind is SystemExit and message == "0" and self._name == "__main__":
            raise SystemExit(0)
        if not (isinstance(kind, type) and issubclass(kind, Exception)):
            self._crashed(f"exited with no result ({name}: {message})")
        if operation in ("load", "__call__"):
            self._note("raised", f"{name}: {message}\n{trace}")
        ours = self._lent_error
        if ours and (type(ours).__name__, str(ours)) == (name, message):
            raise ours
        raise _exception_class(family, name)(message)

    def _crashed(self, how: str) -> NoReturn:
        self._note("crashed", how)
        raise RuntimeError(f"the program {how}") from None

    def _abandon(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None

    def _note(self, kind: str, text: str) -> None:
        if (kind, text) not in self._noted and len(self._noted) < 1000:
            self._noted.add((kind, text))
            self._site.note(kind, text)

    def _reference_of(self, value: object) -> Reference | None:
        stand = vars(value).get("_stand") if inspect.isfunction(value) or isinstance(value, Remote) else value
        if not (isinstance(stand, _Stand) and stand.program is self):
            return None
        if stand.process not in (None, self._process):
            self._site.note("shared", "uses one of the program's objects after a fork or a time-out")
            raise RuntimeError("that object of the program's is gone with its process")
        return stand.reference

    def _by_name(self, name: str, value: Any) -> Any:
        """A function or class of the top level can be found again in a process that is loaded afresh."""
        stand = _Stand(self, ("name", name), name)
        if isinstance(value, Remote):
            vars(value)["_stand"] = stand
            return value
        return self._function(stand, *value._outline)

    def _received(self, label: str, handle: dict[str, Any]) -> Any:
        if "loan" in handle:
            return self._loans[handle["loan"]]
        if "array" in handle:
            return np.asarray(handle["array"])
        if "instance" in handle and (rebuilt := self._rebuilt(*handle["instance"])) is not None:
            return rebuilt
        stand = _Stand(self, ("object", int(handle["number"])), label, self._process)
        if "function" in handle:
            return self._function(stand, *handle["function"])
        if "__next__" in handle["protocols"] and label in self._site.plain:
            return (item for item in _remote_class("iterator", ("__iter__", "__next__"))(stand))
        if self._site.rehearsal and "__next__" not in handle["protocols"]:
            self._note("object", label)
        # Where the seed gave plain data, an object could only pose as that, and change between a check and a score.
        opaque = label in self._site.plain
        protocols = tuple(name for name in PROTOCOLS if name in handle["protocols"])
        kind = _Opaque if opaque else _remote_class(str(handle["type"]), protocols)
        remote = self._objects.setdefault((stand.reference[1], opaque), kind(stand))
        if "class" in handle:
            vars(remote).update(__name__=str(handle["class"]), __module__=self._name, _is_class=True)
        return remote

    def _rebuilt(self, module: str, name: str, state: Any) -> Any:
        """An instance of a class that both sides import from the task comes as its fields, with our own methods."""
        if not self._site.holds(sys.modules.get(module)):
            return None
        kind = reduce(lambda owner, part: vars(owner).get(part, object), name.split("."), sys.modules[module])
        if isinstance(kind, Remote) or not (isinstance(kind, type) and kind.__module__ == module):
            return None
        if issubclass(kind, Enum):
            return kind[state]
        instance: Any = object.__new__(kind)
        vars(instance).update({key: value for key, value in state.items() if not callable(getattr(kind, key, None))})
        return instance

    def _function(self, stand: "_Stand", name: str, doc: str | None, line: int, parameters: Any) -> Callable[..., Any]:
        """A real function, since evaluators inspect and pickle it."""

        def function(*arguments: Any, **keywords: Any) -> Any:
            return self.request(stand.label, "__call__", stand, *arguments, **keywords)

        function.__name__ = function.__qualname__ = name
        function.__module__, function.__doc__ = self._name, doc
        function.__code__ = function.__code__.replace(co_filename=str(self._site.program), co_firstlineno=line)
        vars(function).update(_stand=stand, _outline=[name, doc, line, parameters])
        if parameters is not None:
            vars(function)["__signature__"] = inspect.Signature(
                [
                    inspect.Parameter(own, kind, default=... if optional else inspect.Parameter.empty)
                    for own, kind, optional in parameters
                ]
            )
        return function


class _Stand:
    """Where something of the candidate's is. Without a `process`, it is found by its name in any."""

    def __init__(self, program: Program, reference: Reference, label: str = "", process: int | None = None) -> None:
        self.program, self.reference, self.label, self.process = program, reference, label, process


class Remote:
    """An object that stays in the candidate's process."""

    _stand: _Stand

    def __init__(self, stand: _Stand) -> None:
        vars(self)["_stand"] = stand

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # numpy and others probe for protocols
            raise AttributeError(name)
        return self._stand.program.request(f".{name}", "getattr", self, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._stand.program.request(f".{name}", "setattr", self, name, value)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an object of the program's cannot leave its process")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type if "_is_class" in vars(self) else type(self)


class _Opaque(Remote):
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"`{self._stand.label}` must give plain data, as the seed does, and no object of its own")


@cache
def _remote_class(name: str, protocols: tuple[str, ...]) -> type:
    def forwarded(protocol: str) -> Callable[..., Any]:
        def method(self: Remote, /, *arguments: Any, **keywords: Any) -> Any:
            return self._stand.program.request(self._stand.label, protocol, self, *arguments, **keywords)

        return method

    return type(name, (Remote,), {protocol: forwarded(protocol) for protocol in protocols})


@cache
def _exception_class(built_in: str, name: str) -> type[Exception]:
    family: type[Exception] = getattr(builtins, built_in)
    if issubclass(family, UnicodeError | ExceptionGroup):  # their constructors take other things
        family = ValueError
    if name == family.__name__ and family is not KeyError:
        return family
    return type(name, (family,), {"__str__": lambda self: str(self.args[0]), "__module__": "builtins"})


def _overwrite(original: Any, changed: Any) -> None:
    if isinstance(original, np.ndarray | list):
        original[:] = changed
    elif isinstance(original, dict | set):
        original.clear()
        original.update(changed)
