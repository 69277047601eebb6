"""The built-in objective that depends on the other programs."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from coevo.records import Program

NEIGHBOURS = 3


class Diversity:
    """Selection sees a program's distance from the current population. What is reported is its distance from one fixed
    set, the starting programs and the first generation, so that values from any two generations compare."""

    def __init__(self) -> None:
        self._reference: list[Program] = []

    def __call__(self, programs: Sequence[Program]) -> None:
        pool = [program for program in programs if program.valid and program.score.features]
        if len(self._reference) < 2:
            self._reference = pool
        for program in pool:
            program.score.objectives["diversity"] = apart(program, self._reference)
            program.score.standing["diversity"] = apart(program, pool)


def apart(program: Program, others: Sequence[Program]) -> float:
    """The mean distance to the nearest few."""
    distances = sorted(
        distance(program.score.features, other.score.features) for other in others if other is not program
    )
    return fmean(distances[:NEIGHBOURS] or [0])


def distance(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """Bray-Curtis: 0 for equal features, 1 for none in common."""
    pairs = [(first.get(name, 0), second.get(name, 0)) for name in sorted(first.keys() | second.keys())]
    return sum(abs(a - b) for a, b in pairs) / (sum(abs(a) + abs(b) for a, b in pairs) or 1)
