"""The data of the figures of fronts: a row for each valid program, and one for each baseline.

A row has its `series` and `run`, its `id`, its `kind` (seed, program or baseline), its `generation`, whether it is on
the `front`, and whether it is the `knee`. An objective's column is named with its direction, as in "size (min)". If it
was scored again on fresh seeds, it also has "size (min) fresh value", "... fresh low" and "... fresh high".
"""

from collections.abc import Mapping

from coevo import Run
from coevo.records import Interval, Row

from ..statistics.pareto import contenders, front_of, knee
from ..statistics.runs import Objectives

GENERATION = "generation"  # the column that can stand on an axis in place of an objective


def objective_columns(objectives: Objectives) -> dict[str, str]:
    """Each objective's column, by its name."""
    return {name: f"{name} ({direction})" for name, direction in objectives.items()}


def fresh_column(key: str, part: str) -> str:
    """The column with the `value`, `low` or `high` of an objective's estimate on fresh seeds."""
    return f"{key} fresh {part}"


def front_rows(run: Run, role: str, objectives: Objectives) -> list[Row]:
    """One run's rows, without their `series` and `run`."""
    columns = objective_columns(objectives)
    front = front_of(run, role)
    on_front = {program["id"] for program in front}
    knee_id = knee(front, objectives)
    rows = [
        {
            "id": program["id"],
            "kind": "seed" if program["operator"] == "seed" else "program",
            # A program from an earlier round is one that this round's search began with.
            GENERATION: program["generation"] if program["round"] == program["scored_in"] else 0,
            **{key: program["objectives"][name] for name, key in columns.items()},
            "front": program["id"] in on_front,
            "knee": program["id"] == knee_id,
            **_fresh_cells(program["retest"] or {}, columns),
        }
        for program in contenders(run, role)
    ]
    ids = {row["id"] for row in rows}
    for retest in run.fresh:
        if retest["program"] not in ids and retest["objectives"]:
            baseline = {"id": retest["program"], "kind": "baseline", "front": False, "knee": False}
            rows.append(baseline | _fresh_cells(retest["objectives"], columns))
    return rows


def _fresh_cells(estimates: Mapping[str, Interval], columns: Mapping[str, str]) -> Row:
    return {
        fresh_column(key, part): value
        for name, key in columns.items()
        for part, value in estimates.get(name, {}).items()
    }
