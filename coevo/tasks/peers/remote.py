"""The evaluator's proxies for the candidate's objects, functions and exceptions."""

import builtins
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, NoReturn, Protocol

from coevo.tasks.peers.messages import Reference


class Owner(Protocol):
    """The connection to the candidate's process, in which a proxy's object lives."""

    def request(self, label: str, operation: str, /, *arguments: Any, **keywords: Any) -> Any: ...


class Locator:
    """Where something of the candidate's is. It is not a tuple, which would be pickled as data.

    Args:
        owner: The connection that it came over.
        reference: How the candidate's process finds it.
        label: The name by which the evaluator came to it.
        pid: The process that it lives in, or None if any import of the program finds it by its name.
    """

    def __init__(self, owner: Owner, reference: Reference, label: str = "", pid: int | None = None) -> None:
        self.owner = owner
        self.reference = reference
        self.label = label
        self.pid = pid


class Outline(NamedTuple):
    """What an evaluator may inspect of a function."""

    name: str
    doc: str | None
    first_line: int
    parameters: Any  # for each its name, its kind, and whether it has a default; None if they are unknown


class Remote:
    """An object that stays in the candidate's process."""

    _locator: Locator

    def __init__(self, locator: Locator) -> None:
        vars(self)["_locator"] = locator

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # numpy and others probe for protocols
            raise AttributeError(name)
        return self._locator.owner.request(f".{name}", "getattr", self, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._locator.owner.request(f".{name}", "setattr", self, name, value)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an object of the program's cannot leave its process")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """It lets `inspect.isclass` recognise the proxy for a class."""
        return type if "_is_class" in vars(self) else type(self)


class Opaque(Remote):
    """An object that came where only plain data is taken. Nothing can be done with it."""

    def __getattr__(self, name: str) -> NoReturn:
        label = self._locator.label
        raise AttributeError(f"`{label}` must give plain data, as the seed does, and no object of its own")


@cache
def remote_class(name: str, special_methods: tuple[str, ...]) -> type:
    """A subclass of Remote that forwards these special methods. Python looks them up on the class alone."""

    def forwarded(operation: str) -> Callable[..., Any]:
        def method(self: Remote, /, *arguments: Any, **keywords: Any) -> Any:
            return self._locator.owner.request(self._locator.label, operation, self, *arguments, **keywords)

        return method

    return type(name, (Remote,), {operation: forwarded(operation) for operation in special_methods})


def remote_function(locator: Locator, outline: Outline, module: str, file: str) -> Callable[..., Any]:
    """A proxy that seems to be defined in `module` and `file`. It is a real function, which evaluators may pickle."""

    def function(*arguments: Any, **keywords: Any) -> Any:
        return locator.owner.request(locator.label, "__call__", locator, *arguments, **keywords)

    function.__name__ = outline.name
    function.__qualname__ = outline.name
    function.__module__ = module
    function.__doc__ = outline.doc
    function.__code__ = function.__code__.replace(co_filename=file, co_firstlineno=outline.first_line)
    vars(function).update(_locator=locator, _outline=outline)
    if outline.parameters is not None:
        parameters = [
            inspect.Parameter(name, kind, default=... if has_default else inspect.Parameter.empty)
            for name, kind, has_default in outline.parameters
        ]
        vars(function)["__signature__"] = inspect.Signature(parameters)
    return function


def locator_of(value: object) -> Locator | None:
    """Where the thing is that `value` stands for, if it is a proxy or a Locator itself."""
    if inspect.isfunction(value) or isinstance(value, Remote):
        value = vars(value).get("_locator")
    return value if isinstance(value, Locator) else None


@cache
def exception_class(built_in: str, name: str) -> type[Exception]:
    """A class that is called `name`, shows its message as it is, and is caught as the class `built_in`."""
    base: type[Exception] = getattr(builtins, built_in)
    if issubclass(base, UnicodeError | ExceptionGroup):  # their constructors take more than a message
        base = ValueError
    if name == base.__name__ and base is not KeyError:  # a KeyError would quote the message again
        return base
    return type(name, (base,), {"__str__": lambda self: str(self.args[0]), "__module__": "builtins"})
