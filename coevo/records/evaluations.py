"""The results of evaluating policies and programs. They are dicts, the same as their JSON."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NotRequired, TypedDict, cast

from coevo.records.episodes import SUCCESS_RANGE, Outcome


class Interval(TypedDict):
    """An estimate with its 95% interval. The bounds are None where the data cannot give any."""

    value: float
    low: float | None
    high: float | None


class Evaluation(TypedDict):
    """A policy on one environment: a row of `coevo.evaluate`, and of a game's `held_out`.

    A domain may add measures of its own, such as `excess` in packing.
    """

    policy: str
    environment: str
    episodes: int
    payoff: float
    success: NotRequired[float]  # the payoff again, where that runs from 0 to 1
    low: float
    high: float
    steps: int
    levels: int
    faults: int
    first_fault: str | None
    gif: NotRequired[str]


class Summary(TypedDict):
    """A policy over all the environments of an evaluation. A domain may add further figures."""

    policy: str
    mean: float
    worst: float
    exploitability: NotRequired[float]
    population_return: NotRequired[float]
    aggregate: NotRequired[float]


class Evaluations(list[Evaluation]):
    """What `coevo.evaluate` gives: a list with a row for each policy and environment.

    Attributes:
        summary: A row for each policy.
    """

    summary: list[Summary]


def measures_of(row: Evaluation) -> dict[str, float]:
    """What the domain has added to a row, by name."""
    return {name: cast(float, value) for name, value in row.items() if name not in Evaluation.__annotations__}


def summary_of(rows: Sequence[Evaluation], figures: Mapping[str, Mapping[str, float]]) -> list[Summary]:
    """Each policy's mean and worst payoff over the environments, with the domain's `figures` for it."""
    payoffs: dict[str, list[float]] = {}
    for row in rows:
        payoffs.setdefault(row["policy"], []).append(row["payoff"])
    return [
        cast(Summary, {"policy": policy, "mean": fmean(values), "worst": min(values), **figures.get(policy, {})})
        for policy, values in payoffs.items()
    ]


def evaluation_row(
    row: str, column: str, outcomes: Sequence[Outcome], payoff: Interval, distinct: int, payoff_range: Sequence[float]
) -> Evaluation:
    """The result of these episodes, of which `distinct` differ, between a named mixture and a named opponent."""
    assert payoff["low"] is not None and payoff["high"] is not None
    faults = [outcome.reason for outcome in outcomes if outcome.fault]
    result: Evaluation = {
        "policy": row,
        "environment": column,
        "episodes": len(outcomes),
        "payoff": payoff["value"],
        "low": payoff["low"],
        "high": payoff["high"],
        "steps": sum(outcome.steps for outcome in outcomes),
        "levels": distinct,
        "faults": len(faults),
        "first_fault": faults[0] if faults else None,
    }
    if tuple(payoff_range) == SUCCESS_RANGE:
        result["success"] = payoff["value"]
    return result


class Animation(TypedDict):
    """One episode between two of a run's programs: a row of `Run.animate`."""

    policy: str
    environment: str
    payoff: float
    success: NotRequired[float]  # the payoff again, where that runs from 0 to 1
    steps: int
    reason: str
    gif: bytes | None


class Retest(TypedDict):
    """A task's program on fresh seeds: a row of its `fresh` and `held_out`."""

    program: str
    evaluations: int
    failures: int
    reason: str | None
    objectives: dict[str, Interval]


class HeldOut(Evaluation, Retest):
    """A row of `Run.held_out`. A game's has only the keys of `Evaluation`, and a task's only those of `Retest`.

    A type checker cannot know which kind of run a folder holds. This type lets a script read either without a cast.
    """


class Cell(TypedDict):
    """An entry of a game's payoff matrix: a row of `Run.cells`."""

    policy: str
    environment: str
    payoff: float
    success: NotRequired[float]  # the payoff again, where that runs from 0 to 1
    steps: int
    losses: dict[str, int]  # episodes, by their reason
    episodes: NotRequired[int]  # if it has fewer than `game.episodes`
