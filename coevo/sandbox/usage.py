"""What other processes have used, read from outside them so that they cannot misreport it."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import psutil

OUT_OF_TIME, OUT_OF_MEMORY = "ran out of time (limits.seconds)", "ran out of memory (limits.memory_mb)"
MAX_FILES = 10_000


def wall_limit(cpu_seconds: float) -> float:
    """How long to wait for code that sleeps or cannot be interrupted; generous, as the machine may be busy."""
    return 3 * cpu_seconds + 1


def cpu_seconds(pid: int) -> float:
    with contextlib.suppress(OSError, psutil.Error):
        if sys.platform == "linux":  # the process's own clock, which counts nanoseconds and not ticks
            return time.clock_gettime(~pid << 3 | 2)
        return sum(psutil.Process(pid).cpu_times()[:2])
    return 0.0


def queued(process: int | str) -> float:
    """How long a process has waited for a core. Nobody is charged for that."""
    with contextlib.suppress(OSError, IndexError):
        return int(_proc(process, "schedstat").split()[1]) / 1e9
    return 0.0


def peak_mb(pid: int) -> float:
    with contextlib.suppress(OSError, IndexError):
        return int(_proc(pid, "status").partition(b"\nVmHWM:")[2].split()[0]) / 1024
    return 0.0


def _proc(process: int | str, name: str) -> bytes:
    file = os.open(f"/proc/{process}/{name}", os.O_RDONLY)  # a third of the cost of `open`, for every candidate
    try:
        return os.read(file, 4096)
    finally:
        os.close(file)


def proportional(pid: int) -> int:
    with contextlib.suppress(psutil.Error):
        memory = psutil.Process(pid).memory_full_info()
        return int(getattr(memory, "pss", memory.uss))
    return 0


def descendants(most: int) -> list[int]:
    """This process's, up to `most`: counting must not take longer the more there are."""
    if not Path("/proc/thread-self/children").exists():
        return [process.pid for process in psutil.Process().children(recursive=True)][:most]
    found = [os.getpid()]
    for pid in found:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                found += map(int, (thread / "children").read_bytes().split())
        if len(found) > most:
            break
    return found[1:]


def files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """Everything in a folder that may change meanwhile. Links are not followed."""
    pending = [folder]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry.path, entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)


def overfull(folder: str, megabytes: int) -> str:
    """A complaint if a scratch folder holds too much."""
    sizes = [status.st_blocks * 512 for _, status in islice(files(folder), MAX_FILES + 1)]
    if len(sizes) > MAX_FILES:
        return f"made more than {MAX_FILES:,} files"
    return f"wrote more than {megabytes} MB of files (limits.memory_mb)" if sum(sizes) > megabytes * 2**20 else ""
