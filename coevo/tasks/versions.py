"""Replacing a live file or folder with a new version, and keeping the old one so that it can be restored.

Version N is built whole in `.NAME.versions/N/NAME`, and then changes places with the live one in three steps:

1. The live version is set aside as `N/.aside`. A folder is moved there. A file is copied, so it is never missing.
2. The new version is renamed to the live path. With this rename the promotion has happened.
3. `N/.aside` is renamed to `N/NAME`.

So a kill loses nothing: the next promotion finds `.aside`, and takes step 1 back or does step 3. A note in N has the
hashes of the changed files before and after, which tell whether N holds the old version or a new one that was never
used. Undoing a promotion installs one more version, which has the old files back and all else as it is now.
"""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from coevo.config.copies import walk
from coevo.config.documents import parse_json
from coevo.config.files import writing
from coevo.errors import BadInput, RunFailed
from coevo.records import Row, digest

_NOTE = ".promotion.json"
_ASIDE = ".aside"
_DRAFT = ".draft"
_LOCK = ".lock"

_Content = str | Path | None  # what a file is to become: this text, a copy of this file, or nothing


def fingerprint(path: Path) -> str:
    """A hash of what a run would read in the file or folder `path`. Hidden files and caches do not count."""
    files = walk(path) if path.is_dir() else [path]
    return digest([(str(file), _hash(file)) for file in files])


