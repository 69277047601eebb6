"""Whether a run's or record's code may be executed unconfined: only if the user made it, or has said so.

The functions here take the run's facts, or the record: anything with its `settings` and `files`.
"""

import json
import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from coevo.config import home as _home
from coevo.config.copies import named_paths, plug_ins
from coevo.config.plugins import file_of, is_plugin
from coevo.config.settings import side_tables
from coevo.errors import BadInput
from coevo.records import Row

_INCIDENTAL = ("budget", "model", "output")


class Untrusted(BadInput):
    """Someone else's run or record needs something that cannot be done confined."""


def refusal(path: Path, what: str) -> Untrusted:
    return Untrusted(f"{path} {what}, and is not known to be yours. {advice(path)}")


def advice(path: Path) -> str:
    return f"If you trust it, run this once: coevo trust {shlex.quote(str(path))}"


def remember(facts: Row, surely: bool = False) -> None:
    """Trust goes by content, so it follows a run that is moved, and ends for one that is altered."""
    _home.mark("runs", _identity(facts), surely=surely)


def forget(facts: Row) -> None:
    _home.unmark("runs", _identity(facts))


def is_known(facts: Row) -> bool:
    return _home.is_marked("runs", _identity(facts))


def check_paths(settings: Row, root: Path, path: Path) -> None:
    """A stranger's settings may lead only to their own files, which are under `root`."""
    for named in named_paths(settings):
        if not Path(os.path.realpath(named)).is_relative_to(root):
            raise refusal(path, f"would read {named}, of which it holds no copy")


def check_playing(settings: Row, confine: bool, path: Path) -> None:
    """Refuse to execute its programs, if that cannot be done confined."""
    if not confine:
        raise refusal(path, "has code that would run unconfined with the sandbox off")
    _refuse_any(_code_of_playing(settings), path)


def check_searching(settings: Row, confine: bool, path: Path) -> None:
    """The same, for its whole search."""
    check_playing(settings, confine, path)
    searches = [settings["search"], *(side["search"] for side in side_tables(settings))]
    _refuse_any([*plug_ins(settings), *(search["prompts"] for search in searches if search["prompts"])], path)
    for file in filter(None, [settings["memory"]["file"], *(search["elitist"]["ratings"] for search in searches)]):
        raise refusal(path, f"would use the file {file}")


def _refuse_any(code: Iterable[str], path: Path) -> None:
    if names := ", ".join(dict.fromkeys(Path(name).name for name in code)):
        raise refusal(path, f"has code that cannot all be confined ({names})")


def _code_of_playing(settings: Row) -> Iterator[str]:
    game = settings.get("game", {})
    if is_plugin(game.get("domain", "")):
        yield game["domain"]
    yield from filter(None, map(file_of, game.get("options", {}).values()))
    # Held-out files run confined, but a gymnasium id with a colon imports a module.
    yield from (name for name in game.get("held_out") or () if ":" in name and not is_plugin(name))
    for side in side_tables(settings):
        yield from side["preload"]
    if "task" in settings and settings["task"]["format"] != "coevo":  # for ours, the worker itself is confined
        yield from settings["task"]["preload"]


def _identity(facts: Row) -> str:
    settings = {key: value for key, value in facts["settings"].items() if key not in _INCIDENTAL}
    return json.dumps([settings, facts["files"]], sort_keys=True)
