"""What the page's script and tables are given of a run's fronts, programs and game."""

from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from coevo import Run
from coevo.records import GameResult, Row

from ..statistics.arrays import evenly
from ..statistics.exploitability import is_exact
from ..statistics.names import archive_labels
from ..statistics.pareto import contenders, distinct, front_of, knee
from ..statistics.roles import has_pictures, sides, wording
from ..statistics.runs import objectives_by_role
from ..statistics.spend import tokens_of

MOST_LISTED = 25  # rows of a table
_MOST_IN_THE_MATRIX = 50  # rows, and columns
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


def shown_game(run: Run) -> GameResult:
    """`run.game`; or of a large one, the part that a page has room for. The programs with weight come first."""
    game = run.game
    singles = [game["policies"][0], game["policies"][-1], game.get("champion"), game.get("balanced")]
    rows = _shown(game["policies"], game["policy_weights"], singles)
    columns = _shown(game["environments"], game["environment_weights"], singles)
    return {
        **game,
        "policies": [game["policies"][at] for at in rows],
        "environments": [game["environments"][at] for at in columns],
        "policy_weights": [game["policy_weights"][at] for at in rows],
        "environment_weights": [game["environment_weights"][at] for at in columns],
        "payoff": [[game["payoff"][row][column] for column in columns] for row in rows],
    }


def _shown(ids: Sequence[str], weights: Sequence[float], singles: Sequence[str | None]) -> list[int]:
    """The places of one archive's programs that are shown. After the `singles` and the heaviest come the newest."""
    ranked = sorted(range(len(ids)), key=lambda at: (ids[at] in singles, weights[at], at), reverse=True)
    return sorted(ranked[:_MOST_IN_THE_MATRIX])


def game_summary(run: Run) -> Row:
    """`shown_game`, with the programs' short `names`, each cell's commonest `losses`, and the words for it."""
    game = shown_game(run)
    shown = {*game["policies"], *game["environments"]}
    cells = {
        cell_key(cell["policy"], cell["environment"]): cell
        for cell in run.cells
        if cell["policy"] in shown and cell["environment"] in shown
    }
    losses = {key: Counter(cell["losses"]).most_common(_MOST_LOSSES) for key, cell in cells.items()}
    words = wording(run)
    return {
        **game,
        "names": archive_labels(run),
        "losses": losses,
        "episodes": run.settings["game"]["episodes"],
        "fewerEpisodes": {key: cell["episodes"] for key, cell in cells.items() if "episodes" in cell},
        "exact": is_exact(run),
        "archives": run.payoff.shape,
        "rowSide": sides(run).rows,
        "levels": has_pictures(run),
        "on": words.on,
        "payoffName": words.payoff,
        "decimals": words.decimals,
    }


def cell_key(row: str, column: str) -> str:
    """How detail.js looks up the cell of two programs, by their ids."""
    return f"{row} {column}"
