"""Keeping copies of the files that an experiment names or reads, so that its run can go on without the originals."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from coevo.config import copies, layout
from coevo.config.files import writing
from coevo.errors import BadInput
from coevo.records import Row
from coevo.runs import trust
from coevo.runs.store import Store
from coevo.runs.watcher import Seen, Watcher

# Of a larger file, or once the copies take up this much, a run keeps only the hash.
_MOST_BYTES_A_FILE = 10 * 2**20
_MOST_BYTES_IN_ALL = 50 * 2**20


def write_copies(contents: Mapping[str, bytes], folder: Path) -> None:
    """Write these copies, given by name, into the run in `folder`."""
    for name, data in contents.items():
        path = folder / copies.FOLDER / name
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def refuse_keys_in_seed(settings: Row, files: Sequence[Path], secrets: Sequence[str]) -> None:
    """Raise BadInput if one of the seed's `files` holds a secret. A program is stored, shown and sent to the model."""
    seed = copies.seed_path(settings)
    if not seed:
        return
    for file in files:
        is_program = file.is_relative_to(seed) and file.stat().st_size <= _MOST_BYTES_A_FILE
        if is_program and any(secret.encode() in file.read_bytes() for secret in secrets):
            raise BadInput(f"{file} holds your API key, which would be stored and shown; move it to .env")


class Keeper:
    """It keeps a run's copies, and its facts `files` and `listings`. A file is copied whole or not at all.

    Args:
        store: The run's.
        facts: The stored `settings`, and on a resume also `files` and `listings`.
        secrets: Of a file that holds any of these, only the hash is kept.
        say: Tells the user so.
        root: If the files in use are the run's own copies, the folder below which they are laid out.
    """

    def __init__(
        self, store: Store, facts: Row, secrets: Sequence[str], say: Callable[[str], None], root: Path | None = None
    ) -> None:
        self._store = store
        self._settings = facts["settings"]
        self._secrets = [secret.encode() for secret in secrets]
        self._say = say
        self._root = root
        self._entries = {Path(entry["path"]): dict(entry) for entry in facts.get("files", ())}  # by original path
        self._listings = dict(facts.get("listings", {}))
        self._base = copies.root_of(facts.get("files", []))  # which the copies' names are relative to
        self._homes = copies.homes(self._settings)
        self._private: Path | None = None
        copied = sum(file.stat().st_size for file in (store.folder / copies.FOLDER).rglob("*"))
        self._bytes_left = _MOST_BYTES_IN_ALL - copied

    def begin(self, files: list[Path], private: Path | None) -> None:
        """Copy the `files` that a new run names, the smallest first. `private` is one that is known to hold secrets."""
        self._base = copies.common_root(files)
        self._private = private
        for file in sorted(files, key=lambda file: file.stat().st_size):
            self._entries[file] = self._keep(file, file, copy=True)

    def follow(self, watcher: Watcher) -> None:
        """Have the watcher hold the files to their hashes. Store their list, now and whenever it sees another."""
        hashes = {}
        for path, entry in self._entries.items():
            if entry.get("written"):
                continue
            # An earlier release altered some copies, so those have a hash of their own.
            copy_is_in_use = self._root and entry["copy"]
            hashes[self._in_use(path)] = entry["copy"] if copy_is_in_use else entry["sha256"]
        watcher.expect(hashes)
        watcher.report_to(self._update)

    def _update(self, seen: Seen) -> None:
        self._add_files_read(seen)
        self._mark_files_written(seen)
        self._add_listings(seen)
        files = list(self._entries.values())
        trust.remember({"settings": self._settings, "files": files})  # trust goes by content, which has just changed
        self._store.set(files=files, listings=self._listings)

    def _add_files_read(self, seen: Seen) -> None:
        for file in seen.hashes.keys() - seen.outputs:
            original = self._original(file)
            if original not in self._entries and len(self._entries) < copies.MAX_FILES:
                entry = self._keep(original, file, copy=self._is_of_the_experiment(original))
                self._entries[original] = entry | {"read": True}

    def _mark_files_written(self, seen: Seen) -> None:
        for file in seen.outputs:
            entry = self._entries.get(self._original(file))
            if entry and entry.get("read"):
                entry["written"] = True

    def _add_listings(self, seen: Seen) -> None:
        for folder, names in seen.listings.items():
            original = self._original(folder)
            if self._is_of_the_experiment(original):
                self._listings.setdefault(str(original.relative_to(self._base)), names)

    def _keep(self, original: Path, file: Path, copy: bool) -> Row:
        """The entry in `files` for `original`, which can now be read at `file`. With `copy`, it is copied if safe."""
        name = os.path.relpath(original, self._base)
        entry = {"path": str(original), "name": name, "sha256": copies.hash_of(file), "copy": None}
        if not copy or file.stat().st_size > min(self._bytes_left, _MOST_BYTES_A_FILE):
            return entry
        data = file.read_bytes()
        if original == self._private or any(secret in data for secret in self._secrets):
            self._say(f"Note: {original} holds a key, so the run keeps only its hash.")
            return entry
        self._bytes_left -= len(data)
        write_copies({name: data}, self._store.folder)
        return entry | {"copy": hashlib.sha256(data).hexdigest()}

    def _is_of_the_experiment(self, path: Path) -> bool:
        return path.is_relative_to(self._base) and any(path.is_relative_to(home) for home in self._homes)

    def _in_use(self, original: Path) -> Path:
        return layout.below(self._root, original) if self._root else original

    def _original(self, file: Path) -> Path:
        if self._root and file.is_relative_to(self._root):
            return "/" / file.relative_to(self._root)
        return file
