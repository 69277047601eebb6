"""Laying an experiment's files out again somewhere else. Each goes to its whole path, below a new root."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coevo.config import copies as _copies
from coevo.config.plugins import is_plugin
from coevo.errors import BadInput
from coevo.records import Row


def below(root: Path, path: str | Path) -> Path:
    inner = str(path)[1:]
    if not (str(path).startswith("/") and _copies.is_plain(inner)):
        raise BadInput(f"{str(path)!r} is no path for a file of an experiment")
    return root / inner


def lay_out(manifest: list[Row], copies: Mapping[str, bytes], root: Path) -> dict[str, str]:
    """Returns where each original file and folder now is. A file that has no copy becomes a link to the original."""
    for entry in manifest:
        original, place = Path(entry["path"]), below(root, entry["path"])
        place.parent.mkdir(parents=True, exist_ok=True)
        if entry["name"] in copies:
            with place.open("xb") as file:
                file.write(copies[entry["name"]])
            place.chmod(0o700)  # it may be a script
        elif entry.get("read") or _copies.hash_of(original) == entry["sha256"]:
            place.symlink_to(original)
        else:
            raise no_copy(original)
    originals = [Path(entry["path"]) for entry in manifest]
    return {str(path): str(below(root, path)) for file in originals for path in (file, *file.parents)}


def no_copy(path: str | Path) -> BadInput:
    return BadInput(f"{path} has changed or is missing, and only its hash was kept; put it back as it was")


def add_unread(facts: Row, root: Path) -> None:
    """Link what else lies beside the originals, since the evaluator may yet come to read it.

    A folder that the run knows whole gets nothing that is new.
    """
    files = [Path(entry["path"]) for entry in facts["files"]]
    top, home = _copies.common_root(files), _copies.root_of(facts["files"])
    listings = {home / name: listed for name, listed in facts.get("listings", {}).items()}
    named = [Path(entry["path"]) for entry in facts["files"] if not entry.get("read")]
    whole = set(_copies.named_paths(facts["settings"])) & {folder for file in named for folder in file.parents}
    for folder in {folder for file in files for folder in file.parents if folder.is_relative_to(top)}:
        if whole.isdisjoint((folder, *folder.parents)):
            with contextlib.suppress(OSError):  # it may be gone
                for path in folder.iterdir():
                    is_new = folder in listings and path.name not in listings[folder]
                    if not (is_new or os.path.lexists(below(root, path))):
                        below(root, path).symlink_to(path)


def add_listed(facts: Row, root: Path) -> None:
    """An empty file for each that the evaluator has seen in a folder, and never opened."""
    home = _copies.root_of(facts["files"])
    for name, listed in facts.get("listings", {}).items():
        for place in (below(root, home / name / file) for file in listed):
            # Through a link, it would be made among the originals.
            if not os.path.lexists(place) and place.resolve().is_relative_to(root):
                with contextlib.suppress(OSError):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    place.touch()


def places(manifest: list[Row], root: Path) -> dict[str, str]:
    """Where each original file and folder would be, if the folder that they are named from were `root`."""
    pairs = [(Path(entry["path"]), Path(entry["name"])) for entry in manifest]
    return {
        str(old): str(root / new)
        for original, name in pairs
        for old, new in zip((original, *original.parents), (name, *name.parents), strict=False)
    }


def relocated(value: Any, moved: Mapping[str, str]) -> Any:
    """Settings, with their paths as `moved` says."""
    if isinstance(value, dict):
        return {relocated(key, moved): relocated(item, moved) for key, item in value.items()}
    if isinstance(value, list):
        return [relocated(item, moved) for item in value]
    if not (isinstance(value, str) and value.startswith("/")):
        return value
    path, colon, name = value.rpartition(":") if is_plugin(value) else (value, "", "")
    return moved[plain] + colon + name if (plain := os.path.normpath(path)) in moved and plain != "/" else value
