"""The module that an evaluator gets when it imports the candidate. Its functions run in the candidate's process.

Only plain data comes back (see `messages`). For anything else the evaluator gets a proxy (see `remote`).
"""

import builtins
import os
import sys
import threading
from collections.abc import Callable
from enum import Enum
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from coevo.sandbox import usage, values
from coevo.sandbox.channel import Channel
from coevo.tasks.peers.loans import LentPaths, Loans
from coevo.tasks.peers.messages import CONTENT_LENGTHS, COUNT_BYTES, REPLY, SPECIAL_METHODS, Reference, by_place
from coevo.tasks.peers.printing import relay
from coevo.tasks.peers.remote import (
    Locator,
    Opaque,
    Outline,
    Remote,
    exception_class,
    locator_of,
    remote_class,
    remote_function,
)
from coevo.tasks.peers.workspace import Note, Workspace

_MAX_ANSWER_MB = 512
_MAX_NOTES = 1000

_cpu_seconds_by_pid: dict[int, float] = {}  # as each of the candidate's processes stood at its last answer


def cpu_seconds() -> float:
    """The processor time that the candidate has used for this process's requests."""
    return sum(_cpu_seconds_by_pid.values())


def forward_assignments(module: ModuleType) -> None:
    """If `module` stands in for the program, let assignments to its attributes reach the candidate's process."""
    if isinstance(vars(module).get("__program__"), Bridge):
        module.__class__ = _ForwardingModule


