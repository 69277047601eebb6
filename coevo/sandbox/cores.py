"""Keeping a simulator and its policy on one core."""

import contextlib
import ctypes
import os
import sys
import time

_PINNED_SECONDS = 0.05
_current_core = getattr(ctypes.CDLL(None), "sched_getcpu", None) if sys.platform == "linux" else None


class SharedCore:
    """Pins this process and its children to the same core, where the system allows it.

    They take turns, so a second core buys nothing, and waking it at each exchange costs more than the step. They
    are unpinned for one exchange now and then, so that the scheduler can move them off a core that is crowded.
    """

    def __init__(self, *child_pids: int) -> None:
        self._child_pids = child_pids
        self._allowed = os.sched_getaffinity(0) if _current_core else set()
        self._pinned = False
        self._next_switch = 0.0

    def keep(self) -> None:
        """Pin or unpin them if it is time to. Call it before each exchange."""
        if _current_core and (now := time.monotonic()) > self._next_switch:
            self._pinned = not self._pinned
            self._next_switch = now + _PINNED_SECONDS if self._pinned else now
            with contextlib.suppress(OSError, ValueError):  # the child may be gone, or the system may not allow it
                cores = {_current_core()} if self._pinned else self._allowed
                for pid in (0, *self._child_pids):
                    os.sched_setaffinity(pid, cores)

    def close(self) -> None:
        if self._pinned:
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, self._allowed)
