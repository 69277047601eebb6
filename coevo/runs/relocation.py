"""Executing a stored experiment again from its copies, which are laid out in a scratch folder."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from coevo.config import copies, layout
from coevo.config.settings import Settings
from coevo.errors import BadInput
from coevo.records import Row
from coevo.runs import trust

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Provenance:
    """Where an experiment that is executed again comes from.

    Attributes:
        path: The run or the record.
        trusted: Whether its code may run unconfined.
        root: The folder below which its copies are laid out, or None if the original files serve.
    """

    path: Path
    trusted: bool
    root: Path | None = None


@contextmanager
def scratch_root() -> Iterator[Path]:
    """An empty folder, which is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="coevo-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def on_run_copies(settings: S, facts: Row, provenance: Provenance) -> S:
    """As `on_copies`, for going on with a run. Raises BadInput unless each file is as the run first saw it."""
    if provenance.trusted:
        for entry in facts["files"]:
            if not entry["copy"] and copies.has_changed(entry):
                raise layout.no_copy(entry["path"])
    contents = copies.contents(facts["files"], provenance.path)
    return on_copies(settings, facts, contents, provenance, with_neighbours=provenance.trusted)


def on_copies(
    settings: S, facts: Row, contents: Mapping[str, bytes], provenance: Provenance, with_neighbours: bool = False
) -> S:
    """Lay out an experiment's copies, and return settings that lead to them.

    Args:
        settings: With the paths of the original files.
        facts: A run's, or a record.
        contents: The copies, by name.
        provenance: It must have a `root`.
        with_neighbours: Whether what lies beside the originals can be read beside the copies too.

    Raises:
        BadInput: A file's name leads out of the root, or an untrusted experiment would read a file of the user's.
    """
    root = provenance.root
    assert root
    manifest = facts["files"]
    for entry in manifest:
        only_read_elsewhere = entry.get("read") and entry["name"] not in contents
        if not (copies.is_plain(entry["name"]) or only_read_elsewhere):
            raise BadInput(f"{entry['name']!r} is no name for a file of an experiment")
    if not provenance.trusted:
        for entry in manifest:
            if entry["name"] not in contents and not entry.get("read"):
                raise trust.refusal(provenance.path, f"would read {entry['path']}, of which it holds no copy")
        manifest = [entry for entry in manifest if entry["name"] in contents]
    new_paths = layout.lay_out(manifest, contents, root)
    relocated = layout.relocated(settings.model_dump(), new_paths)
    if with_neighbours:
        layout.add_unread(facts, root)
    layout.add_listed(facts, root)
    if not provenance.trusted:
        trust.check_paths(relocated, root, provenance.path)
    return type(settings).model_validate(relocated)
