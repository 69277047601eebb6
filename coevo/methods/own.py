"""A method of the user's own."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.random import Generator

from coevo.config.plugins import blame, label, require
from coevo.config.settings import Search, Settings
from coevo.errors import BadInput
from coevo.records import Role, stream
from coevo.search.method import Method, Order, Result


class Own(Method):
    def __init__(self, name: str, kind: Callable[[], Any], settings: Settings, search: Search, role: Role) -> None:
        super().__init__(settings, search, role)
        self.name, self._file, self._seed = label(name), name, settings.seed
        with blame(name):
            self._own = kind()
        require(self._own, ("advise", "learn"), "search.methods", name)

    def plan(self, orders: list[Order], rng: Generator) -> list[Order]:
        """Its draws have a stream of their own, so that they do not shift those of selection."""
        with blame(self._file):
            texts = [self._own.advise(list(o.parents), stream(self._seed, o.slot.id, self.name)) or "" for o in orders]
        if not all(isinstance(text, str) for text in texts):
            raise BadInput(f"search.methods: `advise` of {self.name} must return text or None")
        return [order.advised(text) for order, text in zip(orders, texts, strict=True)]

    def learn(self, results: Sequence[Result]) -> None:
        with blame(self._file):
            for result in results:
                self._own.learn(result.child, result.parent, result.gain)
