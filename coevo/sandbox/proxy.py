"""What an evaluator holds in place of a Python candidate. Each use is a request to a confined child."""

import builtins
import time
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from coevo.errors import Invalid
from coevo.records import CRASHED
from coevo.sandbox import guest, usage, values
from coevo.sandbox.client import GARBLED, Child, ChildFailed
from coevo.sandbox.trial import Trial

_PLAIN = (int, float, str, np.ndarray, np.generic, list, tuple)  # attributes that travel with a callable
_LOOK = 0.1  # seconds between looks at a busy child's time and files
_WORTH_CACHING = 0.001  # seconds; below it, a first call's cost is mostly that of being first


class Raised(Invalid):
    """The program raised an exception. It is also an instance of that exception's built-in class."""


class Candidate:
    """A program's `source`, a folder's `files`, and for Python its names. The program runs on first use."""

    source: str
    __connection: "_Connection | None"

    def __init__(self, trial: Trial, classes: Collection[str]) -> None:
        connection = _Connection(trial, classes) if trial.file.endswith(".py") else None
        vars(self).update(source=trial.source, _Candidate__connection=connection)
        if trial.texts is not None:
            vars(self)["files"] = dict(trial.texts)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__program(name), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__program(name), name, value)

    def __program(self, name: str) -> Any:
        if self.__connection is None:
            hint = "name its `main` file, or use candidate.files" if "files" in vars(self) else "use candidate.source"
            raise AttributeError(f"only a Python candidate has `{name}`; {hint}, or the argument `shell`")
        return self.__connection.program()


class _Handle(NamedTuple):
    connection: "_Connection"
    number: int
    kind: str