class _ForwardingModule(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("__"):
            self.__program__.assign(name, value)
        if name.startswith("__") or name in vars(self):
            super().__setattr__(name, value)


class Bridge:
    """The connection for one import of the program. After a fork or an interrupted call, the program is loaded afresh.

    Args:
        workspace: The evaluation.
        server: The path at which a process for the candidate is ordered.
        module_name: The `__name__` that the program is to have.
        in_subprocess: Whether the evaluator started this process.
    """

    def __init__(self, workspace: Workspace, server: str, module_name: str, in_subprocess: bool) -> None:
        self._workspace = workspace
        self._server = server
        self._module_name = module_name
        self._in_subprocess = in_subprocess
        self._module = Locator(self, ("name", ""))
        self._assigned: dict[str, object] = {}  # to be assigned again when the program is loaded afresh
        self._noted: set[tuple[Note, str]] = set()
        self._lent_error: Exception | None = None  # the last exception that something lent has raised
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def fill(self, namespace: dict[str, Any], eager: bool) -> None:
        """Load the program, and put its names into `namespace`. Variables are read when used, or at once if `eager`."""
        names = self._connect()
        namespace.update({name: proxy for name, proxy in names.items() if proxy is not None})
        namespace["__program__"] = self
        if eager:
            namespace.update({name: self._variable(name) for name, proxy in names.items() if proxy is None})
            return
        if "__all__" in names:
            public = self._variable("__all__")
        else:
            public = [name for name in names if not name.startswith("_")]
        namespace.setdefault("__all__", public)
        namespace.update(__getattr__=self._variable, __dir__=lambda: list(names))

    def assign(self, name: str, value: object) -> None:
        """Set a top-level name of the program."""
        self.request(name, "setattr", self._module, name, value)
        self._assigned[name] = value

    def request(self, label: str, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Have the candidate's process do an operation. `label` is the evaluator's name for its target."""
        with self._lock:
            if self._channel is None:
                self._connect()
            paths = LentPaths(self._workspace)
            sent_arguments = tuple(map(paths.lend, arguments))
            sent_keywords = {name: paths.lend(value) for name, value in keywords.items()}
            result, changed = self._exchange(label, operation, sent_arguments, sent_keywords)
            paths.take_back()
        # Only a call without a result works in place. Any other function could tailor its input to its answer.
        if operation == "__call__" and result is None:
            given = by_place(arguments, keywords)
            for place in given.keys() & changed.keys():
                _overwrite(given[place], changed[place])
        elif self._workspace.rehearsal and result is not None:
            self._note(Note.ANSWERED, label)
        return result

    def _variable(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__all__", "__doc__"):  # libraries probe modules for these
            raise AttributeError(name)
        return self.request(name, "getattr", self._module, name)

    # The connection

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._channel: Channel | None = None
        self._pid = 0  # of the candidate's process
        self._loans = Loans(self._workspace, self._reference_to)
        self._proxies: dict[tuple[int, bool], Any] = {}  # so that an object has the same proxy each time that it comes

    def _connect(self) -> dict[str, Any]:
        """Load the program in a new process. Returns its names: functions and classes as proxies, variables as None."""
        self._channel = self._order_process()
        self._proxies = {}
        names, _ = self._exchange("", "load", (self._module_name, sys.argv), {})
        for name, value in self._assigned.copy().items():
            self.assign(name, value)
        return {str(name): self._top_level(str(name), proxy) for name, proxy in dict(names).items()}

    def _order_process(self) -> Channel:
        they_read, we_write = os.pipe()
        we_read, they_write = os.pipe()
        orders = os.open(self._server, os.O_WRONLY)
        descriptors = f"/proc/{os.getpid()}/fd"
        os.write(orders, f"{descriptors}/{they_read} {descriptors}/{they_write}\n".encode())
        channel = Channel(we_read, we_write, _MAX_ANSWER_MB * 2**20)
        self._pid = int(channel.receive())  # by now it has opened its ends
        for descriptor in (orders, they_read, they_write):
            os.close(descriptor)
        return channel

    def _disconnect(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None

    def _exchange(self, label: str, operation: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Send a request, and reply to the candidate's questions until its answer comes."""
        request = self._loans.pickle((operation, arguments, keywords))
        assert self._channel
        try:
            self._channel.send(request)
            kind, content = self._receive(label)
            while kind == "question":
                self._channel.send(REPLY + self._reply(*content))
                kind, content = self._receive(label)
        except (EOFError, OverflowError):
            self._disconnect()
            self._crashed(f"exited with no result, or sent more than {_MAX_ANSWER_MB} MB")
        except BaseException:  # such as the evaluator's alarm; the answer may yet come, and be taken for the next one's
            self._disconnect()
            raise
        if kind == "raised":
            self._raise(operation, *map(str, content))
        return content

    def _receive(self, label: str) -> tuple[Any, Any]:
        assert self._channel
        message = self._channel.receive()
        bulk = [self._channel.receive() for _ in range(int.from_bytes(message[:COUNT_BYTES]))]
        _cpu_seconds_by_pid[self._pid] = usage.cpu_seconds(self._pid)
        try:
            kind, content, (out, err) = values.loads(message[COUNT_BYTES:], partial(self._from_handle, label), bulk)
            if len(content) != CONTENT_LENGTHS[kind]:
                raise ValueError(kind)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            self._crashed("wrote to the sandbox's own channel")
        relay(str(out), str(err), self._in_subprocess)
        return kind, content

    def _reply(self, number: int, operation: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bytes:
        """Use a loan for the candidate. An exception, such as the end of a budget, reaches it as in one process."""
        try:
            result = self._loans.use(number, operation, arguments, keywords)
            return self._loans.pickle((result, None))
        except Exception as error:  # noqa: BLE001 (raised again in the candidate)
            self._lent_error = error
            return self._loans.pickle((None, error))

    # Failures

    def _raise(self, operation: str, built_in: str, name: str, message: str, trace: str) -> NoReturn:
        """Raise what the candidate raised."""
        base = getattr(builtins, built_in, None)
        if base is SystemExit and message == "0" and self._module_name == "__main__":
            raise SystemExit(0)
        if not (isinstance(base, type) and issubclass(base, Exception)):
            self._crashed(f"exited with no result ({name}: {message})")
        if operation in ("load", "__call__"):
            self._note(Note.RAISED, f"{name}: {message}\n{trace}")
        lent = self._lent_error
        if lent and type(lent).__name__ == name and str(lent) == message:  # the evaluator may catch it by its class
            raise lent
        raise exception_class(built_in, name)(message)

    def _crashed(self, how: str) -> NoReturn:
        self._note(Note.CRASHED, how)
        raise RuntimeError(f"the program {how}") from None

    def _note(self, kind: Note, text: str) -> None:
        if (kind, text) not in self._noted and len(self._noted) < _MAX_NOTES:
            self._noted.add((kind, text))
            self._workspace.note(kind, text)

    # Proxies

    def _reference_to(self, value: object) -> Reference | None:
        """How the candidate's process finds what `value` stands for, if that is one of our proxies."""
        locator = locator_of(value)
        if locator is None or locator.owner is not self:
            return None
        if locator.pid not in (None, self._pid):
            self._workspace.note(Note.NOT_APART, "uses one of the program's objects after a fork or a time-out")
            raise RuntimeError("that object of the program's is gone with its process")
        return locator.reference

    def _top_level(self, name: str, proxy: Any) -> Any:
        """Let a top-level function or class be found by its name, so that it works in a process loaded afresh too."""
        if not proxy:  # a variable
            return proxy
        locator = Locator(self, ("name", name), name)
        if isinstance(proxy, Remote):
            vars(proxy)["_locator"] = locator
            return proxy
        return self._function(locator, proxy._outline)

    def _from_handle(self, label: str, handle: dict[str, Any]) -> Any:
        """What the evaluator gets for a value that is not plain data."""
        if "loan" in handle:
            return self._loans[handle["loan"]]
        if "array" in handle:
            return np.asarray(handle["array"])
        if "instance" in handle:
            instance = self._rebuild(*handle["instance"])
            if instance is not None:
                return instance
        locator = Locator(self, ("object", int(handle["number"])), label, self._pid)
        if "function" in handle:
            return self._function(locator, Outline(*handle["function"]))
        return self._object(locator, handle)

    def _function(self, locator: Locator, outline: Outline) -> Callable[..., Any]:
        return remote_function(locator, outline, self._module_name, str(self._workspace.program))

    def _object(self, locator: Locator, handle: dict[str, Any]) -> Any:
        # Where the seed gave plain data, an object could only pose as that, and change between a check and a score.
        must_be_plain = locator.label in self._workspace.plain_functions
        is_iterator = "__next__" in handle["methods"]
        if is_iterator and must_be_plain:  # a real generator shows nothing of it but its items
            iterator = remote_class("iterator", ("__iter__", "__next__"))(locator)
            return (item for item in iterator)
        if self._workspace.rehearsal and not is_iterator:
            self._note(Note.OBJECT, locator.label)
        methods = tuple(name for name in SPECIAL_METHODS if name in handle["methods"])
        kind = Opaque if must_be_plain else remote_class(str(handle["type"]), methods)
        _, number = locator.reference
        proxy = self._proxies.setdefault((number, must_be_plain), kind(locator))
        if "class" in handle:
            vars(proxy).update(__name__=str(handle["class"]), __module__=self._module_name, _is_class=True)
        return proxy

    def _rebuild(self, module: str, name: str, state: Any) -> Any:
        """An instance of one of the task's classes, with the candidate's fields and our methods. None for any other."""
        if not self._workspace.is_task_module(sys.modules.get(module)):
            return None
        kind: Any = sys.modules[module]
        for part in name.split("."):
            kind = vars(kind).get(part, object)
        if isinstance(kind, Remote) or not isinstance(kind, type) or kind.__module__ != module:
            return None
        if issubclass(kind, Enum):
            return kind[state]
        fields = {key: value for key, value in state.items() if not callable(getattr(kind, key, None))}
        instance: Any = object.__new__(kind)
        vars(instance).update(fields)
        return instance


def _overwrite(original: Any, changed: Any) -> None:
    if isinstance(original, np.ndarray | list):
        original[:] = changed
    elif isinstance(original, dict | set):
        original.clear()
        original.update(changed)
