"""A game after a move, as the engine has it and as results show it.

Whatever a domain calls its sides, results call the rows policies and the columns environments.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict, cast

from coevo.records.programs import Role


class Equilibrium(TypedDict):
    """What `coevo.solve` gives."""

    value: float
    gap: float
    policy_weights: list[float]
    environment_weights: list[float]
    policies: list[str]
    environments: list[str]


class GameResult(Equilibrium):
    """A game after a move: `Run.game`, and each entry of `Run.history`."""

    round: int
    role: Role
    payoff: list[list[float]]
    same_level: list[str]
    champion: NotRequired[str]
    balanced: NotRequired[str]
    exploitability: NotRequired[dict[str, float]]  # of each policy by its name, and of this move's new rows by id


@dataclass(frozen=True)
class Solution:
    """A pair of mixtures for a zero-sum game.

    Attributes:
        value: The rows' expected payoff.
        gap: max(Mq) - min(pM), which is 0 at an equilibrium.
        row_weights: p, which adds up to 1.
        column_weights: q, likewise.
    """

    value: float
    gap: float
    row_weights: list[float]
    column_weights: list[float]

    def as_result(self, rows: Sequence[str], columns: Sequence[str]) -> Equilibrium:
        """As results show it, with these labels."""
        return {
            "value": self.value,
            "gap": self.gap,
            "policy_weights": self.row_weights,
            "environment_weights": self.column_weights,
            "policies": list(rows),
            "environments": list(columns),
        }


@dataclass(frozen=True)
class Position:
    """A game after a move.

    Attributes:
        round: That of the move. The seeds make round 0.
        side: The side that has moved.
        rows: The ids in the rows' archive, oldest first.
        columns: The ids in the columns' archive, which in a symmetric game is the same.
        payoff: The rows' mean payoffs.
        solution: What the solver has made of them.
        constant: The archived generators that build the same instance for every seed.
        champion: The best single row. Runs with `game.scoring = 1` have none.
        balanced: The row with the best mean plus worst payoff, if the game has that policy.
        exploitability: If the domain can work it out: each policy's by its name, and each new row's by its id.
    """

    round: int
    side: Role
    rows: Sequence[str]
    columns: Sequence[str]
    payoff: list[list[float]]
    solution: Solution
    constant: Sequence[str] = ()
    champion: str | None = None
    balanced: str | None = None
    exploitability: Mapping[str, float] = field(default_factory=dict)

    def as_result(self) -> GameResult:
        """As it is stored and shown."""
        move = {"round": self.round, "role": self.side, "payoff": self.payoff, "same_level": list(self.constant)}
        result = cast(GameResult, move | self.solution.as_result(self.rows, self.columns))
        if self.champion:
            result["champion"] = self.champion
        if self.balanced:
            result["balanced"] = self.balanced
        if self.exploitability:
            result["exploitability"] = dict(self.exploitability)
        return result

    @classmethod
    def of(cls, game: GameResult) -> "Position":
        """The position that a result shows."""
        solution = Solution(game["value"], game["gap"], game["policy_weights"], game["environment_weights"])
        return cls(
            round=game["round"],
            side=game["role"],
            rows=game["policies"],
            columns=game["environments"],
            payoff=game["payoff"],
            solution=solution,
            constant=game["same_level"],
            champion=game.get("champion"),
            balanced=game.get("balanced"),
            exploitability=game.get("exploitability", {}),
        )
