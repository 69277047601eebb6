"""Finding the runs that the user names, and telling whether they can be compared."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

import coevo
from coevo import BadInput, Run
from coevo.records import TASK_ROLE, Ending

from .roles import sides

RunSource = str | os.PathLike[str] | Run  # a run, its folder, or a folder of runs
Objectives = Mapping[str, str]  # "max" or "min", by name
T = TypeVar("T")

MANIFEST = "sweep.json"  # in a sweep's folder
DATABASE = "run.sqlite"  # in a run's folder


def gather(sources: Sequence[RunSource]) -> list[Run]:
    """Open every run that the sources lead to, each once and in order.

    Raises:
        BadInput: There is no source, or one is neither a run nor a folder of runs.
    """
    runs: dict[Path, Run] = {}
    for source in sources:
        for run in _open_all(source):
            runs.setdefault(run.path.resolve(), run)
    if not runs:
        raise BadInput("name at least one run")
    return list(runs.values())


def _open_all(source: RunSource) -> list[Run]:
    if isinstance(source, Run):
        return [source]
    if not isinstance(source, str | os.PathLike):
        raise BadInput(f"expected a run or a folder, not {type(source).__name__}; unpack a list with *")
    folders = run_folders(Path(source))
    if not folders:
        return [coevo.open(Path(source))]  # which says what is wrong with it
    return [coevo.open(folder) for folder in folders]


def run_folders(folder: Path, depth: int = 3) -> list[Path]:
    """The runs' folders at most `depth` levels below a folder. A sweep's are in the order of its settings."""
    if (folder / DATABASE).is_file():
        return [folder]
    if not depth:
        return []
    children = sorted((path for path in folder.glob("[!.]*") if path.is_dir()), key=_natural_order)
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):  # no manifest, or a damaged one
        order = json.loads((folder / MANIFEST).read_bytes())["folders"]
        children.sort(key=lambda path: order.index(path.name) if path.name in order else len(order))
    return [found for child in children for found in run_folders(child, depth - 1)]


def _natural_order(path: Path) -> str:
    """Puts seed-2 before seed-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def cached_per_run(function: Callable[[Run], T]) -> Callable[[Run], T]:
    """Remember a function's result for as long as the run lives. A `Run` is a snapshot, so it cannot go stale."""
    results: WeakKeyDictionary[Run, T] = WeakKeyDictionary()

    @wraps(function)
    def cached(run: Run) -> T:
        if run not in results:
            results[run] = function(run)
        return results[run]

    return cached


def is_game(run: Run) -> bool:
    """Whether the run is a game, rather than a task or a learner's."""
    return "game" in run.settings


def is_learner(run: Run) -> bool:
    """Whether the run trained a learner, which evolves no programs."""
    return "learner" in run.settings


def reached_its_budget(run: Run) -> bool:
    """Whether the run stopped at a limit of its budget."""
    return Ending.BUDGET in run.ending


def has_stalled(run: Run) -> bool:
    """Whether the run stopped because its search found nothing new, so that more budget would not help."""
    return run.ending == {Ending.STALL}


def objectives_by_role(run: Run) -> dict[str, Objectives]:
    """`run.objectives`, to be looked up by any string."""
    return {str(role): objectives for role, objectives in run.objectives.items()}


def choose_role(runs: Sequence[Run], role: str | None) -> str:
    """The role that was asked for. The default is a task's only one, or the side of a game's rows.

    Raises:
        BadInput: The runs cannot be compared, or have no such role.
    """
    require_alike(runs)
    if not role:
        return sides(runs[0]).rows if is_game(runs[0]) else TASK_ROLE
    if role not in runs[0].objectives:
        raise BadInput(f"role must be {' or '.join(runs[0].objectives)}, not {role!r}")
    return role


def shared_objectives(runs: Sequence[Run], role: str | None = None) -> dict[str, str]:
    """The objectives that all the runs give a role, which is chosen as in `choose_role`."""
    role = choose_role(runs, role)
    each = [objectives_by_role(run)[role] for run in runs]
    return {name: direction for name, direction in each[0].items() if all(name in other for other in each)}


def choose_objective(objectives: Objectives, name: str | None) -> str:
    """The objective that was asked for, by default the first.

    Raises:
        BadInput: There is no such objective.
    """
    if not name:
        name = next(iter(objectives), "")
    if name not in objectives:
        raise BadInput(f"{name!r} is not one of the objectives {', '.join(objectives)}")
    return name


def require_alike(runs: Sequence[Run]) -> None:
    """Raise BadInput unless the runs are all games of one domain, or all tasks with the same objectives."""
    for run in runs:
        if is_learner(run):
            raise BadInput(f"{run.path} is a learner's run, which compares its own arms; see coevo show and coevo plot")
    for run in runs[1:]:
        if _kind(run) != _kind(runs[0]):
            raise BadInput(
                f"{runs[0].path} is {_kind(runs[0])}, and {run.path} is {_kind(run)}, so they cannot be compared"
            )


def _kind(run: Run) -> str:
    if is_game(run):
        return f"a game of {Path(run.settings['game']['domain']).name}"
    objectives = sorted(objectives_by_role(run)[TASK_ROLE].items())
    return "a task with " + ", ".join(f"{name} ({direction})" for name, direction in objectives)
