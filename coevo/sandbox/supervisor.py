"""Watching a confined tree of processes: its output, time, memory and number. No generated code runs here."""

import contextlib
import json
import os
import resource
import select
import signal
import socket
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import psutil

from coevo.sandbox import usage
from coevo.sandbox.channel import Channel
from coevo.sandbox.confinement import Confinement, Grant, adopt_orphans, lower, signal_when_orphaned
from coevo.sandbox.listener import Listener

MAX_PROCESSES, MAX_THREADS, MAX_OUTPUT_MB = 64, 512, 16
_TICK = 0.01
_to_supervisor: socket.socket | None = None  # in a job that has several stages


def supervise(
    channel: Channel,
    confinement: Confinement,
    grant: Grant,
    job: Callable[[], object],
    stdin: bytes,
    seconds: float,
    stages: int,
) -> None:
    """Run `job` confined, and send a report, its output and its errors. The fork server then kills what is left."""
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    signal_when_orphaned(signal.SIGTERM)
    adopt_orphans()
    (out, to_out), (err, to_err), (ours, theirs) = os.pipe(), os.pipe(), socket.socketpair()
    with tempfile.TemporaryFile() as file:
        file.write(stdin)
        file.seek(0)
        if (pid := os.fork()) == 0:
            for number, descriptor in enumerate((file.fileno(), to_out, to_err)):
                os.dup2(descriptor, number)
            _confined(confinement, grant, job, theirs, stages)
    for descriptor in (to_out, to_err, theirs.detach()):
        os.close(descriptor)
    with contextlib.suppress(OSError):  # so that a swarm of processes cannot starve its watchdog
        os.setpriority(os.PRIO_PROCESS, 0, -20)
    listeners = socket.recv_fds(ours, 1, 1)[1]
    watch, streams = _Watch(grant, confinement.memory_mb, seconds), {out: bytearray(), err: bytearray()}
    poller, open_, ended, stopped = select.poll(), len(streams), None, ""
    listener = Listener(grant)
    for descriptor in (*streams, *listeners, ours.fileno()):
        poller.register(descriptor, select.POLLIN)
    while not stopped:
        ready = poller.poll(0 if ended else 1000 * _TICK if open_ else 0.2)
        if ended and not ready:
            break
        for descriptor, events in ready:
            if descriptor in listeners and events & select.POLLIN:
                listener.answer(descriptor)
            elif descriptor == ours.fileno() and stages > 1 and ours.recv(1):
                stages -= 1
                watch.restart()
            elif descriptor in streams and (chunk := os.read(descriptor, 2**16)):
                streams[descriptor] += chunk
            else:
                poller.unregister(descriptor)
                open_ -= descriptor in streams
        if not ended and (waited := os.wait4(pid, os.WNOHANG))[0]:
            ended = waited
        too_much = sum(map(len, streams.values())) > MAX_OUTPUT_MB * 2**20
        stopped = f"printed more than {MAX_OUTPUT_MB} MB" if too_much else watch.complaint()
    report = {
        "stopped": stopped,
        "code": os.waitstatus_to_exitcode(ended[1]) if ended else -signal.SIGKILL,
        "seconds": watch.spent(),
        "cpu_seconds": ended[2].ru_utime + ended[2].ru_stime + _left_behind() if ended else watch.spent(),
        "memory_mb": watch.peak / 2**20,
        "read": sorted(listener.read),
    }
    for message in (json.dumps(report).encode(), *map(bytes, streams.values())):
        channel.send(message)


def _left_behind() -> float:
    """The processor time of the processes that the job did not wait for."""
    seconds = 0.0
    for pid in usage.descendants(MAX_PROCESSES):
        with contextlib.suppress(psutil.Error):
            times = psutil.Process(pid).cpu_times()
            seconds += usage.cpu_seconds(pid) + times.children_user + times.children_system
    return seconds


def _confined(
    confinement: Confinement, grant: Grant, job: Callable[[], object], parent: socket.socket, stages: int
) -> None:
    global _to_supervisor
    code = 126
    try:
        for number in (signal.SIGTERM, signal.SIGPIPE):
            signal.signal(number, signal.SIG_DFL)
        os.closerange(3, parent.fileno())
        os.closerange(parent.fileno() + 1, 1024)
        with contextlib.suppress(OSError):  # a hard stop for a swarm, unless we are root. It counts all the user's.
            tasks = Path("/proc/loadavg").read_text().split()[3].partition("/")[2]
            lower(resource.RLIMIT_NPROC, int(tasks) + 4 * MAX_THREADS)
        if (listener := confinement.apply_to_commands(grant)) is None:
            parent.send(b".")
        else:
            socket.send_fds(parent, [b"."], [listener])
            os.close(listener)
        if stages > 1:
            _to_supervisor = parent
        else:
            parent.close()
        job()
        code = 0
    except BaseException:  # noqa: BLE001 (reported as the job's error output)
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(code)


def restart_clock() -> None:
    """For a job that has several stages, each with the whole time limit."""
    if _to_supervisor:
        _to_supervisor.send(b".")


class _Watch:
    def __init__(self, grant: Grant, memory_mb: int, seconds: float) -> None:
        self.peak = 0
        self._scratch, self._memory_mb, self._seconds = str(grant.scratch), memory_mb, seconds
        self._start = self._last = time.monotonic()
        self._queued: dict[int, float] = {}
        self._queued_before: dict[int, float] = {}

    def restart(self) -> None:
        self._start = time.monotonic()
        self._queued_before = dict(self._queued)

    def spent(self) -> float:
        """Time by the clock, less the longest that a process has waited for a core."""
        waits = [queued - self._queued_before.get(pid, 0) for pid, queued in self._queued.items()]
        return max(0.0, time.monotonic() - self._start - max(waits, default=0))

    def complaint(self) -> str:
        if time.monotonic() < self._last + _TICK:
            return ""
        family = usage.descendants(MAX_PROCESSES + 1)
        if len(family) > MAX_PROCESSES:
            return f"started more than {MAX_PROCESSES} processes"
        resident = threads = 0
        for pid in family:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                resident, threads = resident + process.memory_info().rss, threads + process.num_threads()
                self._queued[pid] = usage.queued(pid)
        if resident > self._memory_mb * 2**20:
            resident = sum(map(usage.proportional, family))  # slower to read, but counts shared pages once
        self.peak, self._last = max(self.peak, resident), time.monotonic()
        if threads > MAX_THREADS:
            return f"started more than {MAX_THREADS} threads"
        if resident > self._memory_mb * 2**20:
            return usage.OUT_OF_MEMORY
        if self.spent() > self._seconds or self._last - self._start > usage.wall_limit(self._seconds):
            return usage.OUT_OF_TIME
        return usage.overfull(self._scratch, self._memory_mb)
