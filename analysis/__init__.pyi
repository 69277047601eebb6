from .figures.functions import (
    arms,
    curriculum,
    exploitability,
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
    support,
    trade_off,
)
from .figures.plotting import plot
from .report import report
from .statistics.tables import tabulate
from .sweeps import compare, sweep

__all__ = [
    "arms",
    "compare",
    "curriculum",
    "exploitability",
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
    "support",
    "sweep",
    "tabulate",
    "trade_off",
]
