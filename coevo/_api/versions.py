"""Replacing a live file or folder in one step, and keeping what it was.

Version N is built whole in `.NAME.versions/N`, and then exchanged with the live one. That exchange is the only change
of state: a promotion stands exactly if N holds what its note says was live. So a kill at any moment loses nothing.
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

from coevo._copies import files_of
from coevo._errors import BadInput
from coevo._files import writing
from coevo._records import Row, digest

_NOTE, _DRAFT, _ASIDE = ".promotion.json", ".draft", ".aside"


def fingerprint(path: Path) -> str:
    """Of what a run would read: hidden files and caches may come and go."""
    files = [file for file in files_of({"seed": str(path)}, None) if file.is_relative_to(path)]
    return digest([(str(file.relative_to(path)), hashlib.sha256(file.read_bytes()).hexdigest()) for file in files])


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
            shutil.rmtree(draft := self.home / _DRAFT, ignore_errors=True)
            draft.mkdir()
            new = draft / self.live.name
            if self.live.is_dir():
                shutil.copytree(self.live, new, symlinks=True)
            else:
                shutil.copy2(self.live, new)
            for name, text in sorted(changes.items(), key=lambda change: change[1] is not None):
                _change(new, name, text)
            (draft / _NOTE).write_text(json.dumps(note | {"before": before}, indent=1) + "\n", "utf-8")
            for path in (draft, *draft.rglob("*")):
                _flush(path)
            if fingerprint(self.live) != before:
                raise BadInput(f"{self.live} was changed while it was being compared; nothing was replaced")
            kept = draft.rename(self.home / str(max(self._numbers(), default=0) + 1)) / self.live.name
            self._exchange(kept)
        return kept

    def undo(self) -> tuple[Path, Row]:
        """Returns where the version that was live now is, and the note of the promotion that was taken back."""
        with self._locked() if self.home.is_dir() else contextlib.nullcontext():
            for number in sorted(self._numbers(), reverse=True):
                kept, note = self.home / str(number) / self.live.name, Row()
                with contextlib.suppress(OSError, ValueError):
                    note = json.loads(kept.with_name(_NOTE).read_bytes())
                if kept.exists() and fingerprint(kept) == note.get("before"):
                    self._exchange(kept)
                    return kept, note
        raise BadInput(f"{self.live} has no promotion to undo")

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


def _change(root: Path, name: str, text: str | None) -> None:
    """It keeps a file's permissions, and never writes through a link."""
    path = root / name
    if links := [parent for parent in path.parents if parent.is_relative_to(root) and parent.is_symlink()]:
        raise BadInput(
            f"{name} would change, but {links[0].name} is a link to a folder elsewhere; nothing was replaced"
        )
    mode = path.stat().st_mode if path.exists() else None
    path.unlink(missing_ok=True)
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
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
