"""What the page's script and tables are given of a run's fronts, programs and game."""

from collections import Counter
from operator import itemgetter
from typing import Any

from coevo import Run
from coevo.records import Row

from ..statistics.arrays import evenly
from ..statistics.names import archive_labels
from ..statistics.pareto import contenders, distinct, front_of, knee
from ..statistics.roles import has_pictures, sides, wording
from ..statistics.runs import objectives_by_role
from ..statistics.spend import tokens_of

MOST_LISTED = 25  # rows of a table
_MOST_LOSSES = 5  # reasons for each cell of the matrix

# data.js has the same names for the index's columns, and for a program's standing.
_COPIED_COLUMNS = ("id", "role", "round", "generation", "scored_in", "operator", "parents", "reason_kind")
_UNMEASURED = 0
_MEASURED = 1
_ON_FRONT = 2


def front_summary(run: Run, role: str) -> Row:
    """One role's front: its `objectives`, `knee` and number of `points`, and the programs that its table lists.

    `retested` has the objectives for which fresh seeds gave something other than search measured.
    """
    objectives = objectives_by_role(run)[role]
    front = front_of(run, role)
    points = distinct(front, objectives)
    knee_id = knee(front, objectives)
    listed = {program["id"] for program in evenly(points, MOST_LISTED)} | {knee_id}
    retested = set()
    for program in points:
        for name, estimate in (program["retest"] or {}).items():
            if estimate["low"] != program["objectives"][name]:
                retested.add(name)
    return {
        "objectives": list(objectives.items()),
        "knee": knee_id,
        "points": len(points),
        "retested": sorted(retested),
        "listed": [
            {"id": program["id"], "objectives": program["objectives"], "retest": program["retest"]}
            for program in points
            if program["id"] in listed
        ],
    }


def program_index(run: Run) -> list[list[Any]]:
    """A short row for every program: the copied columns, its objectives' values, its standing, and its tokens."""
    standing = {program["id"]: _MEASURED for role in run.objectives for program in contenders(run, role)}
    standing |= {program["id"]: _ON_FRONT for program in run.front}
    tokens: Counter[str] = Counter()
    for call in run.calls:
        tokens[call["program"]] += tokens_of(call)
    rows = []
    for program in run.programs:
        scores = program["objectives"]
        values = [scores.get(name) for name in run.objectives[program["role"]]] if scores else []
        copied = itemgetter(*_COPIED_COLUMNS)(program)
        rows.append([*copied, values, standing.get(program["id"], _UNMEASURED), tokens.get(program["id"])])
    return rows


def game_summary(run: Run) -> Row:
    """`run.game`, with the programs' short `names`, each cell's commonest `losses`, and the words to describe it in."""
    losses: Row = {
        cell_key(cell["policy"], cell["environment"]): Counter(cell["losses"]).most_common(_MOST_LOSSES)
        for cell in run.cells
    }
    words = wording(run)
    return {
        **run.game,
        "names": archive_labels(run),
        "losses": losses,
        "episodes": run.settings["game"]["episodes"],
        "rowSide": sides(run).rows,
        "levels": has_pictures(run),
        "on": words.on,
        "payoffName": words.payoff,
        "decimals": words.decimals,
    }


def cell_key(row: str, column: str) -> str:
    """How detail.js looks up the cell of two programs, by their ids."""
    return f"{row} {column}"
