"""Whether a run's or record's code may be executed unconfined: only if the user made it, or has said so.

Trust goes by content, so it follows a run that is moved, and ends for one that is altered. The argument `facts` is a
run's facts or a record, of which `settings` and `files` count. The argument `path` names it in messages.
"""

import json
import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from coevo.config import home
from coevo.config.copies import named_paths, plug_ins
from coevo.config.plugins import file_of, is_plugin
from coevo.config.settings import side_tables
from coevo.errors import BadInput
from coevo.records import Row

_INCIDENTAL = ("budget", "model", "output")  # settings that may change without ending the trust


class Untrusted(BadInput):
    """Someone else's run or record needs something that cannot be done confined."""


def refusal(path: Path, what: str) -> Untrusted:
    """The error for a run that is not trusted. `what` goes on from its path, as in "would read FILE"."""
    return Untrusted(f"{path} {what}, and is not known to be yours. {advice(path)}")


def advice(path: Path) -> str:
    """A sentence that says how to trust it."""
    return f"If you trust it, run this once: coevo trust {shlex.quote(str(path))}"


def remember(facts: Row, surely: bool = False) -> None:
    """Trust it from now on. If that cannot be stored, it is an error only with `surely`."""
    home.mark("runs", _identity(facts), surely=surely)


def forget(facts: Row) -> None:
    """Trust it no longer."""
    home.unmark("runs", _identity(facts))


def is_known(facts: Row) -> bool:
    """Whether it is trusted."""
    return home.is_marked("runs", _identity(facts))


def check_paths(settings: Row, root: Path, path: Path) -> None:
    """Raise Untrusted unless the settings lead only to the run's own copies, which are below `root`."""
    for named in named_paths(settings):
        if not Path(os.path.realpath(named)).is_relative_to(root):
            raise refusal(path, f"would read {named}, of which it holds no copy")


def check_playing(settings: Row, confine: bool, path: Path) -> None:
    """Raise Untrusted unless the programs of a run with these settings can be executed wholly confined."""
    if not confine:
        raise refusal(path, "has code that would run unconfined with the sandbox off")
    _refuse_any(_unconfined_in_play(settings), path)


def check_searching(settings: Row, confine: bool, path: Path) -> None:
    """The same for its whole search, which must also use no memory or ratings file of the user's."""
    check_playing(settings, confine, path)
    searches = [settings["search"], *(side["search"] for side in side_tables(settings))]
    templates = [search["prompts"] for search in searches if search["prompts"]]
    _refuse_any([*plug_ins(settings), *templates], path)
    ratings = [search["elitist"]["ratings"] for search in searches]
    for file in (settings["memory"]["file"], *ratings):
        if file:
            raise refusal(path, f"would use the file {file}")


def _refuse_any(code: Iterable[str], path: Path) -> None:
    names = ", ".join(dict.fromkeys(Path(name).name for name in code))
    if names:
        raise refusal(path, f"has code that cannot all be confined ({names})")


def _unconfined_in_play(settings: Row) -> Iterator[str]:
    """The files and modules that executing its programs would load outside the sandbox."""
    game = settings.get("game", {})
    if is_plugin(game.get("domain", "")):
        yield game["domain"]
    for option in game.get("options", {}).values():
        if file := file_of(option):
            yield file
    for name in game.get("held_out") or ():
        # Held-out files run confined, but a gymnasium id with a colon imports a module.
        if ":" in name and not is_plugin(name):
            yield name
    for side in side_tables(settings):
        yield from side["preload"]
    if "task" in settings and settings["task"]["format"] != "coevo":  # for ours, the worker itself is confined
        yield from settings["task"]["preload"]


def _identity(facts: Row) -> str:
    settings = {key: value for key, value in facts["settings"].items() if key not in _INCIDENTAL}
    return json.dumps([settings, facts["files"]], sort_keys=True)
