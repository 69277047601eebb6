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
from coevo.sandbox.client import python_command

T = TypeVar("T")
_CAGED_VARIABLES = ("LANG", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME")


def worker_count(asked: int | None) -> int:
    """By default one for each core that we may use, up to eight: a generation seldom keeps more busy."""
    if asked is None:
        return min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    if not 1 <= asked <= 256:
        raise BadInput(f"workers must be from 1 to 256, not {asked}")
    return asked


class Pool(Protocol):
    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        """Run an importable function on picklable arguments."""

    def warm(self, function: Callable[..., object], *arguments: object) -> None:
        """Have workers that would otherwise sit idle do some setting up. Nobody waits for it, or sees it fail."""


class Worker:
    """One process. If it dies, its job is tried once more in another."""

    def __init__(self, secrets: Collection[str] = (), cage: Cage | None = None) -> None:
        self._secrets, self._cage = {"OPENAI_API_KEY", *secrets}, cage
        self._closed, self._lock = False, threading.Lock()
        self._start()

    def call(self, function: Callable[..., T], arguments: Sequence[object]) -> T:
        message = pickle.dumps((function, arguments))
        for _ in range(2):
            try:
                self._channel.send(message)
                result, error = (cage.loads if self._cage else pickle.loads)(self._channel.receive())
                break
            except EOFError:
                with self._lock:
                    code = self._end()
                    self._channel.close()
                    if self._closed:
                        raise RunFailed("the run has stopped") from None
                    self._start()
        else:
            raise RunFailed(
                f"a worker died twice on one job (exit code {code}); does the evaluator crash, or is memory short?"
            )
        if error:
            raise error
        return cast(T, result)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._end()

    def _start(self) -> None:
        command, variables = python_command("coevo.sandbox.workers")
        (they_read, we_write), (we_read, they_write) = os.pipe(), os.pipe()
        passed_on = _CAGED_VARIABLES if self._cage else os.environ.keys() - self._secrets
        self._process = subprocess.Popen(
            [*command, str(they_read), str(they_write), *map(str, self._cage or ())],
            env={name: value for name, value in os.environ.items() if name in passed_on} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL if self._cage else 2,  # what an evaluator prints is no result
            stderr=subprocess.DEVNULL if self._cage else None,
            pass_fds=(they_read, they_write),
            start_new_session=True,  # Ctrl-C is for the run to handle
        )
        os.close(they_read)
        os.close(they_write)
        self._channel = Channel(we_read, we_write)

    def _end(self) -> int:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)  # its fork server then ends its children and itself
            self._process.communicate()
        return self._process.wait()


class Workers:
    """A pool on this machine. `secrets` are environment variables that it does not pass on."""

    def __init__(self, count: int, secrets: Collection[str] = (), cage: Cage | None = None) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._all = [Worker(secrets, cage) for _ in range(count)]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._all:
            self._idle.put(worker)

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        return self._threads.submit(self._call, function, arguments)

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


def _work(channel: Channel, folders: Sequence[str]) -> None:
    """`folders` are those of its cage, if it has one."""
    refusal = None
    try:
        if folders:
            cage.enter(*folders)  # before any thread starts, which would stay outside
    except (RunFailed, OSError) as error:
        refusal = RunFailed(str(error))
    threading.Thread(target=_die_with_the_run, daemon=True).start()
    while True:
        function, arguments = pickle.loads(channel.receive())
        try:
            if refusal:
                raise refusal
            answer: tuple[object, Exception | None] = function(*arguments), None
        except CoevoError as error:
            answer = None, error
        except OSError as error:
            answer = None, RunFailed(f"a worker failed: {error}")
        except Exception:  # noqa: BLE001 (raised again in the run)
            answer = None, RunFailed(f"a worker failed:\n{traceback.format_exc()}")
        channel.send(cage.dumps(answer) if folders else pickle.dumps(answer))


def _die_with_the_run() -> None:
    os.read(0, 1)  # returns when the run's end of the pipe closes, however the run ended
    os.killpg(0, signal.SIGKILL)  # with whatever an evaluator has started


if __name__ == "__main__":
    gc.set_threshold(50_000, 20, 100)  # collecting would take a third of the time that the first job's imports do
    try:
        _work(Channel(int(sys.argv[1]), int(sys.argv[2])), sys.argv[3:])
    except EOFError:
        os._exit(0)
