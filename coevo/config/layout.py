"""Laying an experiment's files out again somewhere else. Each goes to its whole path, below a new root.

See copies.py for what a `manifest` holds. `facts` are a run's `settings`, its manifest `files`, and its `listings`.
"""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coevo.config.copies import common_root, hash_of, is_plain, named_paths, root_of
from coevo.config.plugins import is_plugin
from coevo.errors import BadInput
from coevo.records import Row


def below(root: Path, path: str | Path) -> Path:
    """Where the absolute `path` goes under `root`. Raises BadInput if it is relative, or would lead outside."""
    inner = str(path)[1:]
    if not (str(path).startswith("/") and is_plain(inner)):
        raise BadInput(f"{str(path)!r} is no path for a file of an experiment")
    return root / inner


def lay_out(manifest: list[Row], copies: Mapping[str, bytes], root: Path) -> dict[str, str]:
    """Write a run's files below a root. A file that has no copy becomes a link to the original.

    Args:
        manifest: The run's.
        copies: The contents of those that have a copy, by name.
        root: An empty folder.

    Returns:
        Where each original file and folder now is, as `relocated` takes it.

    Raises:
        BadInput: A file has no copy, and its original has changed.
    """
    for entry in manifest:
        original = Path(entry["path"])
        place = below(root, entry["path"])
        place.parent.mkdir(parents=True, exist_ok=True)
        if entry["name"] in copies:
            with place.open("xb") as file:
                file.write(copies[entry["name"]])
            place.chmod(0o700)  # it may be a script
        elif entry.get("read") or hash_of(original) == entry["sha256"]:
            place.symlink_to(original)
        else:
            raise no_copy(original)
    originals = [Path(entry["path"]) for entry in manifest]
    return {str(path): str(below(root, path)) for file in originals for path in (file, *file.parents)}


def no_copy(path: str | Path) -> BadInput:
    """The error for a `path` whose original is needed, and is no longer as it was."""
    return BadInput(f"{path} has changed or is missing, and only its hash was kept; put it back as it was")


def add_unread(facts: Row, root: Path) -> None:
    """Link what else lies beside the originals, since the evaluator may yet come to read it.

    Nothing is added to a folder that the settings name, and nothing new to one that the evaluator has listed.

    Args:
        facts: The run's.
        root: Where its files have been laid out.
    """
    manifest = facts["files"]
    files = [Path(entry["path"]) for entry in manifest]
    top = common_root(files)
    home = root_of(manifest)
    listings = {home / name: listed for name, listed in facts.get("listings", {}).items()}
    named_files = [Path(entry["path"]) for entry in manifest if not entry.get("read")]
    kept_whole = set(named_paths(facts["settings"])) & _folders_above(named_files)
    for folder in _folders_above(files):
        if folder.is_relative_to(top) and kept_whole.isdisjoint((folder, *folder.parents)):
            with contextlib.suppress(OSError):  # it may be gone
                _link_missing(folder, listings.get(folder), root)


def _folders_above(files: list[Path]) -> set[Path]:
    return {folder for file in files for folder in file.parents}


def _link_missing(folder: Path, listed: list[str] | None, root: Path) -> None:
    for path in folder.iterdir():
        is_new = listed is not None and path.name not in listed
        if not (is_new or os.path.lexists(below(root, path))):
            below(root, path).symlink_to(path)


def add_listed(facts: Row, root: Path) -> None:
    """Make an empty file for each that the evaluator has seen in a folder, and never opened.

    Args:
        facts: The run's.
        root: Where its files have been laid out.
    """
    home = root_of(facts["files"])
    for name, listed in facts.get("listings", {}).items():
        for file in listed:
            place = below(root, home / name / file)
            # Through a link, it would be made among the originals.
            if not os.path.lexists(place) and place.resolve().is_relative_to(root):
                with contextlib.suppress(OSError):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    place.touch()


def places(manifest: list[Row], root: Path) -> dict[str, str]:
    """Where each original file and folder would be, as `relocated` takes it.

    Args:
        manifest: A run's.
        root: The folder to which its names are to be relative.
    """
    moved = {}
    for entry in manifest:
        original = Path(entry["path"])
        name = Path(entry["name"])
        for old, new in zip((original, *original.parents), (name, *name.parents), strict=False):
            moved[str(old)] = str(root / new)
    return moved


def relocated(value: Any, moved: Mapping[str, str]) -> Any:
    """Settings, with their paths changed.

    Args:
        value: Plain settings, or any part of them.
        moved: The new path for each old one. Other texts stay as they are.
    """
    if isinstance(value, dict):
        return {relocated(key, moved): relocated(item, moved) for key, item in value.items()}
    if isinstance(value, list):
        return [relocated(item, moved) for item in value]
    if not (isinstance(value, str) and value.startswith("/")):
        return value
    path, colon, name = value.rpartition(":") if is_plugin(value) else (value, "", "")
    plain = os.path.normpath(path)
    if plain == "/" or plain not in moved:
        return value
    return moved[plain] + colon + name
