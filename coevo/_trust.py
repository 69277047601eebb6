"""Whether a run's or record's code may be executed unconfined: only if the user made it, or has said so."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from coevo import _home
from coevo._copies import named_paths, plug_ins
from coevo._errors import BadInput
from coevo._records import Row

_INCIDENTAL = ("budget", "model", "output")


class Untrusted(BadInput):
    def __init__(self, path: Path, what: str) -> None:
        super().__init__(f"{path} {what}. {advice(path)}")


def advice(path: Path) -> str:
    return f"coevo does not know it as yours. If you trust it, run this once: coevo trust {shlex.quote(str(path))}"


def remember(settings: Row, files: list[Row], surely: bool = False) -> None:
    """Trust goes by content, so it follows a run that is moved, and ends for one that is altered."""
    _home.mark("runs", *_identity(settings, files), surely=surely)


def forget(settings: Row, files: list[Row]) -> None:
    _home.unmark("runs", *_identity(settings, files))


def is_known(settings: Row, files: list[Row]) -> bool:
    return _home.is_marked("runs", *_identity(settings, files))


def check_paths(settings: Row, root: Path, path: Path) -> None:
    """A stranger's settings may lead only to their own files, which are under `root`."""
    for named in named_paths(settings):
        if not Path(os.path.realpath(named)).is_relative_to(root):
            raise Untrusted(path, f"would read {named}, of which it holds no copy")


def check_code(settings: Row, confine: bool, path: Path) -> None:
    """Refuse what cannot be done confined."""
    if "task" in settings and not confine:
        raise Untrusted(path, "has an evaluator, which would run unconfined with the sandbox off")
    for what in _unconfined(settings):
        raise Untrusted(path, what)


def _unconfined(settings: Row) -> Iterator[str]:
    game, task = settings.get("game", {}), settings.get("task", {})
    sides = [game[role] for role in ("environment", "policy") if role in game]
    searches = [settings["search"], *(side["search"] for side in sides)]
    names = [*plug_ins(settings), *filter(None, (search["prompts"] for search in searches))]
    # A gymnasium id with a colon imports a module.
    options = [*game.get("options", {}).values(), *(game.get("held_out") or ())]
    names += [name for name in options if isinstance(name, str) and (name.endswith(".py") or ":" in name)]
    preloading = [*sides, *([task] if task.get("format") != "coevo" else [])]
    names += [module for own in preloading for module in own.get("preload", ())]
    yield from (f"would execute {Path(name).name} unconfined" for name in names)
    files = [settings["memory"]["file"], *(search["elitist"]["ratings"] for search in searches)]
    yield from (f"would use the file {file}" for file in files if file)


def _identity(settings: Row, files: list[Row]) -> tuple[Row, list[Row]]:
    return {key: value for key, value in settings.items() if key not in _INCIDENTAL}, files
