"""Progress on standard error, and failures to write a file."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from coevo import BadInput, RunFailed

from ._text import visible


def say(text: str, quiet: bool) -> None:
    if not quiet:
        print(visible(text), file=sys.stderr, flush=True)


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = RunFailed if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO) else BadInput
        raise kind(f"cannot write {error.filename or 'the output'}: {error.strerror}") from None
