"""A small game, whose payoffs are expectations and not samples."""

import pickle
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game import DomainSpec, Match
from coevo.records import CRASHED, Outcome, Role
from coevo.sandbox import GARBLED, is_watching

from ._asking import Question, Questionnaire, ask
from ._base import Dialect, SpielGame
from ._observing import Observe
from ._tree import Array, Tree

_DECIMALS = 12  # of a payoff, so that equal ones stay equal whatever order their terms were added in


class ExactGame(SpielGame):
    """A player is a program's plan, compressed. Programs that play alike wherever they can get to have the same one.

    It is also `Exploitable`.

    Attributes:
        tree: The game's.
    """

    def __init__(self, spec: DomainSpec, game: Any, dialect: Dialect, observe: Observe, tree: Tree) -> None:
        super().__init__(spec, game, dialect)
        self.tree = tree
        questions = [
            tuple(Question(pickle.dumps(observe(state, seat)), legal, parent, first))
            for seat, state, legal, parent, first in tree.decisions.values()
        ]
        self._questionnaire = Questionnaire(
            pickle.dumps(questions), len(questions), tree.size, game.num_distinct_actions(), self._names
        )
        self._ask_once = lru_cache(maxsize=1024)(self._ask)

    def prepare(self, side: Role, source: str, seeds: Sequence[int]) -> bytes:
        """Each round measures its first parents again, and they need not be asked again unless they are timed."""
        return self._ask(source) if is_watching() else self._ask_once(source)

    def play_all(self, row: bytes, matches: Sequence[Match], strict: bool) -> list[list[Outcome]]:
        against_the_row = self.tree.gains(_plan_of(row))
        payoffs = [round(-float(_plan_of(column) @ against_the_row), _DECIMALS) + 0.0 for column, _ in matches]
        return [[Outcome(payoff)] * len(seeds) for payoff, (_, seeds) in zip(payoffs, matches, strict=True)]

    def exploitability(self, players: Sequence[bytes], weights: Array) -> list[float]:
        figures: list[float] = self.tree.exploitability(self.mixed(players, weights)).round(_DECIMALS).tolist()
        return figures

    def mixed(self, players: Sequence[bytes], weights: Array) -> Array:
        """The plan of a mixture of players, or a column for each row of weights."""
        return np.column_stack([_plan_of(player) for player in players]) @ weights.T

    def member(self, source: str, seat: int, seed: int) -> "_Planned":
        return _Planned(self.tree, _plan_of(self._ask_once(source)), seat)

    def _ask(self, source: str) -> bytes:
        numbers = ask(self.sandbox, source, self._questionnaire)
        if len(numbers) % 8 or not self.tree.is_plan(np.frombuffer(numbers)):
            raise Invalid(GARBLED, CRASHED)
        return zlib.compress(numbers, 1)


@dataclass(frozen=True)
class _Planned:
    """A `Member` whose program has given all its answers already."""

    tree: Tree
    plan: Array
    seat: int

    def probabilities(self, state: Any) -> Mapping[int, float]:
        return self.tree.probabilities(self.plan, self.seat, state.information_state_string(self.seat))

    def close(self) -> None:
        pass


@lru_cache(maxsize=512)
def _plan_of(player: bytes) -> Array:
    return np.frombuffer(zlib.decompress(player))
