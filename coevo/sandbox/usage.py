"""What other processes have used, read from outside them so that they cannot misreport it.

A figure that cannot be read, because the process is gone or the system does not keep it, is zero.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import psutil

OUT_OF_TIME = "ran out of time (limits.seconds)"
OUT_OF_MEMORY = "ran out of memory (limits.memory_mb)"
MAX_FILES = 10_000
_BLOCK_BYTES = 512  # the unit of `st_blocks`
_CPUCLOCK_SCHED = 2


def wall_limit(cpu_seconds: float) -> float:
    """How many seconds to wait, by the clock, for code that is allowed `cpu_seconds` of processor time.

    It stops code that sleeps or cannot be interrupted, and is generous because the machine may be busy.
    """
    return 3 * cpu_seconds + 1


def cpu_seconds(pid: int) -> float:
    """The processor time that the process with this id has used."""
    with contextlib.suppress(OSError, psutil.Error):
        if sys.platform == "linux":
            clock = ~pid << 3 | _CPUCLOCK_SCHED  # as clock_getcpuclockid(3) has it; it counts nanoseconds, not ticks
            return time.clock_gettime(clock)
        times = psutil.Process(pid).cpu_times()
        return times.user + times.system
    return 0.0


def queued(process: int | str) -> float:
    """The seconds that a process (an id, or a name in /proc) has waited for a core. Nobody is charged for those."""
    with contextlib.suppress(OSError, IndexError):
        nanoseconds = int(_read_proc(process, "schedstat").split()[1])
        return nanoseconds / 1e9
    return 0.0


def peak_mb(pid: int) -> float:
    """The most memory that a process has held."""
    with contextlib.suppress(OSError, IndexError):
        _, _, rest = _read_proc(pid, "status").partition(b"\nVmHWM:")
        kilobytes = int(rest.split()[0])
        return kilobytes / 1024
    return 0.0


def proportional_bytes(pid: int) -> int:
    """A process's memory, with each shared page divided among the processes that share it."""
    with contextlib.suppress(psutil.Error):
        memory = psutil.Process(pid).memory_full_info()
        return int(getattr(memory, "pss", memory.uss))
    return 0


def descendants(most: int) -> list[int]:
    """The ids of this process's descendants. The search stops at `most`, so that a swarm cannot slow it down."""
    if not Path("/proc/thread-self/children").exists():
        return [process.pid for process in psutil.Process().children(recursive=True)][:most]
    found = [os.getpid()]
    for pid in found:  # it grows as children are found
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                found += map(int, (thread / "children").read_bytes().split())
        if len(found) > most:
            break
    return found[1:]


def walk(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """The path and status of everything in a folder, which may change meanwhile. Links are not followed."""
    pending = [folder]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry.path, entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)


def overfull(folder: str, megabytes: int) -> str:
    """Check a scratch folder against its limits.

    Args:
        folder: The scratch folder.
        megabytes: How much it may hold.

    Returns:
        The limit that it breaks, in words, or "".
    """
    sizes = [status.st_blocks * _BLOCK_BYTES for _, status in islice(walk(folder), MAX_FILES + 1)]
    if len(sizes) > MAX_FILES:
        return f"made more than {MAX_FILES:,} files"
    if sum(sizes) > megabytes * 2**20:
        return f"wrote more than {megabytes} MB of files (limits.memory_mb)"
    return ""


def _read_proc(process: int | str, name: str) -> bytes:
    file = os.open(f"/proc/{process}/{name}", os.O_RDONLY)  # a third of the cost of `open`, for every candidate
    try:
        return os.read(file, 4096)
    finally:
        os.close(file)
