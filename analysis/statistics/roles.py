"""A run's roles, and the words and numbers in which its game is described. No other module spells them out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from coevo import Run
from coevo.records import SUCCESS_RANGE, TASK_ROLE

from .text import plural

TASK_SEED = f"{TASK_ROLE}-seed"  # the id of its seed program
_FAR_OUT = 3  # interquartile ranges beyond a quartile, as in Tukey's box plot
_FEWEST_FOR_QUARTILES = 100  # cells
_MORE_DECIMALS = 2  # than the range of one episode calls for


class Sides(NamedTuple):
    """The roles of a game's two sides, by their place in the payoff matrix. A symmetric game's are the same."""

    rows: str
    columns: str


def sides(run: Run) -> Sides:
    """The roles of a game's programs. `run.game` has the rows under "policies" and the columns under "environments"."""
    return Sides(run.sides[0], run.sides[-1])


def is_symmetric(run: Run) -> bool:
    """Whether a game's rows and columns are one archive."""
    return len(run.sides) == 1


def archive(run: Run, role: str) -> list[str]:
    """The ids of one side's archived programs, in the order that they joined. Empty before the first move."""
    if not run.history:
        return []
    return list(run.game["policies"] if role == sides(run).rows else run.game["environments"])


def has_pictures(run: Run) -> bool:
    """Whether a game's domain has stored pictures of its archived columns, as those with levels do."""
    return any(run.pictures(id) for id in archive(run, sides(run).columns))


@dataclass(frozen=True)
class Wording:
    """What figures, tables and the report call the parts of a game.

    Attributes:
        row: One program of the rows, such as "policy".
        column: One of the columns, such as "environment". In a symmetric game it is "opponent".
        payoff: "success" if payoffs run from 0 to 1, and else "payoff". Rows of results have it under that key.
        decimals: How many show a payoff to about a hundredth of the range that most payoffs lie in.
    """

    row: str
    column: str
    payoff: str
    decimals: int

    @property
    def rows(self) -> str:
        return several(self.row)

    @property
    def columns(self) -> str:
        return several(self.column)

    @property
    def meta(self) -> str:
        """The rows' mixture."""
        return "meta-policy" if self.row == "policy" else "meta-strategy"

    @property
    def on(self) -> str:
        """What joins a row to a column: one plays on an environment, and against anything else."""
        return "on" if self.column == "environment" else "against"

    @property
    def is_success(self) -> bool:
        return self.payoff == "success"

    @property
    def scale(self) -> str:
        """The label of an axis of payoffs."""
        return "success rate" if self.is_success else f"{self.row}'s payoff"

    def number(self, payoff: float) -> str:
        return f"{payoff:z.{self.decimals}f}"


def several(role: str) -> str:
    """The programs of a role, in words. A domain's own name for a side need not be a noun."""
    return plural(role) if role in ("policy", "environment", "opponent", TASK_ROLE) else f"{role} programs"


def shown_range(run: Run, payoffs: Iterable[float]) -> tuple[float, float]:
    """The ends of an axis or a colour scale: 0 and 1 for success, and else those of the payoffs that it shows.

    Mean payoffs often fill only a sliver of the range that one episode can have.
    """
    known = [payoff for payoff in payoffs if math.isfinite(payoff)]
    if run.payoff_range == SUCCESS_RANGE or len(set(known)) < 2:
        return run.payoff_range
    return min(known), max(known)


def usual_range(run: Run) -> tuple[float, float]:
    """As `shown_range` for a game's matrix, without the payoffs that lie far out. One ruin would hide all the rest."""
    payoffs = run.payoff
    lower, upper = np.percentile(payoffs, [25, 75])
    reach = _FAR_OUT * (upper - lower)
    if reach and payoffs.size >= _FEWEST_FOR_QUARTILES:
        payoffs = payoffs[(lower - reach <= payoffs) & (payoffs <= upper + reach)]
    return shown_range(run, [float(payoffs.min()), float(payoffs.max())])


def wording(run: Run) -> Wording:
    """How a game's run is described."""
    words = wording_for(run.sides, run.payoff_range)
    if not run.history:
        return words
    return replace(words, decimals=min(_decimals(usual_range(run)), words.decimals + _MORE_DECIMALS))


def wording_for(names: Sequence[str], payoff_range: Sequence[float]) -> Wording:
    """How a game with these `sides` and that range is described."""
    lowest, highest = payoff_range
    return Wording(
        row=names[0],
        column=names[1] if len(names) > 1 else "opponent",
        payoff="success" if (lowest, highest) == SUCCESS_RANGE else "payoff",
        decimals=_decimals(payoff_range),
    )


def _decimals(ends: Sequence[float]) -> int:
    lowest, highest = ends
    return max(0, 2 - math.floor(math.log10(highest - lowest)))
