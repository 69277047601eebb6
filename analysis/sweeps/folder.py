"""A sweep's folder: its manifest, and the lock that keeps a second sweep out."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from filelock import lock_descriptor

from coevo import BadInput, RunFailed
from coevo.config import writing

from ..statistics.runs import MANIFEST, run_folders
from .plan import Job

_PATIENCE = 10  # seconds to wait for the runs of a killed sweep to stop
_RETRY_SECONDS = 0.1


@contextmanager
def claim(folder: Path, jobs: Sequence[Job]) -> Iterator[int]:
    """Make or reopen a sweep's folder, lock it, and write its manifest.

    Yields:
        The lock's file descriptor. The runs inherit it, so that it lasts until the last of them has stopped.

    Raises:
        BadInput: The folder holds something other than these jobs' runs, or another sweep is writing to it.
        RunFailed: Its file system has no locks.
    """
    manifest = folder / MANIFEST
    if folder.exists() and not manifest.exists() and not _is_empty_folder(folder):
        raise BadInput(f"{folder} already exists and is not a sweep or an empty folder; choose another --out")
    if strays := set(run_folders(folder)) - {job.path for job in jobs}:
        raise BadInput(f"{min(strays)} is not part of this sweep; repeat the first command, or choose another --out")
    with writing("the output"):
        folder.mkdir(parents=True, exist_ok=True)
        file = manifest.open("a", encoding="utf-8")  # nothing may be erased before the lock is held
    with file:
        _lock(file, folder)
        file.truncate(0)
        folders = list(dict.fromkeys(job.variant.folder for job in jobs))
        print(json.dumps({"format": 1, "folders": folders}), file=file, flush=True)
        yield file.fileno()


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _lock(file: TextIO, folder: Path) -> None:
    """The lock is never released by name, which would take it from the runs too. It ends when all have closed it."""
    deadline = time.monotonic() + _PATIENCE
    try:
        while not lock_descriptor(file.fileno(), blocking=False):
            if time.monotonic() > deadline:
                raise BadInput(f"another sweep is writing to {folder}; wait for it to end, or stop it")
            time.sleep(_RETRY_SECONDS)
    except OSError as error:
        raise RunFailed(
            f"cannot lock {folder}: {error.strerror or error}; a sweep needs a file system that has locks (flock)"
        ) from None
