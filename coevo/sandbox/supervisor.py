"""Running a job that may start processes. The supervisor forks it, collects its output and holds it to its limits.

No generated code runs in the supervisor itself, so its report can be trusted.
"""

import contextlib
import json
import os
import resource
import select
import signal
import socket
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil

from coevo.sandbox import usage
from coevo.sandbox.channel import Channel
from coevo.sandbox.confinement import Confinement, Grant, adopt_orphans, lower_limit, signal_when_orphaned
from coevo.sandbox.listener import SyscallListener
from coevo.sandbox.watchdog import MAX_PROCESSES, MAX_THREADS, TICK, Watchdog

MAX_OUTPUT_MB = 16
_CHUNK = 2**16  # bytes
_EXIT_POLL_MS = 0.2  # once a job has closed its output, it is about to exit
_HIGHEST_PRIORITY = -20
_CANNOT_EXECUTE = 126  # the exit code, as in shells
_MAX_DESCRIPTORS = 1024
_to_supervisor: socket.socket | None = None  # set inside a job that has several stages


class _Job(NamedTuple):
    """The supervisor's ends of what connects it to a running job."""

    pid: int
    stdout: int
    stderr: int
    control: socket.socket  # first brings the seccomp listener, and then a byte for each new stage


def supervise(
    channel: Channel,
    confinement: Confinement,
    grant: Grant,
    function: Callable[[], object],
    stdin: bytes,
    seconds: float,
    stages: int,
) -> None:
    """Run `function` confined, and send three messages: a JSON report, its standard output and its standard error.

    The fork server then kills what is left of it. Each of its `stages` may take `seconds`: see `restart_clock`.
    """
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    signal_when_orphaned(signal.SIGTERM)
    adopt_orphans()
    job = _start(confinement, grant, function, stdin, stages)
    with contextlib.suppress(OSError):  # so that a swarm of processes cannot starve its watchdog
        os.setpriority(os.PRIO_PROCESS, 0, _HIGHEST_PRIORITY)
    monitor = _Monitor(job, grant, confinement.memory_mb, seconds, stages)
    broken_limit = monitor.wait()
    channel.send(json.dumps(monitor.report(broken_limit)).encode())
    channel.send(bytes(monitor.output[job.stdout]))
    channel.send(bytes(monitor.output[job.stderr]))


def restart_clock() -> None:
    """Begin the next stage of a supervised job, which has the whole time limit again. Call it inside the job."""
    if _to_supervisor:
        _to_supervisor.send(b".")


