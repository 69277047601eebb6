"""Ctrl-C and SIGTERM stop a command, even if they arrive where Python or a library drops exceptions."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_AGAIN_AFTER = 0.25  # seconds


@contextmanager
def insistent_interrupts() -> Iterator[None]:
    """Within this block either signal raises KeyboardInterrupt, again and again until that is being handled."""
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job goes on ignoring it
        signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGALRM, _repeat_if_dropped)
    signal.setitimer(signal.ITIMER_REAL, _AGAIN_AFTER, _AGAIN_AFTER)
    raise KeyboardInterrupt


def _repeat_if_dropped(*_: object) -> None:
    """While the interrupt is being handled, the command is cleaning up and is left alone."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if error is None:
        raise KeyboardInterrupt
