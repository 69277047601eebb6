"""Stand-ins for the objects that stay in a candidate's child because they are not plain data."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from coevo.sandbox import guest


class Requests(Protocol):
    """What a stand-in needs of the connection to its child."""

    def look_up(self, owner: "Remote", number: int, name: str) -> Any:
        """Get an attribute of the object with this handle number."""

    def request(self, operation: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> Any:
        """Carry out one of `guest`'s operations."""


class Handle(NamedTuple):
    connection: Requests
    number: int  # under which the child keeps the object
    type_name: str


class Remote:
    """An object that stays in the child. It has attributes, but no comparisons and no arithmetic, which could lie."""

    _handle: Handle

    def __init__(self, handle: Handle) -> None:
        vars(self)["_handle"] = handle  # an assignment would go to the child

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # numpy and others probe for protocols
            raise AttributeError(name)
        return self._handle.connection.look_up(self, self._handle.number, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._ask("setattr", name, value)

    def __bool__(self) -> bool:
        return bool(self._ask("bool"))

    def __reduce__(self) -> tuple[Any, ...]:
        return guest.kept_object, (self._handle.number,)

    def __repr__(self) -> str:
        return f"<{self._handle.type_name} in the sandbox>"

    def _ask(self, operation: str, /, *arguments: object, **keywords: object) -> Any:
        return self._handle.connection.request(operation, (self, *arguments), keywords)


class _Function(Remote):
    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return self._ask("call", *arguments, **keywords)


class _Iterator(Remote):
    """It can be gone through only once, so it cannot show a check one thing and a score another."""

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
    """An instance of a class that the seed program defines, which may be a container.

    No other object may: it could pose as a list, and change between two reads.
    """

    __len__ = _forwarded("len")
    __contains__ = _forwarded("contains")
    __getitem__ = _forwarded("getitem")
    __setitem__ = _forwarded("setitem")
    __delitem__ = _forwarded("delitem")

    def __iter__(self) -> Any:
        return iter(self._ask("iter"))


class _CallableInstance(_Instance, _Function):
    pass


def stand_in(handle: Handle, is_callable: bool, is_iterator: bool, of_seed_class: bool) -> Remote:
    """The stand-in that allows what such an object may be used for, and no more."""
    if is_iterator:
        return _Iterator(handle)
    if of_seed_class:
        return _CallableInstance(handle) if is_callable else _Instance(handle)
    return _Function(handle) if is_callable else Remote(handle)
