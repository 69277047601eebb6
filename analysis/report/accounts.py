"""A run's accounts: why proposals were rejected, and what each operator and model gave for what it cost."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from coevo import Run
from coevo.records import TASK_ROLE, ProgramResult, Row

from ..statistics.ancestry import ancestors
from ..statistics.growth import growth_of
from ..statistics.roles import archive
from ..statistics.runs import cached_per_run, is_game, shared_objectives
from ..statistics.spend import tokens_of

_COLUMNS = ("proposals", "valid", "advanced", "lineage", "result", "calls", "tokens", "usd")


@cached_per_run
def results(run: Run) -> list[str]:
    """The ids of a task's front, or of a game's archives."""
    if is_game(run):
        return [id for role in run.sides for id in archive(run, role)]
    return [program["id"] for program in run.front]


def proposals(run: Run) -> list[ProgramResult]:
    """The programs that search made, without those that it began with."""
    return [program for program in run.programs if program["generation"] > 0]


def rejections(run: Run) -> list[Row]:
    """A row for each `role` and kind of `reason`, with its `count` and its first `example`; the commonest first."""
    rejected: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for program in proposals(run):
        if not program["valid"]:
            rejected[program["role"], program["reason_kind"]].append(program["id"])
    rows: list[Row] = [
        {"role": role, "reason": reason, "count": len(ids), "example": ids[0]}
        for (role, reason), ids in rejected.items()
    ]
    return sorted(rows, key=lambda row: row["count"], reverse=True)


def by_operator(run: Run) -> list[Row]:
    """The returns of each operator. A call that a method made counts for that method."""
    operators = {}
    for program in proposals(run):
        side = "" if program["role"] == TASK_ROLE else f"{program['role']}: "
        operators[program["id"]] = side + program["operator"]
    return _returns(run, operators, payer="method")


def by_model(run: Run) -> list[Row]:
    """The returns of each model. A program counts for the one that was called last for it, and a call for its own."""
    last_called = {call["program"]: call["model"] for call in run.calls if not call["method"]}
    return _returns(run, {program["id"]: last_called.get(program["id"]) for program in proposals(run)}, payer="model")


def _returns(run: Run, makers: Mapping[str, str | None], payer: Literal["method", "model"]) -> list[Row]:
    """A row of `_COLUMNS` for each `name`.

    Args:
        run: The run.
        makers: The name that each proposal counts for, by id.
        payer: The key of a call that has the name that it counts for. Where that is empty, its program's maker pays.
    """
    achieved = {"result": set(results(run)), "lineage": set(ancestors(run, results(run)))}
    if not is_game(run):
        growth = growth_of(run, shared_objectives([run]), "evaluations")
        achieved["advanced"] = {program["id"] for program in growth.programs}

    totals: dict[str | None, dict[str, float]] = defaultdict(lambda: dict.fromkeys(_COLUMNS, 0))
    for program in proposals(run):
        total = totals[makers[program["id"]]]
        total["proposals"] += 1
        total["valid"] += program["valid"]
        for achievement, ids in achieved.items():
            total[achievement] += program["id"] in ids
    for call in run.calls:
        total = totals[call[payer] or makers.get(call["program"])]
        total["calls"] += 1
        total["tokens"] += tokens_of(call)
        total["usd"] += call["usd"]
    return [{"name": name, **totals[name]} for name in sorted(name for name in totals if name)]
