"""What an evaluator holds in place of a Python candidate. Each use is a request to a confined child (`guest`)."""

import builtins
import time
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from coevo.errors import Cause, Invalid
from coevo.records import CRASHED
from coevo.sandbox import guest, usage, values
from coevo.sandbox.client import GARBLED, STARTUP_SECONDS, Child, ChildFailed
from coevo.sandbox.remote import Handle, Remote, stand_in
from coevo.sandbox.trial import Trial

_PLAIN = (int, float, str, np.ndarray, np.generic, list, tuple)  # attributes that travel with a callback
_MOST_SEARCHED = 100  # items of a list, tuple or dict in which callbacks are looked for
_CHECK_SECONDS = 0.1  # between checks of a busy child's time and files
_WORTH_CACHING = 0.001  # seconds; below it, a first call's cost is mostly that of being first
_MAX_REASON = 500  # characters
_MAX_TYPE_NAME = 80  # characters


class Raised(Invalid):
    """The program raised an exception. This is also an instance of its built-in class, so an evaluator can catch it."""


class Candidate:
    """A program as its evaluator sees it.

    It has the program's `source`, and for a folder its `files`. Any other attribute is a global name of a Python
    program, which starts to run when the first is used.

    Args:
        trial: The evaluation that it belongs to.
        classes: The names of the classes that the seed program defines. Only their instances can act as containers.
    """

    # Every other name is the program's, so the private ones here are mangled.
    source: str
    __connection: "_Connection | None"

    def __init__(self, trial: Trial, classes: Collection[str]) -> None:
        attributes = vars(self)  # an assignment would go to the program
        attributes["source"] = trial.source
        attributes["_Candidate__connection"] = _Connection(trial, classes) if trial.file.endswith(".py") else None
        if trial.texts is not None:
            attributes["files"] = dict(trial.texts)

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


class _Callback(NamedTuple):
    """Travels to the child in place of one of the evaluator's functions."""

    number: int
    attributes: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return guest.callback, tuple(self)


