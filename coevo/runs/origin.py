"""A stored experiment, made ready to execute again: from its own copies where need be, and as far as it is trusted."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from coevo.config import copies as _copies
from coevo.config import layout as _layout
from coevo.config.settings import Settings
from coevo.errors import BadInput
from coevo.records import Row
from coevo.runs import trust as _trust

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Origin:
    """Where an experiment that is executed again comes from."""

    path: Path  # of the run or record
    trusted: bool
    root: Path | None = None  # below which its copies are laid out; None if the originals serve


@contextmanager
def scratch_root() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="coevo-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def on_run_copies(settings: S, facts: Row, origin: Origin) -> S:
    """For going on with a run: each file is as the run first saw it, or else this raises BadInput."""
    assert origin.root
    for entry in facts["files"]:
        if origin.trusted and not entry["copy"] and _copies.has_changed(entry):
            raise _layout.no_copy(entry["path"])
    return on_copies(settings, facts, _copies.contents(facts["files"], origin.path), origin, beside=origin.trusted)


def on_copies(settings: S, facts: Row, copies: Mapping[str, bytes], origin: Origin, beside: bool = False) -> S:
    """Settings that point to the copies. With `beside`, what lies beside the originals can be read there too."""
    assert origin.root
    manifest = facts["files"]
    for entry in manifest:
        if not (_copies.is_plain(entry["name"]) or (entry.get("read") and entry["name"] not in copies)):
            raise BadInput(f"{entry['name']!r} is no name for a file of an experiment")
    if not origin.trusted:
        for entry in manifest:
            if entry["name"] not in copies and not entry.get("read"):
                raise _trust.refusal(origin.path, f"would read {entry['path']}, of which it holds no copy")
        manifest = [entry for entry in manifest if entry["name"] in copies]
    plain = _layout.relocated(settings.model_dump(), _layout.lay_out(manifest, copies, origin.root))
    if beside:
        _layout.add_unread(facts, origin.root)
    _layout.add_listed(facts, origin.root)
    if not origin.trusted:
        _trust.check_paths(plain, origin.root, origin.path)
    return type(settings).model_validate(plain)
