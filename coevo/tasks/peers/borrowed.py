"""The candidate's proxies for what the evaluator has lent it (see `loans`)."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any


class Borrowed:
    """A function or an object that stays in the evaluator's process.

    Args:
        ask: Sends the evaluator a question. It takes the loan's number, an operation, and that operation's arguments.
        number: The loan's number.
    """

    def __init__(self, ask: Callable[..., Any], number: int) -> None:
        vars(self).update(_ask=ask, _number=number)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"`{name}` is private to the evaluator")
        return self._ask(self._number, "getattr", name)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"`{name}` belongs to the evaluator, and a program cannot set it")

    def __iter__(self) -> Iterator[Any]:
        items: Iterable[Any] = self._ask(self._number, "__iter__")
        return iter(items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Borrowed) and other._number == self._number

    def __hash__(self) -> int:
        return int(self._number)


@cache
def borrowed_class(special_methods: tuple[str, ...]) -> type:
    """A subclass of Borrowed that forwards these special methods. Python looks them up on the class alone."""

    def forwarded(name: str) -> Callable[..., Any]:
        def method(self: Borrowed, /, *arguments: Any, **keywords: Any) -> Any:
            return self._ask(self._number, name, *arguments, **keywords)

        return method

    return type("Borrowed", (Borrowed,), {name: forwarded(name) for name in special_methods})
