"""Progress on standard error, and failures to write a file."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from coevo import BadInput, RunFailed

from .text import visible

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def say(text: str, quiet: bool) -> None:
    """Print one line on standard error, unless `quiet`."""
    if not quiet:
        print(visible(text), file=sys.stderr, flush=True)


@contextmanager
def writing() -> Iterator[None]:
    """Turn a failure to write into one of coevo's errors.

    Raises:
        RunFailed: The disk is full or faulty.
        BadInput: The path cannot be written for another reason.
    """
    try:
        yield
    except OSError as error:
        kind = RunFailed if error.errno in _DISK_ERRORS else BadInput
        raise kind(f"cannot write {error.filename or 'the output'}: {error.strerror}") from None
