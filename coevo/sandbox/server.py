"""The fork server: a small process with an empty environment that forks one confined child per job.

Requests and answers are single numbers. `FORK` and `FORK_SUPERVISOR` come with the child's two pipes, and are answered
with its process id. A process id asks to kill that child, and is answered with its exit code.
"""

import contextlib
import gc
import importlib
import json
import os
import pickle
import shutil
import signal
import socket
import struct
import sys
from typing import NoReturn

from coevo.sandbox.channel import Channel
from coevo.sandbox.confinement import Confinement, adopt_orphans, signal_when_orphaned
from coevo.sandbox.supervisor import supervise

NUMBER = struct.Struct("q")
FORK = 0
FORK_SUPERVISOR = -1
_MAX_ERROR = 500  # characters

# Loaded ahead for speed, and because without Landlock a child cannot open a file at all.
_PRELOAD = """
    numpy numpy.random numpy.linalg bisect collections copy dataclasses enum functools heapq itertools math operator
    random typing __future__ coevo.sandbox.host coevo.sandbox.tracer
"""


def serve(control: socket.socket, confine: bool, memory_mb: int, preload: list[str]) -> None:
    """Get ready, send the protections (or why it cannot start), and answer requests until `control` closes."""
    gc.disable()  # it would slow the imports
    for module in _PRELOAD.split() + preload:
        try:
            importlib.import_module(module)
        except Exception as error:  # noqa: BLE001 (raised again in the run)
            message = f"cannot preload {module}: {type(error).__name__}: {error}"
            control.sendall(json.dumps(message[:_MAX_ERROR]).encode())
            return
    confinement = Confinement(confine, memory_mb)
    adopt_orphans()
    Channel(*os.pipe()).close()  # the first channel sets up what all share, which each child would otherwise do
    gc.freeze()  # a collection in a child would otherwise copy every page
    gc.enable()
    control.sendall(json.dumps(confinement.protections).encode())
    _answer_requests(control, confinement)


def _answer_requests(control: socket.socket, confinement: Confinement) -> None:
    children: set[int] = set()
    try:
        while True:
            request, pipes, _, _ = socket.recv_fds(control, NUMBER.size, maxfds=2)
            if not request:
                return
            [number] = NUMBER.unpack(request)
            if number in (FORK, FORK_SUPERVISOR):
                pid = _fork(control, pipes, confinement, supervised=number == FORK_SUPERVISOR)
                children.add(pid)
                control.sendall(NUMBER.pack(pid))
            else:
                children.remove(number)
                control.sendall(NUMBER.pack(_kill(number)))
    finally:
        for pid in children:
            _kill(pid)


def _fork(control: socket.socket, pipes: list[int], confinement: Confinement, supervised: bool) -> int:
    if supervised:
        confinement.prepare_for_commands()
    pid = os.fork()
    if pid == 0:
        control.close()
        _run_job(Channel(*pipes), confinement, supervised)
    for pipe in pipes:
        os.close(pipe)
    return pid


def _run_job(channel: Channel, confinement: Confinement, supervised: bool) -> NoReturn:
    try:
        os.dup2(1, 2)  # standard error now leads nowhere, as standard output does
        os.setpgid(0, 0)
        signal_when_orphaned(signal.SIGKILL)
        grant, job, arguments = pickle.loads(channel.receive())  # from the trusted side; nothing is unpickled there
        if supervised:
            supervise(channel, confinement, grant, job, *arguments)
        else:
            confinement.apply(grant)
            job(channel, *arguments)
    finally:
        os._exit(0)


def _kill(pid: int) -> int:
    """Kill a child with its process group, and return its exit code."""
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError, PermissionError):  # it may not lead a group yet
        os.killpg(pid, signal.SIGKILL)
    _, status = os.waitpid(pid, 0)
    with contextlib.suppress(ChildProcessError):
        while True:  # the rest of its group, which this process has adopted
            os.waitpid(-pid, 0)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    scratch_root, *options = json.loads(sys.argv[2])
    try:
        with contextlib.suppress(ConnectionError):  # the run was killed
            serve(socket.socket(fileno=int(sys.argv[1])), *options)
    finally:
        shutil.rmtree(scratch_root, ignore_errors=True)
