"""From an experiment's name and the overrides to checked settings. The commands come in here."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coevo.config.completing import complete
from coevo.config.documents import parse_toml
from coevo.config.files import read_text
from coevo.config.layers import Layer, merge, nested
from coevo.config.locating import FILE_NAME, locate
from coevo.config.notes import on_idle_settings, on_shadowed_overrides
from coevo.config.overriding import override
from coevo.config.peer import Peer
from coevo.config.schema import anchor
from coevo.config.settings import MEMORY_FILE, AnySettings, GameSettings
from coevo.config.validation import validate
from coevo.errors import BadInput


@dataclass(frozen=True)
class Experiment:
    """An experiment that is ready to run.

    Attributes:
        name: That of its folder, or of its file.
        settings: With every default filled in, and every path absolute.
        notes: For the user, on settings that do not apply.
        file: The one that the settings came from.
        keys: The API keys that stand in a peer's config, which must be kept out of the run.
    """

    name: str
    settings: AnySettings
    notes: list[str]
    file: Path | None = None
    keys: list[str] = field(default_factory=list, repr=False)


def load(experiment: str | os.PathLike[str], overrides: Mapping[str, Any]) -> Experiment:
    """Read and check an experiment.

    Lowest first, a setting comes from the method's preset, the file, its [offline] table when there is no model, and
    the overrides.

    Args:
        experiment: A file, a folder, or a shipped experiment's name. Its paths are relative to its folder.
        overrides: Values by dotted key. Their paths are relative to the working folder.

    Raises:
        BadInput: It cannot be found or read, or a setting is wrong.
    """
    path, peer = locate(os.fspath(experiment), overrides.get("task.seed"))
    folder = path if path.is_dir() else path.parent
    given = anchor(nested(overrides), Path())  # before merging, after which all relative paths are the file's
    written = peer.layer_under(given) if peer else _read(path)
    name = folder.resolve().name if peer or path.name == FILE_NAME else path.stem
    settings = _with_memory(_stack(written, given, folder), name)

    idle = on_idle_settings(settings, given)
    if peer:
        return Experiment(
            name, settings, _peer_notes(peer, settings, overrides) + idle, folder / peer.config, peer.keys
        )
    shadowed = on_shadowed_overrides(settings, given) if isinstance(settings, GameSettings) else []
    return Experiment(name, settings, shadowed + idle, path)


def limits(overrides: Mapping[str, Any]) -> Layer:
    """The keys of [limits] that some overrides name, checked.

    Args:
        overrides: Values by dotted key.

    Raises:
        BadInput: One is wrong, or is of another table.
    """
    for key in overrides:
        if not key.startswith("limits."):
            raise BadInput(f"only limits.seconds and limits.memory_mb can be set here, not {key}")
    settings = validate(merge({"game": {"domain": "any"}}, nested(overrides)))
    return settings.limits.model_dump(exclude_unset=True)


def _read(path: Path) -> Layer:
    try:
        written = parse_toml(read_text(path, "the experiment"), str(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    if "sweep" in written:
        raise BadInput(f"{path} describes a sweep; start it with coevo sweep")
    return written


def _stack(written: Layer, given: Layer, folder: Path) -> AnySettings:
    written = dict(written)
    offline = written.pop("offline", {})
    if not isinstance(offline, dict):
        raise BadInput("offline must be a table of settings, such as [offline.search]")
    settings = complete(override(written, given), folder)
    without_model = complete(override(merge(written, offline), given), folder)  # checked even when it is not used
    return without_model if settings.model.offline else settings


def _with_memory(settings: AnySettings, name: str) -> AnySettings:
    """The defaults that depend on where a run begins are fixed, so that it can be resumed from anywhere."""
    if not settings.remembers:
        return settings
    memory = settings.memory
    fixed = {"file": memory.file or str(Path(MEMORY_FILE).absolute()), "task": memory.task or name}
    return settings.model_copy(update={"memory": memory.model_copy(update=fixed)})


def _peer_notes(peer: Peer, settings: AnySettings, overrides: Mapping[str, Any]) -> list[str]:
    overridden = list(overrides)
    if settings.model.offline:
        overridden.append("model")
    if "search.generations" in overrides:
        overridden.append("search.proposals")
    return peer.notes(overridden)
