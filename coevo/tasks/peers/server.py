"""The fork server that starts a confined process each time the evaluator imports the candidate.

The sandbox has no sockets, so processes open each other's pipes through /proc. A candidate's process cannot do that
once it has been narrowed to its folder.
"""

import contextlib
import os
import random
import select
import sys
import tempfile
import threading
from typing import NoReturn

import numpy as np

from coevo.sandbox.channel import Channel
from coevo.sandbox.confinement import Grant, narrow
from coevo.tasks.peers.candidate import CandidateProcess
from coevo.tasks.peers.workspace import Workspace

_MAX_DESCRIPTOR = 1024


def start_server(workspace: Workspace) -> str:
    """Fork the server. Call it before the evaluator has read anything, since candidates inherit the server's memory.

    Returns:
        The path of a pipe. To order a process, write a line to it with two paths: of the pipe that the process is to
        read requests from, and of the one that it is to answer on.
    """
    orders, write_end = os.pipe()  # the server keeps the write end open, so that its loop never ends
    if pid := os.fork():
        os.close(orders)
        os.close(write_end)
        return f"/proc/{pid}/fd/{orders}"
    try:
        for number, order in enumerate(os.fdopen(orders)):
            _reap_children()
            if os.fork() == 0:
                requests, answers = order.split()
                _become_candidate(workspace, number, requests, answers)
    finally:
        os._exit(0)


def _reap_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _become_candidate(workspace: Workspace, number: int, requests: str, answers: str) -> NoReturn:
    os.closerange(3, _MAX_DESCRIPTOR)
    reader = os.open(requests, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)
    channel = Channel(reader, os.open(answers, os.O_WRONLY | os.O_NONBLOCK))
    channel.send(str(os.getpid()).encode())

    folder = str(workspace.candidate)
    os.chdir(folder)
    os.environ.update(HOME=folder, TMPDIR=folder)
    tempfile.tempdir = folder
    if workspace.confine:
        narrow(Grant(folder, workspace.readable))
    threading.Thread(target=_exit_when_abandoned, args=[reader], daemon=True).start()
    sys.path.insert(0, folder)
    # With the evaluator's random streams, the candidate would draw the evaluator's secrets.
    random.seed(f"candidate {workspace.seed} {number}")
    np.random.seed([workspace.seed % 2**32, number, 2])  # noqa: NPY002
    CandidateProcess(workspace, channel).serve()
    os._exit(0)


def _exit_when_abandoned(reader: int) -> None:
    """The evaluator may have given up on a call that never returns."""
    poller = select.poll()
    poller.register(reader, select.POLLHUP)
    poller.poll()
    os._exit(0)