class _Connection:
    """Sends requests to a candidate's child, and charges the trial for the time that they take."""

    def __init__(self, trial: Trial, classes: Collection[str]) -> None:
        self._trial = trial
        self._classes = classes
        self._child: Child | None = None
        self._globals: Any = None
        self._callbacks: list[Callable[..., object]] = []
        self._functions: dict[tuple[int, str], Remote] = {}  # looked up since the program last rebound one
        self._queued_refunded = 0.0  # the seconds of waiting for a core that have been accounted for
        self._last_answer = b""
        self._call_costs: dict[int, float] = {}  # CPU seconds, by the hash of a request and its answer

    def program(self) -> Any:
        """The stand-in for the program's globals. The first use starts the child."""
        if self._child is None:
            self._start()
        if self._trial.failure:
            raise self._trial.failure
        return self._globals

    def look_up(self, owner: Remote, number: int, name: str) -> Any:
        functions = self._functions  # if the answer says to forget these, what it brings is forgotten with them
        if (number, name) in functions:
            return functions[number, name]
        found = self.request("getattr", (owner, name), {})
        if isinstance(found, Remote) and callable(found):
            functions[number, name] = found
        return found

    def request(self, operation: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> Any:
        trial = self._trial
        sent_arguments = tuple(map(self._with_callbacks, arguments))
        sent_keywords = {name: self._with_callbacks(value) for name, value in keywords.items()}
        message = cloudpickle.dumps((operation, sent_arguments, sent_keywords))
        try:
            answer = self._timed_exchange(message) if trial.timed and operation == "call" else self._exchange(message)
        except Raised as error:
            trial.raised = error
            if isinstance(error, StopIteration) and operation != "next":  # it would end the evaluator's loop early
                trial.raised = Raised(error.reason, CRASHED, error.cause)
            raise trial.raised from None
        if trial.listener:
            trial.listener(operation, arguments, keywords, answer)
        return answer

    def _start(self) -> None:
        trial = self._trial
        child = trial.sandbox.start(guest.serve_program, trial.code, str(trial.path), trial.seed, grant=trial.grant)
        self._child = child
        trial.cleanup.enter_context(child)
        child.receive(time.monotonic() + STARTUP_SECONDS)
        self._queued_refunded = _seconds_queued(child)
        trial.cleanup.callback(self._charge_usage, child, usage.cpu_seconds(child.pid))
        try:
            self._globals = self._exchange(b"")
        except Raised as error:  # at the top level, which the evaluator cannot excuse by catching it
            raise trial.fail(Invalid(error.reason, CRASHED, error.cause)) from None

    def _with_callbacks(self, value: Any) -> object:
        """The value with each of the evaluator's functions in it replaced by a `_Callback`."""
        if type(value) in (list, tuple) and any(map(callable, value[:_MOST_SEARCHED])):
            return type(value)(map(self._with_callbacks, value))
        if type(value) is dict and len(value) < _MOST_SEARCHED:
            return {key: self._with_callbacks(item) for key, item in value.items()}
        if not callable(value) or isinstance(value, type | Remote):
            return value
        self._callbacks.append(value)
        attributes = {**vars(type(value)), **getattr(value, "__dict__", {})}
        public = {name: item for name, item in attributes.items() if name[0] != "_" and isinstance(item, _PLAIN)}
        return _Callback(len(self._callbacks) - 1, public)

    def _timed_exchange(self, message: bytes) -> Any:
        """A call that repeats an earlier one, answer and all, costs at least what that did: a cache gains nothing."""
        pid = self._child.pid if self._child else 0
        before = usage.cpu_seconds(pid)
        answer = self._exchange(message)
        cost = usage.cpu_seconds(pid) - before
        call = hash((message, self._last_answer))
        if call in self._call_costs:
            self._trial.cpu_seconds += max(0.0, self._call_costs[call] - cost)
        elif cost > _WORTH_CACHING and answer is not None:
            self._call_costs[call] = cost
        return answer

    def _exchange(self, message: bytes) -> Any:
        """Send a request, run the callbacks that the program makes meanwhile, and return or raise its answer."""
        while True:
            kind, content = self._decode(self._send_and_wait(message))
            if kind == guest.VALUE:
                return content
            if kind == guest.RAISED:
                raise content if isinstance(content, Raised) else self._trial.fail(content)
            message = self._run_callback(content)

    def _decode(self, message: bytes) -> tuple[object, Any]:
        """The kind of an answer, and its content: a value, an exception, or a call of one of the callbacks."""
        trial = self._trial
        printed, _, answer = message.partition(b"\0")
        trial.answers.update(answer)
        self._last_answer = answer
        try:
            kind, content, rebound = values.loads(answer, self._stand_in)
            if rebound:
                self._functions = {}
            trial.note(printed.decode(errors="replace"))
            if kind == guest.VALUE:
                return guest.VALUE, content
            if kind == guest.RAISED:
                class_name, reason = content
                return guest.RAISED, _exception_class(class_name)(trial.tidy(reason[:_MAX_REASON]), CRASHED)
            number, arguments, keywords = content
            return guest.CALLBACK, partial(self._callbacks[number], *arguments, **dict(keywords))
        except Exception:  # noqa: BLE001 (a forged message can go wrong in any way)
            raise trial.fail(ChildFailed(GARBLED)) from None

    def _run_callback(self, call: Callable[[], object]) -> bytes:
        """The message with the call's result. The program decides how often it calls, so it pays for the time."""
        seconds_left = self._trial.seconds
        start = time.monotonic()
        result = call()
        self._trial.seconds = seconds_left - (time.monotonic() - start)
        pickled: bytes = cloudpickle.dumps(self._with_callbacks(result))
        return guest.CALLBACK_RESULT + pickled

    def _send_and_wait(self, message: bytes) -> bytes:
        """The child's answer. Only the time that it takes to give it is charged, without any wait for a core."""
        trial = self._trial
        child = self._child
        if trial.failure:
            raise trial.failure
        if child is None or child.closed:
            raise RuntimeError("this candidate's evaluation is over")
        charged_until = time.monotonic()
        deadline = charged_until + usage.wall_limit(max(0, trial.seconds))
        try:
            child.send(message, deadline)
            while True:
                ready = child.ready(min(_CHECK_SECONDS, trial.seconds + 0.001))  # wakes just after the time is up
                now = time.monotonic()
                trial.seconds -= now - charged_until
                charged_until = now
                if trial.seconds < 0:
                    self._refund_queued_time(child)
                if trial.seconds < 0 or now > deadline:
                    raise ChildFailed(usage.OUT_OF_TIME, Cause.TIMEOUT)
                if ready:
                    return child.receive(deadline)
                if broken_limit := usage.overfull(str(trial.folder), trial.sandbox.memory_mb):
                    raise ChildFailed(broken_limit)
        except ChildFailed as failure:
            child.close()
            raise trial.fail(failure) from None

    def _refund_queued_time(self, child: Child) -> None:
        queued = _seconds_queued(child)
        self._trial.seconds += queued - self._queued_refunded
        self._queued_refunded = queued

    def _charge_usage(self, child: Child, cpu_seconds_at_start: float) -> None:
        if not child.closed:
            self._trial.cpu_seconds += max(0.0, usage.cpu_seconds(child.pid) - cpu_seconds_at_start)
            self._trial.memory_mb = max(self._trial.memory_mb, usage.peak_mb(child.pid))

    def _stand_in(self, description: list[Any]) -> Remote:
        number, type_name, is_callable, is_iterator = description
        handle = Handle(self, int(number), self._trial.tidy(type_name[:_MAX_TYPE_NAME]))
        return stand_in(handle, is_callable, is_iterator, of_seed_class=type_name in self._classes)


def _seconds_queued(child: Child) -> float:
    """How long the child and this thread have waited for a core."""
    return usage.queued(child.pid) + usage.queued("thread-self")


@cache
def _exception_class(name: str) -> type[Invalid]:
    """The class to raise in the evaluator when the program raises the built-in exception of this name."""
    built_in = getattr(builtins, name)
    if not issubclass(built_in, Exception) or built_in is MemoryError:
        return Invalid  # an exit or a lack of memory fails the trial, even if the evaluator catches it
    # The constructors of these two take other arguments, so their base classes stand in.
    if issubclass(built_in, UnicodeError):
        built_in = ValueError
    elif issubclass(built_in, ExceptionGroup):
        built_in = Exception
    return type(name, (Raised, built_in), {})
