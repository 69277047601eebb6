"""Replacing a live file or folder in one step, and keeping what it was.

Version N is built whole in `.NAME.versions/N`, and then exchanged with the live one. That exchange is the only change
of state: it has happened exactly if the files that were to change are in N as they were. So a kill loses nothing.
Undoing is one more version, which has the old files back and all else as it is now.
"""

import contextlib
import ctypes
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from coevo.config.copies import walk
from coevo.config.documents import parse_json
from coevo.config.files import writing
from coevo.errors import BadInput
from coevo.records import Row, digest

_NOTE, _DRAFT, _ASIDE = ".promotion.json", ".draft", ".aside"


def fingerprint(path: Path) -> str:
    """Of what a run would read: hidden files and caches may come and go."""
    return digest([(str(file), _hash(file)) for file in (walk(path) if path.is_dir() else [path])])


class Versions:
    def __init__(self, live: Path) -> None:
        self.live, self.home = live, live.with_name(f".{live.name}.versions")

    def recover(self) -> None:
        if self.home.is_dir() and any(self.home.glob(f"*/{_ASIDE}")):
            with self._locked():
                pass

    def install(self, changes: Mapping[str, str | None], before: str, note: Row) -> Path:
        """Write the files, or with None remove them; a lone file's name is empty. Returns where the old version is."""
        with self._locked():
            return self._install(changes, before, note)

    def undo(self) -> tuple[Path, Row]:
        """Returns where the version that was live now is, and the note of the promotion that was taken back."""
        with self._locked() if self.home.is_dir() else contextlib.nullcontext():
            undone = set()
            for number in sorted(self._numbers(), reverse=True):
                kept = self.home / str(number) / self.live.name
                try:
                    note = parse_json(kept.with_name(_NOTE).read_text("utf-8"), _NOTE)
                    states = {name: _hash(kept / name, follow=False) for name in note["before"]}
                except (OSError, ValueError, LookupError, TypeError):
                    raise BadInput(f"{kept.parent} is damaged; restore {self.live} by hand") from None
                if "undoes" in note:
                    happened = states == note["before"]
                    undone.add(note["undoes"] if happened else None)
                elif number not in undone and states != note["after"]:
                    if states != note["before"]:
                        raise BadInput(f"the old version in {kept} has been edited; restore {self.live} by hand")
                    changes = {name: kept / name if state else None for name, state in states.items()}
                    return self._install(changes, fingerprint(self.live), {"undoes": number}), note
        raise BadInput(f"{self.live} has no promotion to undo")

    def _install(self, changes: Mapping[str, str | Path | None], before: str, note: Row) -> Path:
        shutil.rmtree(draft := self.home / _DRAFT, ignore_errors=True)
        draft.mkdir()
        new = draft / self.live.name
        if self.live.is_dir():
            shutil.copytree(self.live, new, symlinks=True)
        else:
            shutil.copy2(self.live, new)
        for name, text in sorted(changes.items(), key=lambda change: change[1] is not None):
            _change(new, name, text)
        places = {"before": self.live, "after": new}
        note = note | {
            key: {name: _hash(root / name, follow=False) for name in changes} for key, root in places.items()
        }
        (draft / _NOTE).write_text(json.dumps(note, indent=1) + "\n", "utf-8")
        for path in (draft, *draft.rglob("*")):
            _flush(path)
        if fingerprint(self.live) != before:
            raise BadInput(f"{self.live} was changed meanwhile; nothing was replaced")
        kept = draft.rename(self.home / str(max(self._numbers(), default=0) + 1)) / self.live.name
        self._exchange(kept)
        return kept

    def _numbers(self) -> list[int]:
        return [int(path.name) for path in self.home.glob("*") if path.name.isdecimal()]

    def _exchange(self, kept: Path) -> None:
        if not _swapped(self.live, kept):  # for an instant a folder is missing; a file never is
            aside = kept.with_name(_ASIDE)
            if self.live.is_dir():
                self.live.rename(aside)
            else:
                _flush(Path(shutil.copy2(self.live, aside)))
            try:
                kept.replace(self.live)
            finally:
                self._settle(aside)
        for folder in (self.live.parent, kept.parent, self.home):
            _flush(folder)

    def _settle(self, aside: Path) -> None:
        """Finish an exchange in three steps, or take it back."""
        if empty := next((path for path in (self.live, aside.with_name(self.live.name)) if not path.exists()), None):
            aside.rename(empty)
        elif aside.is_file():
            aside.unlink()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with writing(self.home), contextlib.ExitStack() as stack:
            self.home.mkdir(exist_ok=True)
            stack.callback(os.close, handle := os.open(self.home, os.O_RDONLY))
            with contextlib.suppress(OSError):  # not every file system has locks
                fcntl.flock(handle, fcntl.LOCK_EX)
            for aside in self.home.glob(f"*/{_ASIDE}"):
                self._settle(aside)
            yield


def _hash(path: Path, follow: bool = True) -> str | None:
    if path.is_symlink() and not follow:
        return f"a link to {path.readlink()}"
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _change(root: Path, name: str, text: str | Path | None) -> None:
    """New text, or a copy of a file. It keeps permissions and line ends, and never writes through a link."""
    path = root / name
    if links := [parent for parent in path.parents if parent.is_relative_to(root) and parent.is_symlink()]:
        raise BadInput(
            f"{name} would change, but {links[0].name} is a link to a folder elsewhere; nothing was replaced"
        )
    mode, ends = (path.stat().st_mode, b"\r\n" in path.read_bytes()) if path.exists() else (None, False)
    path.unlink(missing_ok=True)
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(text, Path):
        shutil.copy2(text, path, follow_symlinks=False)
    elif text is not None:
        path.write_text(text, "utf-8", newline="\r\n" if ends else "\n")
        if mode is not None:
            path.chmod(mode)


def _swapped(first: Path, second: Path) -> bool:
    """In one step, on Linux and macOS; False on a file system that cannot, such as NFS."""
    libc, names, here, exchange = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second)), -100, 2
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(here, names[0], here, names[1], exchange)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(*names, exchange)


def _flush(path: Path) -> None:
    if not path.is_symlink():
        with contextlib.ExitStack() as stack:
            stack.callback(os.close, handle := os.open(path, os.O_RDONLY))
            os.fsync(handle)