class Remote:
    """An object that stays in the child. It has attributes, but no comparisons and no arithmetic, which could lie."""

    _handle: _Handle

    def __init__(self, handle: _Handle) -> None:
        vars(self)["_handle"] = handle

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # numpy and others probe for protocols
            raise AttributeError(name)
        return self._handle.connection.look_up(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._ask("setattr", name, value)

    def __bool__(self) -> bool:
        return bool(self._ask("bool"))

    def __reduce__(self) -> tuple[Any, ...]:
        return guest.own, (self._handle.number,)

    def __repr__(self) -> str:
        return f"<{self._handle.kind} in the sandbox>"

    def _ask(self, operation: str, /, *arguments: object, **keywords: object) -> Any:
        return self._handle.connection.request(operation, (self, *arguments), keywords)


class _Function(Remote):
    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return self._ask("call", *arguments, **keywords)


class _Iterator(Remote):
    """It can be gone through once, so it cannot show a check one thing and a score another."""

    def __iter__(self) -> "_Iterator":
        return self

    def __next__(self) -> Any:
        if not vars(self).get("_ended"):
            try:
                return self._ask("next")
            except StopIteration:
                vars(self)["_ended"] = True
        raise StopIteration


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *arguments: self._ask(operation, *arguments)


class _Instance(Remote):
    """Of a class that the seed defines. Any other object could pose as a list, and change between two reads."""

    __len__, __contains__ = map(_forwarded, ("len", "contains"))
    __getitem__, __setitem__, __delitem__ = map(_forwarded, ("getitem", "setitem", "delitem"))

    def __iter__(self) -> Any:
        return iter(self._ask("iter"))


class _CallableInstance(_Instance, _Function):
    pass


class _Callback(NamedTuple):
    number: int
    attributes: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return guest.callback, tuple(self)


class _Connection:
    def __init__(self, trial: Trial, classes: Collection[str]) -> None:
        self._trial, self._classes = trial, classes
        self._child: Child | None = None
        self._program: Any = None
        self._callbacks: list[Callable[..., object]] = []
        self._excused, self._last_answer = 0.0, b""
        self._costs: dict[int, float] = {}
        self._functions: dict[tuple[int, str], _Function] = {}  # looked up since the program last rebound one

    def program(self) -> Any:
        trial = self._trial
        if self._child is None:
            self._child = child = trial.sandbox.start(
                guest.host, trial.code, str(trial.path), trial.seed, grant=trial.grant
            )
            trial.cleanup.enter_context(child)
            child.receive(time.monotonic() + 60)
            self._excused = self._queued(child)
            trial.cleanup.callback(self._account, child, usage.cpu_seconds(child.pid))
            try:
                self._program = self._exchange(b"")
            except Raised as error:
                raise trial.fail(Invalid(error.reason, CRASHED)) from None
        if trial.failure:
            raise trial.failure
        return self._program

    def look_up(self, owner: Remote, name: str) -> Any:
        if (key := (owner._handle.number, name)) in self._functions:
            return self._functions[key]
        current, found = self._functions, self.request("getattr", (owner, name), {})
        if isinstance(found, _Function):
            current[key] = found
        return found

    def request(self, operation: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> Any:
        passed = tuple(map(self._passed, arguments)), {name: self._passed(value) for name, value in keywords.items()}
        message, trial = cloudpickle.dumps((operation, *passed)), self._trial
        try:
            answer = self._timed(message) if trial.timed and operation == "call" else self._exchange(message)
        except Raised as error:
            if isinstance(error, StopIteration) and operation != "next":  # it would end the evaluator's loop early
                raise Raised(error.reason, CRASHED) from None
            raise
        if trial.listener:
            trial.listener(operation, arguments, keywords, answer)
        return answer

    def _timed(self, message: bytes) -> Any:
        """A call that repeats an earlier one, answer and all, costs at least what that did: a cache gains nothing."""
        pid = self._child.pid if self._child else 0
        before, answer = usage.cpu_seconds(pid), self._exchange(message)
        cost, key = usage.cpu_seconds(pid) - before, hash((message, self._last_answer))
        if key in self._costs:
            self._trial.cpu_seconds += max(0.0, self._costs[key] - cost)
        elif cost > _WORTH_CACHING and answer is not None:
            self._costs[key] = cost
        return answer

    def _passed(self, value: Any) -> object:
        if type(value) in (list, tuple) and any(map(callable, value[:100])):
            return type(value)(map(self._passed, value))
        if type(value) is dict and len(value) < 100:
            return {key: self._passed(item) for key, item in value.items()}
        if not callable(value) or isinstance(value, type | Remote):
            return value
        self._callbacks.append(value)
        known = {**vars(type(value)), **getattr(value, "__dict__", {})}
        plain = {name: own for name, own in known.items() if name[0] != "_" and isinstance(own, _PLAIN)}
        return _Callback(len(self._callbacks) - 1, plain)

    def _exchange(self, message: bytes) -> Any:
        while True:
            printed, _, answer = self._wait(message).partition(b"\0")
            self._trial.answers.update(answer)
            self._last_answer = answer
            try:
                kind, content, rebound = values.loads(answer, self._remote)
                self._functions = {} if rebound else self._functions
                self._trial.note(printed.decode(errors="replace"))
                if kind == "value":
                    return content
                if kind == "raised":
                    error = _raised(content[0])(self._trial.tidy(content[1][:500]), CRASHED)
                else:
                    error, function = None, self._callbacks[content[0]]
                    arguments, keywords = tuple(content[1]), dict(content[2])
            except Exception:  # noqa: BLE001 (a forged message can go wrong in any way)
                raise self._trial.fail(ChildFailed(GARBLED)) from None
            if error:
                raise error if isinstance(error, Raised) else self._trial.fail(error)
            # The program decides how often it calls, so it pays for the time.
            left, start = self._trial.seconds, time.monotonic()
            result = function(*arguments, **keywords)
            self._trial.seconds = left - (time.monotonic() - start)
            message = b"=" + cloudpickle.dumps(self._passed(result))

    def _wait(self, message: bytes) -> bytes:
        """The child's answer. Only the time that it takes to give it is charged, without any wait for a core."""
        trial, child, start = self._trial, self._child, time.monotonic()
        if trial.failure or child is None or child.closed:
            raise trial.failure or RuntimeError("this candidate's evaluation is over")
        deadline = start + usage.wall_limit(max(0, trial.seconds))
        try:
            child.send(message, deadline)
            while True:
                ready, now = child.ready(min(_LOOK, trial.seconds + 0.001)), time.monotonic()
                trial.seconds, start = trial.seconds - (now - start), now
                if trial.seconds < 0:
                    queued = self._queued(child)
                    trial.seconds, self._excused = trial.seconds + queued - self._excused, queued
                if trial.seconds < 0 or now > deadline:
                    raise ChildFailed(usage.OUT_OF_TIME)
                if ready:
                    return child.receive(deadline)
                if complaint := usage.overfull(str(trial.folder), trial.sandbox.memory_mb):
                    raise ChildFailed(complaint)
        except ChildFailed as failure:
            child.close()
            raise trial.fail(failure) from None

    def _queued(self, child: Child) -> float:
        return usage.queued(child.pid) + usage.queued("thread-self")

    def _account(self, child: Child, before: float) -> None:
        if not child.closed:
            self._trial.cpu_seconds += max(0.0, usage.cpu_seconds(child.pid) - before)
            self._trial.memory_mb = max(self._trial.memory_mb, usage.peak_mb(child.pid))

    def _remote(self, description: list[Any]) -> Remote:
        number, name, is_callable, is_iterator = description
        plain, function = (_Instance, _CallableInstance) if name in self._classes else (Remote, _Function)
        kind = _Iterator if is_iterator else function if is_callable else plain
        return kind(_Handle(self, int(number), self._trial.tidy(name[:80])))


@cache
def _raised(name: str) -> type[Invalid]:
    """The class for an exception of the program's. An exit or a lack of memory cannot be caught."""
    kind = getattr(builtins, name)
    if not issubclass(kind, Exception) or kind is MemoryError:
        return Invalid
    odd = kind is Exception or issubclass(kind, UnicodeError | ExceptionGroup)  # their constructors take other things
    return type(name, (Raised, ValueError if issubclass(kind, UnicodeError) else Exception if odd else kind), {})
