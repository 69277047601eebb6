"""Promotion's verdict: whether paired scores show the champion to be better than the live program."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from coevo.records import Contrast, Directions, Score
from coevo.search.intervals import student_interval
from coevo.search.strategies.fitness import Fitness

_FITNESS = "(fitness)"  # its row in the table, which no objective can be called
_TIMING_NOISE = 0.1  # of a time; a smaller difference counts as none
_Pair = tuple[dict[str, float], dict[str, float]]  # the live program's objectives and the champion's, on one seed


@dataclass(frozen=True)
class Verdict:
    """How a contest came out.

    Attributes:
        better: Whether the champion should take the live program's place.
        reason: Why, or why not.
        table: The two compared, by objective. It is empty if failures left nothing to compare.
        seeds: How many the table rests on.
    """

    better: bool
    reason: str
    table: dict[str, Contrast] = field(default_factory=dict)
    seeds: int = 0


def verdict(
    live: Sequence[Score],
    champion: Sequence[Score],
    objectives: Directions,
    weights: Mapping[str, float],
    timings: Collection[str],
) -> Verdict:
    """The champion must gain beyond the 95% interval of that gain, and not be clearly worse on the first objective.

    Args:
        live: The live program's scores on two or more seeds.
        champion: The champion's, on the same seeds.
        objectives: Their directions by name, the most important first.
        weights: Elitist search's. With them fitness decides, and else the first objective on which the two differ.
        timings: The objectives that are times, on which a small difference counts as none.
    """
    if failure := _first_failure(champion):
        return Verdict(False, f"the champion fails on held-out cases: {failure}")
    live_failure = _first_failure(live)
    only_live_fails = f"only the live program fails on held-out cases: {live_failure}"
    pairs = [
        (dict(old.objectives), dict(new.objectives)) for old, new in zip(live, champion, strict=True) if not old.reason
    ]
    if len(pairs) < 2:  # too few for an interval
        return Verdict(True, only_live_fails)

    table = {name: _contrast([(old[name], new[name]) for old, new in pairs]) for name in objectives}
    tied = {name for name in timings if name in table and _is_noise(table[name])}
    deciding: str | None
    if weights:
        fitness = Fitness(weights, objectives, {name: contrast["live"]["value"] for name, contrast in table.items()})
        table[_FITNESS] = _fitness_contrast(pairs, fitness, tied)
        deciding = _FITNESS
    else:
        deciding = _first_difference(pairs, [name for name in objectives if name not in tied])

    def decided(better: bool, reason: str) -> Verdict:
        return Verdict(better, reason, table, len(pairs))

    first = next(iter(objectives))
    if first not in tied and max(_gain_bounds(table[first], objectives[first])) < 0:
        return decided(False, f"the champion's {first} is worse than the live program's on held-out cases")
    if live_failure:
        return decided(True, only_live_fails)
    if deciding is None or min(_gain_bounds(table[deciding], objectives.get(deciding, "max"))) <= 0:
        return decided(False, "the champion is not clearly better than the live program on held-out cases")
    return decided(True, f"the champion's {deciding.strip('()')} is better on held-out cases")


def _first_failure(scores: Sequence[Score]) -> str | None:
    return next((score.reason for score in scores if score.reason), None)


def _first_difference(pairs: Sequence[_Pair], names: Sequence[str]) -> str | None:
    return next((name for name in names if any(old[name] != new[name] for old, new in pairs)), None)


def _contrast(values: Sequence[tuple[float, float]]) -> Contrast:
    return {
        "live": student_interval([old for old, _ in values]),
        "champion": student_interval([new for _, new in values]),
        "difference": student_interval([new - old for old, new in values]),
    }


def _fitness_contrast(pairs: Sequence[_Pair], fitness: Fitness, tied: Collection[str]) -> Contrast:
    """On the objectives that are `tied`, the champion is given the live program's values."""
    values = []
    for old, new in pairs:
        levelled = new | {name: old[name] for name in tied}
        values.append((fitness(old), fitness(levelled)))
    return _contrast(values)


def _is_noise(contrast: Contrast) -> bool:
    longer = max(abs(contrast["live"]["value"]), abs(contrast["champion"]["value"]))
    return abs(contrast["difference"]["value"]) < _TIMING_NOISE * longer


def _gain_bounds(contrast: Contrast, direction: str) -> list[float]:
    """The two ends of the difference's interval, signed so that higher is better. An unknown end counts as 0."""
    sign = -1 if direction == "min" else 1
    difference = contrast["difference"]
    return [sign * (bound or 0) for bound in (difference["low"], difference["high"])]
