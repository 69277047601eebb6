"""What all of OpenSpiel's games share as domains."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from coevo.config import suggestion
from coevo.errors import BadInput
from coevo.game import DomainSpec, Match
from coevo.records import Brief, Outcome, Role

POLICY = "policy"
RANDOM = "random"
_AT_RANDOM = "def act(obs):\n    return dict.fromkeys(obs['legal_actions'], 1)\n"
_CONFINED_MODULES = ("_answers", "_asking", "_any_helpers", "_poker_helpers", "_throw_helpers", "_throw_wire")


@dataclass(frozen=True)
class Dialect:
    """How a game is put to programs.

    Attributes:
        rules: The game and its observations, for prompts.
        seed: The program to start from. It uses no helper.
        helpers: With the annotations by which offline search writes their calls.
        returns: The annotation of those that give an answer.
        names: Gives a program's globals, with the helpers or without. It is called in the child.
    """

    rules: str
    seed: str
    helpers: Sequence[Callable[..., Any]]
    returns: Any
    names: Callable[[bool], Mapping[str, object]]


class Member(Protocol):
    """A confined program in one episode that someone else steps."""

    def probabilities(self, state: Any) -> Mapping[int, float]:
        """By action, where it is to move. Raises Invalid if it fails."""

    def close(self) -> None:
        """End its process."""


class SpielGame(ABC):
    """A symmetric `Domain` with `Batches` and `HasSuite`: one program plays both seats.

    Attributes:
        game: The `pyspiel.Game`.
    """

    sides = (POLICY,)
    held_out: Sequence[str] = (RANDOM,)

    def __init__(self, spec: DomainSpec, game: Any, dialect: Dialect) -> None:
        self.game = game
        even_share = (game.utility_sum() or 0.0) / 2
        most = max(game.max_utility() - even_share, even_share - game.min_utility())
        self.payoff_range = (-most, most)
        self.sandbox = spec.sandboxes([f"{__package__}.{module}" for module in _CONFINED_MODULES])[POLICY]
        self._names = partial(dialect.names, spec.helpers)
        rules = f"{spec.options.get('description', '')}\n\n{dialect.rules}".strip()
        helpers = dialect.helpers if spec.helpers else ()
        self.briefs = {POLICY: Brief(rules, dialect.seed, "act", dialect.returns, helpers)}

    @abstractmethod
    def prepare(self, side: Role, source: str, seeds: Sequence[int]) -> Any:
        """As `Domain.prepare`."""

    @abstractmethod
    def play_all(self, row: Any, matches: Sequence[Match], strict: bool) -> list[list[Outcome]]:
        """As `Batches.play_all`."""

    @abstractmethod
    def member(self, source: str, seat: int, seed: int) -> Member:
        """A program, ready for an episode in that seat."""

    def play(self, row: Any, column: Any, seeds: Sequence[int]) -> list[Outcome]:
        return self.play_all(row, [Match(column, seeds)], strict=False)[0]

    def outside(self, name: str, seeds: Sequence[int], source: str | None) -> Any:
        if source is None and name != RANDOM:
            hint = suggestion(name, self.held_out)
            raise BadInput(f"{name} is not a file, a program of the run, or an opponent of this game{hint}")
        return self.prepare(POLICY, _AT_RANDOM if source is None else source, seeds)
