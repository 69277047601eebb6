"""PACE's library of primitives, and what each has been worth."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from coevo.records import Row
from coevo.variation.primitives import Primitive

_FAIR_TRIAL = 4  # uses before a primitive can lose its place


class Library:
    def __init__(self, limit: int) -> None:
        self.known: dict[str, Primitive] = {}  # also those that have lost their place, which programs may still hold
        self.members: list[Primitive] = []
        self._limit, self._origins = limit, dict[str, str]()
        self._counts: dict[str, list[int]] = defaultdict(lambda: [0, 0])  # wins and losses, of operators too

    @property
    def has_room(self) -> bool:
        return len(self.members) < self._limit or bool(self._tried())

    def add(self, primitive: Primitive, origin: str) -> None:
        if len(self.members) >= self._limit and (tried := self._tried()):
            self.members.remove(min(tried, key=lambda p: (self._counts[p.id][0] + 0.5) / sum(self._counts[p.id])))
        self.members.append(primitive)
        self.known[primitive.id], self._origins[primitive.id] = primitive, origin

    def draw(self, names: Sequence[str], rng: Generator) -> str:
        """Thompson sampling, from a Beta(1, 1) prior."""
        wins, losses = np.array([self._counts[name] for name in names]).T
        return names[int(np.argmax(rng.beta(1 + wins, 1 + losses)))]

    def pick(self, primitives: Sequence[Primitive], rng: Generator) -> Primitive:
        return self.known[self.draw([primitive.id for primitive in primitives], rng)]

    def credit(self, name: str, won: bool) -> None:
        self._counts[name][not won] += 1

    def record(self, name: str) -> Row:
        return dict(zip(("wins", "losses"), self._counts[name], strict=True))

    def rows(self) -> list[Row]:
        return [
            {"id": p.id, "origin": self._origins[p.id], **self.record(p.id), "source": p.whole} for p in self.members
        ]

    def _tried(self) -> list[Primitive]:
        return [primitive for primitive in self.members if sum(self._counts[primitive.id]) >= _FAIR_TRIAL]
