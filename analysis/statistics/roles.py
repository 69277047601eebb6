"""The names of a run's roles, and the range of a game's payoff. No other module spells them out."""

from typing import NamedTuple

from coevo import Run

TASK_ROLE = "program"  # a task has this one role
TASK_SEED = f"{TASK_ROLE}-seed"  # the id of its seed program


class Sides(NamedTuple):
    """The roles of a game's two sides, by their place in the payoff matrix."""

    rows: str
    columns: str


def sides(run: Run) -> Sides:
    """The roles of a game's programs. `run.game` has the rows under "policies" and the columns under "environments"."""
    return Sides("policy", "environment")


def payoff_range(run: Run) -> tuple[float, float]:
    """The lowest and the highest payoff that a game's rows can get."""
    return 0.0, 1.0


def archive(run: Run, role: str) -> list[str]:
    """The ids of one side's archived programs, in the order that they joined. Empty before the first move."""
    if not run.history:
        return []
    return list(run.game["policies" if role == sides(run).rows else "environments"])
