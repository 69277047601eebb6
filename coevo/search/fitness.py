"""Objectives and a rating as one weighted number."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from coevo.config.files import suggestion
from coevo.config.settings import Elitist
from coevo.errors import BadInput
from coevo.records import Directions

FEEDBACK = "feedback"


def weights_of(settings: Elitist, objectives: Directions, timings: Collection[str]) -> dict[str, float]:
    """By objective, and for feedback. Unless an objective has their name, `accuracy` is the first and `speed` a time.

    The default weights do without a time if there is none.
    """
    meant = dict(
        zip(("accuracy", "speed"), [next(iter(objectives)), *(n for n in objectives if n in timings)], strict=False)
    )
    meant |= {name: name for name in (FEEDBACK, *objectives)}
    weights: dict[str, float] = {}
    for name, weight in settings.weights.items():
        if weight and name in meant:
            weights[meant[name]] = weights.get(meant[name], 0) + weight
        elif weight and settings.weights != Elitist().weights:
            hint = "; add cpu_seconds to them" if name == "speed" else suggestion(name, meant)
            raise BadInput(f"search.elitist.weights: {name!r} is not one of the objectives{hint}")
    if not weights.keys() & objectives.keys():
        raise BadInput("search.elitist.weights must give some weight to an objective")
    return weights


@dataclass(frozen=True)
class Fitness:
    """A maximised objective counts as it is. A cost counts from 0 to 1, and is 0.5 for the `baseline`."""

    weights: Mapping[str, float]
    objectives: Directions
    baseline: Mapping[str, float]

    def __call__(self, scores: Mapping[str, float], rating: float | None = None) -> float:
        """Without a rating, the other weights are rescaled."""
        terms = {FEEDBACK: rating} if rating is not None else {}
        for name, way in self.objectives.items():
            saved = (base := self.baseline.get(name, 0)) - scores[name]
            terms[name] = scores[name] if way == "max" else 0.5 + 0.5 * saved / ((abs(base) or 1) + abs(saved))
        used = {name: weight for name, weight in self.weights.items() if name in terms}
        return sum(weight / sum(used.values()) * terms[name] for name, weight in used.items())
