"""The built-in objective that depends on the other programs."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from coevo.records import Program

NEIGHBOURS = 3


class Diversity:
    """Scores the objective `diversity` through one search.

    Selection sees a program's distance from the current population. What is reported is its distance from one fixed
    set, the starting programs and the first generation, so that values from any two generations compare.
    """

    def __init__(self) -> None:
        self._reference: list[Program] = []

    def scored(self, programs: Sequence[Program]) -> list[Program]:
        """The programs that compete in a generation, with their diversity filled in."""
        pool = [program for program in programs if _has_features(program)]
        if len(self._reference) < 2:
            self._reference = pool
        return [self._scored(program, pool) if _has_features(program) else program for program in programs]

    def _scored(self, program: Program, pool: Sequence[Program]) -> Program:
        return program.rescored(
            objectives={**program.objectives, "diversity": isolation(program, self._reference)},
            standing={**program.score.standing, "diversity": isolation(program, pool)},
        )


def isolation(program: Program, others: Sequence[Program]) -> float:
    """The mean distance from a program's features to those of its nearest few among `others`."""
    distances = [distance(program.score.features, other.score.features) for other in others if other.id != program.id]
    return fmean(sorted(distances)[:NEIGHBOURS] or [0])


def distance(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """The Bray-Curtis distance between two sets of named features: 0 if they are equal, 1 if they share none."""
    pairs = [(first.get(name, 0), second.get(name, 0)) for name in sorted(first.keys() | second.keys())]
    total = sum(abs(a) + abs(b) for a, b in pairs)
    return sum(abs(a - b) for a, b in pairs) / (total or 1)


def _has_features(program: Program) -> bool:
    return program.valid and bool(program.score.features)
