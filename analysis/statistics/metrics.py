"""What a comparison measures: one number for each run and metric."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from coevo.records import Row


@dataclass
class Metrics:
    """The runs' metrics, as they stood at a common spend.

    Attributes:
        values: By metric, in the runs' order.
        descriptions: Each metric's `meaning` and `direction`.
        notes: What the reader should know about them.
        reference: The hypervolumes' reference point, for tasks with several objectives.
        cross_play: For games, each run's meta-policy (row) on each run's environments (column).
    """

    values: dict[str, list[float]] = field(default_factory=dict)
    descriptions: dict[str, Row] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reference: dict[str, float] | None = None
    cross_play: list[list[float | None]] | None = None

    def add(self, name: str, meaning: str, values: Iterable[float], direction: str = "max") -> None:
        """Add a metric, with a value for each run."""
        # Equal fronts that were found in another order must tie, whatever rounding made of their sums.
        self.values[name] = [float(f"{value:.12g}") for value in values]
        self.descriptions[name] = {"meaning": meaning, "direction": direction}
