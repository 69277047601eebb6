"""The limits on a supervised tree of processes: time, memory, processes, threads and files."""

import contextlib
import time

import psutil

from coevo.sandbox import usage

MAX_PROCESSES = 64
MAX_THREADS = 512
TICK = 0.01  # seconds between two checks


class Watchdog:
    """Measures the descendants of this process.

    Args:
        scratch: The folder that they write to.
        memory_mb: The limit on their memory together, and on the size of that folder.
        seconds: The limit on their time.
    """

    def __init__(self, scratch: str, memory_mb: int, seconds: float) -> None:
        self.peak_bytes = 0
        self._scratch = scratch
        self._memory_mb = memory_mb
        self._seconds = seconds
        self._start = self._last_check = time.monotonic()
        self._queued: dict[int, float] = {}  # how long each process has waited for a core
        self._queued_at_start: dict[int, float] = {}

    def restart_clock(self) -> None:
        self._start = time.monotonic()
        self._queued_at_start = dict(self._queued)

    def seconds_spent(self) -> float:
        """Time by the clock, less the longest that a process has waited for a core."""
        waits = [queued - self._queued_at_start.get(pid, 0) for pid, queued in self._queued.items()]
        return max(0.0, time.monotonic() - self._start - max(waits, default=0))

    def broken_limit(self) -> str:
        """The limit that the processes have broken, in words, or "". It checks at most once a tick."""
        if time.monotonic() < self._last_check + TICK:
            return ""
        pids = usage.descendants(MAX_PROCESSES + 1)
        if len(pids) > MAX_PROCESSES:
            return f"started more than {MAX_PROCESSES} processes"
        memory, threads = self._measure(pids)
        self.peak_bytes = max(self.peak_bytes, memory)
        self._last_check = time.monotonic()
        if threads > MAX_THREADS:
            return f"started more than {MAX_THREADS} threads"
        if memory > self._memory_mb * 2**20:
            return usage.OUT_OF_MEMORY
        elapsed = self._last_check - self._start
        if self.seconds_spent() > self._seconds or elapsed > usage.wall_limit(self._seconds):
            return usage.OUT_OF_TIME
        return usage.overfull(self._scratch, self._memory_mb)

    def _measure(self, pids: list[int]) -> tuple[int, int]:
        """Their memory in bytes and their number of threads. It also notes how long they have waited for a core."""
        memory = 0
        threads = 0
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                resident = process.memory_info().rss
                threads += process.num_threads()
                memory += resident
                self._queued[pid] = usage.queued(pid)
        if memory > self._memory_mb * 2**20:
            memory = sum(map(usage.proportional_bytes, pids))  # slower to read, but counts shared pages once
        return memory, threads
