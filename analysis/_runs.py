"""From what the user names to runs, and what to call them."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import coevo
from coevo import BadInput, Run

Named = str | os.PathLike[str] | Run  # a run, or a folder of runs
T = TypeVar("T")
MANIFEST = "sweep.json"


def gather(named: Sequence[Named]) -> list[Run]:
    """Each run once, in order."""
    runs: dict[Path, Run] = {}
    for name in named:
        if not isinstance(name, str | os.PathLike | Run):
            raise BadInput(f"expected a run or a folder, not {type(name).__name__}; unpack a list with *")
        for run in [name] if isinstance(name, Run) else map(coevo.open, below(Path(name)) or [Path(name)]):
            runs.setdefault(run.path.resolve(), run)
    if not runs:
        raise BadInput("name at least one run")
    return list(runs.values())


def below(folder: Path, depth: int = 3) -> list[Path]:
    """The runs in a folder; in a sweep, in the order of its settings."""
    if (folder / "run.sqlite").is_file():
        return [folder]
    inner = [path for path in folder.glob("[!.]*") if path.is_dir()] if depth else []
    inner.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        order = json.loads((folder / MANIFEST).read_bytes())["folders"]
        inner.sort(key=lambda path: order.index(path.name) if path.name in order else len(order))
    return [run for path in inner for run in below(path, depth - 1)]


def once(function: Callable[[Run], T]) -> Callable[[Run], T]:
    """A Run is a snapshot, so what follows from it can be kept."""
    known: WeakKeyDictionary[Run, T] = WeakKeyDictionary()

    @wraps(function)
    def remembered(run: Run) -> T:
        if run not in known:
            known[run] = function(run)
        return known[run]

    return remembered


def is_game(run: Run) -> bool:
    return "game" in run.settings


def is_learner(run: Run) -> bool:
    return "learner" in run.settings


def side(runs: Sequence[Run], role: str | None) -> tuple[str, dict[str, str]]:
    """A role, by default a game's policies, and the objectives that all the runs give it."""
    require_alike(runs)
    known: list[dict[str, Any]] = [{str(key): own for key, own in run.objectives.items()} for run in runs]
    role = role or ("policy" if is_game(runs[0]) else "program")
    if role not in known[0]:
        raise BadInput(f"role must be {' or '.join(known[0])}, not {role!r}")
    return role, {name: way for name, way in known[0][role].items() if all(name in own[role] for own in known)}


def require_alike(runs: Sequence[Run]) -> None:
    for run in filter(is_learner, runs):
        raise BadInput(f"{run.path} is a learner's run, which compares its own arms; see coevo show and coevo plot")
    for run in runs[1:]:
        if (first := _kind(runs[0])) != (other := _kind(run)):
            raise BadInput(f"{runs[0].path} is {first}, and {run.path} is {other}, so they cannot be compared")


def _kind(run: Run) -> str:
    if is_game(run):
        return f"a game of {Path(run.settings['game']['domain']).name}"
    return "a task with " + ", ".join(f"{name} ({way})" for name, way in sorted(run.objectives["program"].items()))


def writers(run: Run) -> str:
    """Who wrote its programs."""
    names = [model["name"] for model in (run.settings["model"], *run.settings["model"]["ensemble"])]
    return " + ".join(dict.fromkeys(name.rpartition("/")[2] for name in names if name != "offline")) or "no LLM"


def caption(runs: Sequence[Run]) -> str:
    names = " / ".join(dict.fromkeys(run.experiment for run in runs))
    methods = {run.settings.get("game", {}).get("method", "coevo") for run in runs}
    method = f" ({min(methods)})" * (len(methods) == 1 and "coevo" not in methods)
    count = f"seed {runs[0].settings['seed']}" if len(runs) == 1 else f"{len(runs)} runs"
    return f"{names}{method}, {count}, {' / '.join(dict.fromkeys(map(writers, runs)))}"


def short_names(run: Run) -> dict[str, str]:
    """P3 is the policy that joined the archive in round 3, E0 the seed environment, and W3 the witness of E3."""
    names: dict[str, str] = {}
    for game in run.history:
        for id in {*game["policies"], *game["environments"]} - names.keys():
            program = run.program(id)
            names[id] = f"{'W' if program['operator'] == 'witness' else program['role'][0].upper()}{game['round']}"
    return names


def names_of(runs: Sequence[Run]) -> dict[Run, str]:
    """Their paths, without what those have in common."""
    paths = [run.path.resolve() for run in runs]
    common = os.path.commonpath([path.parent for path in paths])
    return {run: str(path.relative_to(common)) for run, path in zip(runs, paths, strict=True)}
