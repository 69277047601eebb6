"""What a run had spent by each of its programs, and by each move of its game."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from coevo import BadInput, Run
from coevo.records import Call

from .arrays import Array

UNITS = {  # each with its label on an axis
    "evaluations": "evaluations (proposals, valid or not)",
    "calls": "model calls",
    "tokens": "tokens",
    "usd": "dollars",
}


def tokens_of(call: Call) -> int:
    """The tokens of a row of `run.calls`: its prompt's and its reply's."""
    return call["prompt_tokens"] + call["completion_tokens"]


def spent_by_program(run: Run, unit: str) -> Array:
    """The running total of what was spent, in the order of `run.programs`.

    Scoring the programs that a search starts from is free, and so is all that comes after the search.

    Raises:
        BadInput: The unit is not one of `UNITS`.
    """
    if unit not in UNITS:
        raise BadInput(f"spend is measured in {', '.join(UNITS)}, not {unit!r}")
    if unit == "evaluations":
        return np.cumsum([program["generation"] > 0 for program in run.programs], dtype=np.float64)
    cost: dict[str, float] = defaultdict(float)
    for call in run.calls:
        if not call["final"]:
            cost[call["program"]] += {"calls": 1, "tokens": tokens_of(call), "usd": call["usd"]}[unit]
    costs = [cost[program["id"]] if program["generation"] > 0 else 0.0 for program in run.programs]
    return np.cumsum(costs, dtype=np.float64).round(9)


def total_spent(run: Run, unit: str) -> float:
    """What the run's searches spent in all, in one of `UNITS`."""
    return float(spent_by_program(run, unit).max(initial=0))


def spent_by_move(run: Run, unit: str) -> Array:
    """The running total of what a game spent, in the order of `run.history`."""
    after_search = {
        (program["round"], program["role"]): spent
        for program, spent in zip(run.programs, spent_by_program(run, unit), strict=True)
    }
    return np.maximum.accumulate([after_search.get((game["round"], game["role"]), 0.0) for game in run.history])


def fair_unit(runs: Sequence[Run]) -> str:
    """The unit of a budget that all the runs have; else tokens; else, if any run is offline, evaluations."""
    budgeted = [unit for unit in ("usd", "tokens", "calls") if all(run.settings["budget"][unit] for run in runs)]
    for unit in (*budgeted, "tokens"):
        if all(total_spent(run, unit) for run in runs):
            return unit
    return "evaluations"
