"""Keeping a simulator and its policy on one core."""

import contextlib
import ctypes
import os
import sys
import time

_SECONDS = 0.05
_current_core = getattr(ctypes.CDLL(None), "sched_getcpu", None) if sys.platform == "linux" else None


class SharedCore:
    """The two take turns, so a second core buys nothing, and waking it at each exchange costs more than the step.

    They are let go for one exchange now and then, so that the scheduler can move them off a core that is crowded.
    """

    def __init__(self, child: int) -> None:
        self._child, self._until = child, 0.0
        self._allowed = os.sched_getaffinity(0) if _current_core else set()
        self._pinned = False

    def keep(self) -> None:
        """Call it before each exchange."""
        if _current_core and (now := time.monotonic()) > self._until:
            self._pinned = not self._pinned
            self._until = now + _SECONDS * self._pinned
            with contextlib.suppress(OSError, ValueError):  # the child may be gone, or the system may not allow it
                cores = {_current_core()} if self._pinned else self._allowed
                os.sched_setaffinity(0, cores)
                os.sched_setaffinity(self._child, cores)

    def close(self) -> None:
        if self._pinned:
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, self._allowed)
