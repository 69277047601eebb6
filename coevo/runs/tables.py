"""A run's results as the texts of CSV files."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from coevo.config.settings import StudySettings
from coevo.errors import BadInput
from coevo.records import TASK_ROLE, ProgramResult, Retest
from coevo.runs.printable import printable
from coevo.runs.run import Run

_Line = list[object]


def task_tables(run: Run) -> dict[str, str]:
    """A task's front, programs and generations, by file name."""
    names = list(run.objectives[TASK_ROLE])
    return {
        "front.csv": _csv(_task_front(run, names)),
        "programs.csv": _csv(_task_programs(run, names)),
        "generations.csv": _csv(_generations(run, names)),
    }


def game_tables(run: Run) -> dict[str, str]:
    """A game's fronts, payoff matrix, and `notable_programs`, by file name."""
    game = run.game
    on_front = {program["id"] for program in run.front}
    weights = dict(zip(game["environments"], game["environment_weights"], strict=True))
    weights.update(zip(game["policies"], game["policy_weights"], strict=True))
    names = list(dict.fromkeys(name for objectives in run.objectives.values() for name in objectives))

    heading = ["id", "role", "weight", "on_front", "scored_in", *names]
    lines: dict[str, _Line] = {}
    for id in notable_programs(run):
        program = run.program(id)
        about = [id, program["role"], weights.get(id), id in on_front, program["scored_in"]]
        lines[id] = [*about, *_objectives(program, names)]
    payoff = [[id, *row] for id, row in zip(game["policies"], game["payoff"], strict=True)]
    return {
        "front.csv": _csv([heading, *(line for id, line in lines.items() if id in on_front)]),
        "payoff.csv": _csv([[run.sides[0], *game["environments"]], *payoff]),
        "programs.csv": _csv([heading, *lines.values()]),
    }


def notable_programs(run: Run) -> list[str]:
    """The ids in a game's archives and on its fronts, each once."""
    front = [program["id"] for program in run.front]
    return list(dict.fromkeys(run.game["environments"] + run.game["policies"] + front))


def study_tables(run: Run, settings: StudySettings) -> dict[str, str]:
    """Those that the study defines, by file name. Raises BadInput if it has no results yet."""
    if not run.trials:
        raise BadInput(f"the run in {run.path} has finished no trial yet")
    tables = {}
    for name, rows in settings.exports(run.trials).items():
        heading = list(rows[0])
        tables[name] = _csv([heading, *(list(row.values()) for row in rows)])
    return tables


def _task_front(run: Run, names: Sequence[str]) -> list[_Line]:
    """Each program's objectives in the search; their intervals on each split; and its failures on each split."""
    tables: dict[str, Sequence[Retest]] = {"fresh": run.fresh, "held_out": run.held_out}
    splits = {split: {row["program"]: row for row in rows} for split, rows in tables.items() if rows}

    heading: _Line = ["id", *names]
    heading += [f"{name} {split} {key}" for split in splits for name in names for key in ("value", "low", "high")]
    heading += [f"{split} failures" for split in splits]
    lines = [heading]
    for program in sorted(run.front, key=lambda program: [program["objectives"][name] for name in names]):
        retests = [by_id.get(program["id"]) for by_id in splits.values()]
        line = [program["id"], *_objectives(program, names)]
        for retest in retests:
            for name in names:
                line += _interval(retest, name)
        line += [retest["failures"] if retest else None for retest in retests]
        lines.append(line)
    return lines


def _task_programs(run: Run, names: Sequence[str]) -> list[_Line]:
    resources = run.resources
    resource_names = [name for name in ("cpu_seconds", "memory_mb") if name not in names]
    lines: list[_Line] = [["id", "generation", "operator", "parents", "reason", *names, *resource_names]]
    for program in run.programs:
        parents = " ".join(program["parents"])
        about = [program["id"], program["generation"], program["operator"], parents, program["reason"]]
        used = resources.get(program["id"], {})
        lines.append([*about, *_objectives(program, names), *(used.get(name) for name in resource_names)])
    return lines


def _generations(run: Run, names: Sequence[str]) -> list[_Line]:
    totals = ["generation", "proposals", "valid", "hypervolume", "tokens", "gain_per_token"]
    lines: list[_Line] = [[*totals, *(f"{name} {key}" for name in names for key in ("best", "mean", "variance"))]]
    for generation in run.generations:
        line = [generation.get(key) for key in totals]
        for name in names:
            line += [generation["best"][name], generation["mean"][name], generation["variance"][name]]
        lines.append(line)
    return lines


def _objectives(program: ProgramResult, names: Sequence[str]) -> _Line:
    return [program["objectives"].get(name) for name in names]


def _interval(retest: Retest | None, name: str) -> _Line:
    if not retest or name not in retest["objectives"]:
        return [None, None, None]
    interval = retest["objectives"][name]
    return [interval["value"], interval["low"], interval["high"]]


def _csv(lines: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_harmless, line) for line in lines)
    return text.getvalue()


def _harmless(cell: object) -> object:
    """A spreadsheet would take text that starts with a sign for a formula."""
    if isinstance(cell, str):
        return re.sub(r"^(?=\s*[=+@-])", "'", printable(cell))
    return cell
