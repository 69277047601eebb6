"""The class of what `as_bot` gives. Importing it needs OpenSpiel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyspiel

from ._answers import drawn
from ._base import Member, SpielGame


class MixtureBot(pyspiel.Bot):  # type: ignore[misc]
    """It draws a member when it is first asked to move in a match."""

    def __init__(
        self, domain: SpielGame, sources: Sequence[str], weights: Sequence[float], seat: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._member: Member | None = None
        self._domain = domain
        self._sources = sources
        self._weights = weights
        self._seat = seat
        self._rng = rng

    def player_id(self) -> int:
        return self._seat

    def restart(self) -> None:
        self.close()

    def restart_at(self, state: Any) -> None:
        self.close()

    def provides_policy(self) -> bool:
        return True

    def get_policy(self, state: Any) -> list[tuple[int, float]]:
        """That of this match's member."""
        if self._member is None:
            source = self._sources[self._rng.choice(len(self._sources), p=self._weights)]
            self._member = self._domain.member(source, self._seat, int(self._rng.integers(2**32)))
        return list(self._member.probabilities(state).items())

    def step_with_policy(self, state: Any) -> tuple[list[tuple[int, float]], int]:
        policy = self.get_policy(state)
        return policy, drawn(dict(policy), self._rng.random())

    def step(self, state: Any) -> int:
        return self.step_with_policy(state)[1]

    def close(self) -> None:
        """End the match, and its member's process."""
        member, self._member = self._member, None
        if member:
            member.close()