class _Monitor:
    """Follows a job until it exits or breaks a limit."""

    def __init__(self, job: _Job, grant: Grant, memory_mb: int, seconds: float, stages: int) -> None:
        self.output = {job.stdout: bytearray(), job.stderr: bytearray()}
        self._open_streams = set(self.output)
        self._job = job
        self._stages_left = stages - 1
        self._exit: tuple[int, resource.struct_rusage] | None = None  # its status and usage
        _, self._listening, _, _ = socket.recv_fds(job.control, 1, maxfds=1)  # waits until the job is confined
        self._watchdog = Watchdog(str(grant.scratch), memory_mb, seconds)
        self._listener = SyscallListener(grant)
        self._poller = select.poll()
        for descriptor in (*self.output, *self._listening, job.control.fileno()):
            self._poller.register(descriptor, select.POLLIN)

    def wait(self) -> str:
        """Return the limit that the job broke, in words, or "" once it has exited and its output has been read."""
        while True:
            ready = self._poller.poll(self._poll_milliseconds())
            if self._exit and not ready:
                return ""
            for descriptor, events in ready:
                self._handle(descriptor, events)
            if not self._exit:
                pid, status, resources = os.wait4(self._job.pid, os.WNOHANG)
                if pid:
                    self._exit = (status, resources)
            if sum(map(len, self.output.values())) > MAX_OUTPUT_MB * 2**20:
                return f"printed more than {MAX_OUTPUT_MB} MB"
            if broken_limit := self._watchdog.broken_limit():
                return broken_limit

    def report(self, broken_limit: str) -> dict[str, object]:
        seconds = self._watchdog.seconds_spent()
        if self._exit:
            status, resources = self._exit
            code = os.waitstatus_to_exitcode(status)
            cpu_seconds = resources.ru_utime + resources.ru_stime + _cpu_seconds_left_behind()
        else:
            code = -signal.SIGKILL
            cpu_seconds = seconds
        return {
            "broken_limit": broken_limit,
            "code": code,
            "seconds": seconds,
            "cpu_seconds": cpu_seconds,
            "memory_mb": self._watchdog.peak_bytes / 2**20,
            "read": sorted(self._listener.read),
        }

    def _poll_milliseconds(self) -> float:
        if self._exit:
            return 0
        return 1000 * TICK if self._open_streams else _EXIT_POLL_MS

    def _handle(self, descriptor: int, events: int) -> None:
        control = self._job.control
        if descriptor in self._listening and events & select.POLLIN:
            self._listener.answer(descriptor)
        elif descriptor == control.fileno() and self._stages_left > 0 and control.recv(1):
            self._stages_left -= 1
            self._watchdog.restart_clock()
        elif descriptor in self.output and (chunk := os.read(descriptor, _CHUNK)):
            self.output[descriptor] += chunk
        else:  # it has closed, or it asks for more stages than it has
            self._poller.unregister(descriptor)
            self._open_streams.discard(descriptor)


def _cpu_seconds_left_behind() -> float:
    """The processor time of the processes that the job did not wait for."""
    seconds = 0.0
    for pid in usage.descendants(MAX_PROCESSES):
        with contextlib.suppress(psutil.Error):
            times = psutil.Process(pid).cpu_times()
            seconds += usage.cpu_seconds(pid) + times.children_user + times.children_system
    return seconds


def _start(confinement: Confinement, grant: Grant, function: Callable[[], object], stdin: bytes, stages: int) -> _Job:
    stdout, job_stdout = os.pipe()
    stderr, job_stderr = os.pipe()
    control, job_control = socket.socketpair()
    with tempfile.TemporaryFile() as job_stdin:
        job_stdin.write(stdin)
        job_stdin.seek(0)
        pid = os.fork()
        if pid == 0:
            os.dup2(job_stdin.fileno(), 0)
            os.dup2(job_stdout, 1)
            os.dup2(job_stderr, 2)
            _run_confined(confinement, grant, function, job_control, stages)
    os.close(job_stdout)
    os.close(job_stderr)
    job_control.close()
    return _Job(pid, stdout, stderr, control)


def _run_confined(
    confinement: Confinement, grant: Grant, function: Callable[[], object], control: socket.socket, stages: int
) -> NoReturn:
    global _to_supervisor
    code = _CANNOT_EXECUTE
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        # All but the standard streams and `control`, so that the job cannot write to the supervisor's channel.
        os.closerange(3, control.fileno())
        os.closerange(control.fileno() + 1, _MAX_DESCRIPTORS)
        _limit_tasks()
        listener = confinement.apply_to_commands(grant)
        if listener is None:
            control.send(b".")
        else:
            socket.send_fds(control, [b"."], [listener])
            os.close(listener)
        if stages > 1:
            _to_supervisor = control
        else:
            control.close()
        function()
        code = 0
    except BaseException:  # noqa: BLE001 (reported as the job's error output)
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(code)


def _limit_tasks() -> None:
    """Set a hard stop for a swarm of processes, which holds unless we are root.

    The limit counts all the user's processes and threads, so it is set above the number that exist now.
    """
    with contextlib.suppress(OSError):
        running_and_existing = Path("/proc/loadavg").read_text().split()[3]  # such as "2/345"
        existing = int(running_and_existing.partition("/")[2])
        lower_limit(resource.RLIMIT_NPROC, existing + 4 * MAX_THREADS)
