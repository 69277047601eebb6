"""Objectives and a rating as one weighted number."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from coevo.config import ElitistTable, suggestion
from coevo.errors import BadInput
from coevo.records import Directions

FEEDBACK = "feedback"  # the weight of the user's rating


def weights_of(settings: ElitistTable, objectives: Directions, timings: Collection[str]) -> dict[str, float]:
    """The weights by objective, and for feedback.

    Unless an objective has their name, `accuracy` stands for the first objective and `speed` for the first time. The
    default weights do without a time if there is none.
    """
    meant = {"accuracy": next(iter(objectives))}
    if times := [name for name in objectives if name in timings]:
        meant["speed"] = times[0]
    meant |= {name: name for name in (FEEDBACK, *objectives)}
    weights: dict[str, float] = {}
    for name, weight in settings.weights.items():
        if weight and name in meant:
            weights[meant[name]] = weights.get(meant[name], 0) + weight
        elif weight and settings.weights != ElitistTable().weights:
            hint = "; add cpu_seconds to them" if name == "speed" else suggestion(name, meant)
            raise BadInput(f"search.elitist.weights: {name!r} is not one of the objectives{hint}")
    if weights.keys().isdisjoint(objectives):
        raise BadInput("search.elitist.weights must give some weight to an objective")
    return weights


@dataclass(frozen=True)
class Fitness:
    """A weighted mean, in which a maximised objective counts as it is, and a cost from 0 to 1.

    Attributes:
        weights: By objective, and for feedback.
        objectives: Their directions by name.
        baseline: The costs that count as 0.5.
    """

    weights: Mapping[str, float]
    objectives: Directions
    baseline: Mapping[str, float]

    def __call__(self, scores: Mapping[str, float], rating: float | None = None) -> float:
        """The fitness of these objectives. Without a rating, the other weights are rescaled."""
        terms = {name: self._term(name, scores[name]) for name in self.objectives}
        if rating is not None:
            terms.setdefault(FEEDBACK, rating)
        used = {name: weight for name, weight in self.weights.items() if name in terms}
        total = sum(used.values())
        return sum(weight / total * terms[name] for name, weight in used.items())

    def _term(self, name: str, value: float) -> float:
        if self.objectives[name] == "max":
            return value
        base = self.baseline.get(name, 0)
        saved = base - value
        return 0.5 + 0.5 * saved / ((abs(base) or 1) + abs(saved))
