"""Trusted worker processes, which hold simulators and a sandbox each.

They are plain subprocesses: `multiprocessing` would run the user's script again, and leave them behind after a kill.
"""

import contextlib
import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, Self, TypeVar, cast

from coevo.errors import BadInput, CoevoError, RunFailed
from coevo.sandbox import cage
from coevo.sandbox.cage import Cage
from coevo.sandbox.channel import Channel
from coevo.sandbox.python_command import python_command

T = TypeVar("T")
_MOST_BY_DEFAULT = 8  # a generation seldom keeps more workers busy
_MOST_WORKERS = 256
_CAGED_VARIABLES = ("LANG", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME")  # all that a caged worker sees of our environment
_STDERR = 2


def worker_count(asked: int | None) -> int:
    """How many workers to start.

    Args:
        asked: The user's choice. None means one for each core that we may use, up to eight.

    Raises:
        BadInput: The choice is out of range.
    """
    if asked is None:
        return min(_MOST_BY_DEFAULT, _usable_cores())
    if not 1 <= asked <= _MOST_WORKERS:
        raise BadInput(f"workers must be from 1 to {_MOST_WORKERS}, not {asked}")
    return asked


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Pool(Protocol):
    """Runs jobs in other processes: `Workers` on this machine, or a `cluster.Cluster`."""

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        """Run an importable function on picklable arguments."""

    def count(self) -> int:
        """How many jobs can run at once."""

    def warm(self, function: Callable[..., object], *arguments: object) -> None:
        """Have workers that would otherwise sit idle do some setting up. Nobody waits for it, or sees it fail."""


class Workers:
    """A `Pool` on this machine. Use it as a context manager.

    Args:
        count: The number of processes.
        secrets: Names of environment variables that they do not get. They never get OPENAI_API_KEY.
        cage: The folders to confine them to, if they run an evaluator that is not trusted.
    """

    def __init__(self, count: int, secrets: Collection[str] = (), cage: Cage | None = None) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._all = [Worker(secrets, cage) for _ in range(count)]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._all:
            self._idle.put(worker)

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        return self._threads.submit(self._call, function, arguments)

    def count(self) -> int:
        return len(self._all)

    def warm(self, function: Callable[..., object], *arguments: object) -> None:
        for _ in self._all:
            self.submit(function, *arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.close()
        self._threads.shutdown()

    def _call(self, function: Callable[..., T], arguments: Sequence[object]) -> T:
        worker = self._idle.get()
        try:
            return worker.call(function, arguments)
        finally:
            self._idle.put(worker)


class Worker:
    """One worker process. Its arguments are those of `Workers`."""

    def __init__(self, secrets: Collection[str] = (), cage: Cage | None = None) -> None:
        self._secrets = {"OPENAI_API_KEY", *secrets}
        self._cage = cage
        self._closed = False
        self._lock = threading.Lock()
        self._start()

    def call(self, function: Callable[..., T], arguments: Sequence[object]) -> T:
        """Run a job and wait for its result. If the process dies, the job is tried once more in a new one."""
        answer = self._exchange(pickle.dumps((function, arguments)))
        result, error = cage.loads(answer) if self._cage else pickle.loads(answer)
        if error:
            raise error
        return cast(T, result)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._kill()

    def _exchange(self, job: bytes) -> bytes:
        for _ in range(2):
            try:
                self._channel.send(job)
                return self._channel.receive()
            except EOFError:
                code = self._restart()
        raise RunFailed(
            f"a worker died twice on one job (exit code {code}); does the evaluator crash, or is memory short?"
        )

    def _restart(self) -> int:
        """Replace a process that has died, and return its exit code."""
        with self._lock:
            code = self._kill()
            self._channel.close()
            if self._closed:
                raise RunFailed("the run has stopped") from None
            self._start()
            return code

    def _start(self) -> None:
        command, variables = python_command("coevo.sandbox.workers")
        passed_on = _CAGED_VARIABLES if self._cage else os.environ.keys() - self._secrets
        inherited = {name: value for name, value in os.environ.items() if name in passed_on}
        cage_folders = [str(folder) for folder in self._cage or ()]
        worker_reads, we_write = os.pipe()
        we_read, worker_writes = os.pipe()
        self._process = subprocess.Popen(
            [*command, str(worker_reads), str(worker_writes), *cage_folders],
            env=inherited | variables,
            stdin=subprocess.PIPE,  # see `_die_with_the_run`
            stdout=subprocess.DEVNULL if self._cage else _STDERR,  # what an evaluator prints is no result
            stderr=subprocess.DEVNULL if self._cage else None,
            pass_fds=(worker_reads, worker_writes),
            start_new_session=True,  # Ctrl-C is for the run to handle
        )
        os.close(worker_reads)
        os.close(worker_writes)
        self._channel = Channel(we_read, we_write)

    def _kill(self) -> int:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)  # its fork server then ends its children and itself
            self._process.communicate()
        return self._process.wait()


# The rest runs in the worker process.


def _work(channel: Channel, cage_folders: Sequence[str]) -> None:
    refusal = None  # the answer to every job, if the worker should be caged and is not
    if cage_folders:
        try:
            cage.enter(*cage_folders)  # before any thread starts, which would stay outside
        except (RunFailed, OSError) as error:
            refusal = RunFailed(str(error))
    threading.Thread(target=_die_with_the_run, daemon=True).start()
    while True:
        function, arguments = pickle.loads(channel.receive())
        answer = (None, refusal) if refusal else _attempt(function, arguments)
        channel.send(cage.dumps(answer) if cage_folders else pickle.dumps(answer))


def _attempt(function: Callable[..., object], arguments: Sequence[object]) -> tuple[object, CoevoError | None]:
    """A job's result and its error."""
    try:
        return function(*arguments), None
    except CoevoError as error:
        return None, error
    except OSError as error:
        return None, RunFailed(f"a worker failed: {error}")
    except Exception:  # noqa: BLE001 (raised again in the run)
        return None, RunFailed(f"a worker failed:\n{traceback.format_exc()}")


def _die_with_the_run() -> None:
    os.read(0, 1)  # returns when the run's end of the pipe closes, however the run ended
    os.killpg(0, signal.SIGKILL)  # with whatever an evaluator has started


if __name__ == "__main__":
    gc.set_threshold(50_000, 20, 100)  # collecting would take a third of the time that the first job's imports do
    try:
        _work(Channel(int(sys.argv[1]), int(sys.argv[2])), sys.argv[3:])
    except EOFError:
        os._exit(0)