class Versions:
    """The history of a live program.

    Args:
        live: The file or folder that is in use. Its versions are kept beside it, in `home`.
    """

    def __init__(self, live: Path) -> None:
        self.live = live
        self.home = live.with_name(f".{live.name}.versions")

    def recover(self) -> None:
        """Finish or take back a promotion that was killed midway."""
        if self._set_aside():
            with self._locked():
                self._recover()

    def install(self, changes: Mapping[str, str | None], before: str, note: Row) -> Path:
        """Replace the live program with a changed copy.

        Args:
            changes: The new text of each file that changes, or None to remove it. A lone file has the empty name.
            before: The `fingerprint` of the live program when it was scored.
            note: What to record about this promotion. `undo` returns it.

        Returns:
            Where the old version is kept.

        Raises:
            BadInput: The live program no longer has that fingerprint, or cannot be written.
            RunFailed: The versions cannot be locked, or the disk fails.
        """
        with self._locked():
            self._recover()
            return self._install(changes, before, note)

    def undo(self) -> tuple[Path, Row]:
        """Restore the files that the latest promotion changed. Each further call goes back one more promotion.

        Returns:
            Where the version that was live until now is kept, and the note of the promotion that was undone.

        Raises:
            BadInput: There is no promotion to undo, or its old version has been changed since.
            RunFailed: The versions cannot be locked, or the disk fails.
        """
        if not self.home.is_dir():
            raise self._nothing_to_undo()
        with self._locked():
            self._recover()
            number, note = self._latest_promotion()
            kept = self._kept(number)
            changes = {name: kept / name if existed else None for name, existed in note["before"].items()}
            return self._install(changes, fingerprint(self.live), {"undoes": number}), note

    def _latest_promotion(self) -> tuple[int, Row]:
        """The number and the note of the latest promotion that has happened and has not been undone."""
        undone = set()
        for number in sorted(self._numbers(), reverse=True):
            kept = self._kept(number)
            try:
                note = parse_json(kept.with_name(_NOTE).read_text("utf-8"), _NOTE)
                states = _states(kept, note["before"])
            except (OSError, ValueError, LookupError, TypeError):
                raise BadInput(f"{kept.parent} is damaged; restore {self.live} by hand") from None
            holds_old_version = states == note["before"]
            if "undoes" in note:
                if holds_old_version:
                    undone.add(note["undoes"])
                continue
            never_happened = states == note["after"]
            if number in undone or never_happened:
                continue
            if not holds_old_version:
                raise BadInput(f"the old version in {kept} has been edited; restore {self.live} by hand")
            return number, note
        raise self._nothing_to_undo()

    def _nothing_to_undo(self) -> BadInput:
        return BadInput(f"{self.live} has no promotion to undo")

    def _install(self, changes: Mapping[str, _Content], before: str, note: Row) -> Path:
        draft = self._draft(changes, note)
        if fingerprint(self.live) != before:
            raise BadInput(f"{self.live} was changed meanwhile; nothing was replaced")
        kept = self._kept(max(self._numbers(), default=0) + 1)
        draft.rename(kept.parent)
        self._exchange(kept)
        return kept

    def _draft(self, changes: Mapping[str, _Content], note: Row) -> Path:
        """Build a version's folder, with the changed copy and its note, and flush it to the disk."""
        draft = self.home / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        new = draft / self.live.name
        if self.live.is_dir():
            shutil.copytree(self.live, new, symlinks=True)
        else:
            shutil.copy2(self.live, new)
        # Removals come first, since a new folder may take the name of a removed file.
        for name in sorted(changes, key=lambda name: changes[name] is not None):
            _change(new, name, changes[name])
        note = note | {"before": _states(self.live, changes), "after": _states(new, changes)}
        (draft / _NOTE).write_text(json.dumps(note, indent=1) + "\n", "utf-8")
        for path in (draft, *draft.rglob("*")):
            _flush(path)
        return draft

    def _exchange(self, new: Path) -> None:
        """Let `new` and the live version change places, in the three steps at the top of this file."""
        aside = new.with_name(_ASIDE)
        try:
            if self.live.is_dir():
                self.live.rename(aside)
            else:
                shutil.copy2(self.live, aside)
                _flush(aside)
            new.replace(self.live)
        finally:
            self._recover()  # step 3, or after an error the reverse of step 1
        for folder in (self.live.parent, new.parent, self.home):
            _flush(folder)

    def _recover(self) -> None:
        """Put a version that has been set aside where it belongs. The caller holds the lock."""
        for aside in self._set_aside():
            kept = aside.with_name(self.live.name)
            if not self.live.exists():  # a folder after step 1
                aside.rename(self.live)
            elif not kept.exists():  # after step 2
                aside.rename(kept)
            elif aside.is_file():  # a file during or after step 1, so this is only a copy
                aside.unlink()
            else:
                raise BadInput(
                    f"an interrupted promotion moved {self.live} to {aside}, and something has taken its place; "
                    "move away the one that you do not want"
                )

    def _set_aside(self) -> list[Path]:
        return list(self.home.glob(f"*/{_ASIDE}"))

    def _numbers(self) -> list[int]:
        return [int(path.name) for path in self.home.glob("*") if path.name.isdecimal()]

    def _kept(self, number: int) -> Path:
        return self.home / str(number) / self.live.name

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        # The kernel frees its lock when the holder is killed. The marker file that filelock would use on a file system
        # without such locks can outlive its holder, and the next promotion would wait for it.
        lock = FileLock(self.home / _LOCK, fallback_to_soft=False)
        with writing(self.home):
            self.home.mkdir(exist_ok=True)
            try:
                held = lock.acquire()
            except OSError as error:
                reason = error.strerror or error
                raise RunFailed(f"cannot lock {lock.lock_file}: {reason}; nothing was replaced") from None
            with held:
                yield


def _hash(file: Path) -> str | None:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None


def _states(root: Path, names: Iterable[str]) -> dict[str, str | None]:
    """For each name under `root`: the file's hash, or where the link points, or None if there is no such file."""
    states = {}
    for name in names:
        path = root / name
        states[name] = _hash(path) if not path.is_symlink() else f"a link to {path.readlink()}"
    return states


def _change(root: Path, name: str, content: _Content) -> None:
    """Change one file. New text keeps the file's permissions and line ends. Nothing is written through a link."""
    path = root / name
    for parent in path.parents:
        if parent.is_relative_to(root) and parent.is_symlink():
            raise BadInput(
                f"{name} would change, but {parent.name} is a link to a folder elsewhere; nothing was replaced"
            )
    mode = None
    newline = "\n"
    if path.exists():
        mode = path.stat().st_mode
        if b"\r\n" in path.read_bytes():
            newline = "\r\n"
    path.unlink(missing_ok=True)
    if content is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        shutil.copy2(content, path, follow_symlinks=False)
        return
    path.write_text(content, "utf-8", newline=newline)
    if mode is not None:
        path.chmod(mode)


def _flush(path: Path) -> None:
    if path.is_symlink():
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
