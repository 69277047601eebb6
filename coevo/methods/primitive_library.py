"""PACE's library of primitives, and what each has been worth."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from coevo.records import Row
from coevo.variation import Primitive

_FAIR_TRIAL = 4  # uses before a primitive can lose its place


class Library:
    """A bounded set of primitives, with wins and losses for each of them and for each operator.

    Args:
        limit: The most members.

    Attributes:
        members: Those on offer.
        known: By id, also those that have lost their place, which programs may still hold.
    """

    def __init__(self, limit: int) -> None:
        self.members: list[Primitive] = []
        self.known: dict[str, Primitive] = {}
        self._limit = limit
        self._origins: dict[str, str] = {}
        self._wins = Counter[str]()
        self._losses = Counter[str]()

    @property
    def has_room(self) -> bool:
        """Whether there is a free place, or a member that may lose its own."""
        return len(self.members) < self._limit or bool(self._tried())

    def add(self, primitive: Primitive, origin: str) -> None:
        """If the library is full, the worst of those that have had a fair trial makes room."""
        if len(self.members) >= self._limit and self._tried():
            self.members.remove(min(self._tried(), key=lambda old: (self._wins[old.id] + 0.5) / self._uses(old.id)))
        self.members.append(primitive)
        self.known[primitive.id] = primitive
        self._origins[primitive.id] = origin

    def draw(self, names: Sequence[str], rng: Generator) -> str:
        """One of these operators or primitives' ids, by Thompson sampling from a Beta(1, 1) prior."""
        samples = rng.beta([1 + self._wins[name] for name in names], [1 + self._losses[name] for name in names])
        return names[int(np.argmax(samples))]

    def pick(self, primitives: Sequence[Primitive], rng: Generator) -> Primitive:
        """One of these primitives, likewise."""
        return self.known[self.draw([primitive.id for primitive in primitives], rng)]

    def credit(self, name: str, won: bool) -> None:
        """Count one use of an operator or a primitive's id."""
        counts = self._wins if won else self._losses
        counts[name] += 1

    def record(self, name: str) -> Row:
        """An operator's or a primitive's `wins` and `losses`."""
        return {"wins": self._wins[name], "losses": self._losses[name]}

    def rows(self) -> list[Row]:
        """The members, for results."""
        return [
            {"id": member.id, "origin": self._origins[member.id], **self.record(member.id), "source": member.whole}
            for member in self.members
        ]

    def _uses(self, name: str) -> int:
        return self._wins[name] + self._losses[name]

    def _tried(self) -> list[Primitive]:
        return [member for member in self.members if self._uses(member.id) >= _FAIR_TRIAL]
