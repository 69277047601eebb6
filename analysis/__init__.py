"""Figures, the report, sweeps and statistics. They use runs through the public API only."""

from ._compare import compare
from ._figures import (
    arms,
    curriculum,
    fitness,
    forgetting,
    front,
    game_value,
    held_out,
    hypervolume,
    learning_curves,
    lineage,
    parallel_coordinates,
    payoff,
    scatter_matrix,
    seeds,
)
from ._plot import plot
from ._report import report
from ._sweep import sweep
from ._tables import tabulate

__all__ = [
    "arms",
    "compare",
    "curriculum",
    "fitness",
    "forgetting",
    "front",
    "game_value",
    "held_out",
    "hypervolume",
    "learning_curves",
    "lineage",
    "parallel_coordinates",
    "payoff",
    "plot",
    "report",
    "scatter_matrix",
    "seeds",
    "sweep",
    "tabulate",
]
