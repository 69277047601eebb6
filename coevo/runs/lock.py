"""The lock that gives a run one writer, and tells a run that is going on from one that was killed.

It is a `flock` on the run's folder itself. So it adds no file to the run, and it ends with the process that holds it,
however that ends.
"""

import fcntl
import os
import time
from pathlib import Path

from coevo.errors import BadInput, RunFailed

_PATIENCE = 1.0  # seconds. A reader holds the lock for an instant.
_RETRY_SECONDS = 0.05


def lock_for_writing(folder: Path) -> int:
    """Make the folder if need be, and lock it.

    Returns:
        A file descriptor. Closing it releases the lock.

    Raises:
        BadInput: The folder cannot be made, or another process is writing to it.
        RunFailed: Its file system has no locks.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"cannot write a run to {folder}: {error.strerror}") from None
    try:
        _acquire(descriptor, folder)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def has_writer(folder: Path) -> bool:
    """Whether a process holds the folder's lock. It works in a read-only folder.

    Raises:
        OSError: The folder cannot be opened, or its file system has no locks.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # filelock has only exclusive locks on a descriptor, with which two readers would take each other for writers.
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _acquire(descriptor: int, folder: Path) -> None:
    from filelock import lock_descriptor  # slow to import, and most commands only read

    deadline = time.monotonic() + _PATIENCE
    try:
        while not lock_descriptor(descriptor, blocking=False):
            if time.monotonic() > deadline:
                raise BadInput(f"another process is writing to the run in {folder}; wait for it to end, or stop it")
            time.sleep(_RETRY_SECONDS)
    except OSError as error:
        raise RunFailed(
            f"cannot lock {folder}: {error.strerror or error}; a run needs a file system that has locks (flock)"
        ) from None
