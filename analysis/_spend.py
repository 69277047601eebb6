"""What a run had spent by each of its programs, and by each move of its game."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coevo import BadInput, Run

UNITS = {
    "evaluations": "evaluations (proposals, valid or not)",
    "calls": "model calls",
    "tokens": "tokens",
    "usd": "dollars",
}


def spend(run: Run, unit: str) -> NDArray[np.float64]:
    """Cumulative, in the order of `run.programs`. Scoring the programs that it starts from is free, and so is all
    that comes after the search."""
    if unit not in UNITS:
        raise BadInput(f"spend is measured in {', '.join(UNITS)}, not {unit!r}")
    if unit == "evaluations":
        return np.cumsum([program["generation"] > 0 for program in run.programs], dtype=np.float64)
    own: dict[str, float] = defaultdict(float)
    for call in (call for call in run.calls if not call["final"]):
        costs = {"calls": 1, "tokens": call["prompt_tokens"] + call["completion_tokens"], "usd": call["usd"]}
        own[call["program"]] += costs[unit]
    return np.cumsum([own[p["id"]] * (p["generation"] > 0) for p in run.programs], dtype=np.float64).round(9)


def total(run: Run, unit: str) -> float:
    return float(spend(run, unit).max(initial=0))


def by_move(run: Run, unit: str) -> NDArray[np.float64]:
    """In the order of `run.history`."""
    after = {(p["round"], p["role"]): spent for p, spent in zip(run.programs, spend(run, unit), strict=True)}
    return np.maximum.accumulate([after.get((game["round"], game["role"]), 0.0) for game in run.history])


def fair_unit(runs: Sequence[Run]) -> str:
    """That of a budget which all the runs have; else tokens; else, if any run is offline, evaluations."""
    budgeted = [unit for unit in ("usd", "tokens", "calls") if all(run.settings["budget"][unit] for run in runs)]
    return next((unit for unit in (*budgeted, "tokens") if all(total(run, unit) for run in runs)), "evaluations")
