"""What a run stores of its experiment: the settings without their secrets, and the files that it names or reads."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from coevo.config import copies as _copies
from coevo.config import home as _home
from coevo.config import layout as _layout
from coevo.config import secrets as _secrets
from coevo.config.files import writing
from coevo.config.settings import Settings
from coevo.errors import BadInput
from coevo.records import Row
from coevo.runs import trust as _trust
from coevo.runs.store import Store
from coevo.runs.watcher import Seen, Watcher

COPIED_MB, IN_ALL_MB = 10, 50  # of a larger file, or once there is that much, a run keeps only the hash


def settings_facts(settings: Settings) -> Row:
    """What is withheld from them is sealed outside the run, where only its owner's resume finds it."""
    plain = json.loads(json.dumps(settings.model_dump()))
    public = _secrets.public(plain)
    return {"settings": public, "sealed": None if public == plain else _home.seal(plain["model"])}


def require_whole(settings: Settings, run: Path) -> None:
    """Before a model is called with a run's settings."""
    if not settings.model.offline and (keys := _secrets.withheld(settings.model_dump())):
        raise BadInput(
            f"the run in {run} holds only a part of {keys[0]}, since the rest may be a key; give it again with "
            + ("--base-url URL" if keys[0] == "model.base_url" else "--set, as `coevo show --json` lists it")
        )


def write_copies(copies: Mapping[str, bytes], run: Path) -> None:
    for name, data in copies.items():
        with writing(copy := run / _copies.FOLDER / name):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)


class Keeper:
    """It copies a file whole or not at all. Of one that holds any of the `secrets`, a run keeps only the hash.

    `facts` has the run's stored `settings`, and on a resume its `files` and `listings`. If the files in use are the
    run's own copies, they are laid out below `root`.
    """

    def __init__(
        self, store: Store, facts: Row, secrets: Sequence[str], say: Callable[[str], None], root: Path | None = None
    ) -> None:
        self._store, self._settings, self._say, self._root = store, facts["settings"], say, root
        self._secrets = [secret.encode() for secret in secrets]
        self._entries = {Path(entry["path"]): dict(entry) for entry in facts.get("files", ())}
        self._listings = dict(facts.get("listings", {}))
        self._base = _copies.root_of(facts.get("files", []))
        self._homes = _copies.homes(self._settings)
        self._private: Path | None = None
        self._room = IN_ALL_MB * 2**20 - sum(file.stat().st_size for file in (store.folder / _copies.FOLDER).rglob("*"))

    def begin(self, files: list[Path], private: Path | None) -> None:
        """Keep the files that a new run names. `private` holds its settings, with secrets among them."""
        self._base, self._private = _copies.common_root(files), private
        for file in sorted(files, key=lambda file: file.stat().st_size):
            self._entries[file] = self._entry(file, file, copy=True)

    def follow(self, watcher: Watcher) -> None:
        """Store the list of files, now and whenever the workers have read another."""
        inputs = {path: entry for path, entry in self._entries.items() if not entry.get("written")}
        # An earlier release altered some copies, so those have a hash of their own.
        hashes = {path: (self._root and entry["copy"]) or entry["sha256"] for path, entry in inputs.items()}
        watcher.expect({self._in_use(path): digest for path, digest in hashes.items()})
        watcher.report_to(self._add)

    def _add(self, seen: Seen) -> None:
        for file in seen.hashes.keys() - seen.outputs:
            path = self._original(file)
            if path not in self._entries and len(self._entries) < _copies.MAX_FILES:
                self._entries[path] = self._entry(path, file, copy=self._is_at_home(path)) | {"read": True}
        for path in self._entries.keys() & set(map(self._original, seen.outputs)):
            if self._entries[path].get("read"):
                self._entries[path]["written"] = True
        for folder, names in seen.listings.items():
            if self._is_at_home(path := self._original(folder)):
                self._listings.setdefault(str(path.relative_to(self._base)), names)
        files = list(self._entries.values())
        _trust.remember({"settings": self._settings, "files": files})
        self._store.set(files=files, listings=self._listings)

    def _entry(self, path: Path, file: Path, copy: bool) -> Row:
        """`file` is where the original `path` can be read now."""
        name = os.path.relpath(path, self._base)
        entry = {"path": str(path), "name": name, "sha256": _copies.hash_of(file), "copy": None}
        if not copy or file.stat().st_size > min(self._room, COPIED_MB * 2**20):
            return entry
        data = file.read_bytes()
        if path == self._private or any(secret in data for secret in self._secrets):
            self._say(f"Note: {path} holds a key, so the run keeps only its hash.")
            return entry
        self._room -= len(data)
        write_copies({name: data}, self._store.folder)
        return entry | {"copy": hashlib.sha256(data).hexdigest()}

    def _is_at_home(self, path: Path) -> bool:
        return path.is_relative_to(self._base) and any(path.is_relative_to(home) for home in self._homes)

    def _in_use(self, path: Path) -> Path:
        return _layout.below(self._root, path) if self._root else path

    def _original(self, file: Path) -> Path:
        return "/" / file.relative_to(self._root) if self._root and file.is_relative_to(self._root) else file


def refuse_keys_in_seed(settings: Row, files: list[Path], secrets: Sequence[str]) -> None:
    """A program's text is stored, shown and sent to the model."""
    seed = _copies.seed_path(settings)
    for file in files:
        is_program = seed and file.is_relative_to(seed) and file.stat().st_size <= COPIED_MB * 2**20
        if is_program and any(secret.encode() in file.read_bytes() for secret in secrets):
            raise BadInput(f"{file} holds your API key, which would be stored and shown; move it to .env")
