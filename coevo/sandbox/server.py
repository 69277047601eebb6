"""The fork server: a small process with an empty environment that forks one confined child per job."""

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

NUMBER = struct.Struct("q")  # requests: one of these two, or a child to end. Answers: its id, its exit code
FORK, FORK_SUPERVISOR = 0, -1

# Loaded ahead for speed, and because without Landlock a child cannot open a file at all.
_PRELOAD = """
    numpy numpy.random numpy.linalg bisect collections copy dataclasses enum functools heapq itertools math operator
    random typing __future__ coevo.sandbox.host coevo.sandbox.tracer
"""


def serve(control: socket.socket, confine: bool, memory_mb: int, preload: list[str]) -> None:
    gc.disable()  # it would slow the imports
    for module in _PRELOAD.split() + preload:
        try:
            importlib.import_module(module)
        except Exception as error:  # noqa: BLE001 (raised again in the run)
            control.sendall(json.dumps(f"cannot preload {module}: {type(error).__name__}: {error}"[:500]).encode())
            return
    confinement = Confinement(confine, memory_mb)
    adopt_orphans()
    Channel(*os.pipe()).close()  # the first one sets up what all share
    gc.freeze()  # a collection in a child would otherwise copy every page
    gc.enable()
    control.sendall(json.dumps(confinement.protections).encode())
    children: set[int] = set()
    try:
        while True:
            request, pipes, _, _ = socket.recv_fds(control, NUMBER.size, 2)
            if not request:
                return
            if (number := NUMBER.unpack(request)[0]) > 0:
                children.remove(number)
                control.sendall(NUMBER.pack(_end(number)))
                continue
            if number == FORK_SUPERVISOR:
                confinement.command_filters  # noqa: B018 (compiled here, once)
            if (pid := os.fork()) == 0:
                control.close()
                _run_job(Channel(*pipes), confinement, number == FORK_SUPERVISOR)
            children.add(pid)
            for pipe in pipes:
                os.close(pipe)
            control.sendall(NUMBER.pack(pid))
    finally:
        for pid in children:
            _end(pid)


def _run_job(channel: Channel, confinement: Confinement, supervised: bool) -> NoReturn:
    try:
        os.dup2(1, 2)  # both now lead nowhere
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


def _end(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError, PermissionError):  # it may not lead a group yet
        os.killpg(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with contextlib.suppress(ChildProcessError):
        while True:  # the rest of its group, which this process has adopted
            os.waitpid(-pid, 0)
    return code


if __name__ == "__main__":
    scratch_root, *options = json.loads(sys.argv[2])
    try:
        with contextlib.suppress(ConnectionError):  # the run was killed
            serve(socket.socket(fileno=int(sys.argv[1])), *options)
    finally:
        shutil.rmtree(scratch_root, ignore_errors=True)
