"""The trusted side's handle on a fork server (`Sandbox`) and on the confined processes that it starts (`Child`)."""

import contextlib
import json
import os
import pickle
import signal
import socket
import subprocess
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from coevo.errors import BadInput, Cause, Invalid, RunFailed
from coevo.records import CRASHED
from coevo.sandbox import tracer, usage
from coevo.sandbox.channel import Channel
from coevo.sandbox.confinement import Grant
from coevo.sandbox.python_command import python_command
from coevo.sandbox.server import FORK, FORK_SUPERVISOR, NUMBER
from coevo.sandbox.watching import Account, Watch

MAX_MESSAGE_MB = 64
STARTUP_SECONDS = 60  # that a child may take to get ready, before any generated code runs
GARBLED = "wrote to the sandbox's own channel"
_NO_GRANT = Grant()
_SERVER_VARIABLES = ("LD_LIBRARY_PATH", "PYTHONHOME", "TMPDIR")  # all that the fork server sees of our environment
_MAX_GREETING = 4096  # bytes
_TRACED_SHARE = 0.25  # of the time limit; tracing is slow, so it stops after that


class ChildFailed(Invalid):
    """A child died, broke a limit or sent nonsense.

    Args:
        reason: What happened.
        cause: `Cause.TIMEOUT` if it broke a time limit.
    """

    def __init__(self, reason: str, cause: Cause = Cause.OTHER) -> None:
        super().__init__(reason, CRASHED, cause)


class Sandbox:
    """Starts confined children through a fork server, which is itself started on first use.

    Args:
        seconds: The time limit for one candidate.
        memory_mb: The memory limit for one candidate.
        confine: Whether children lose access to files, the network and other processes.
        preload: Modules that the fork server imports, so that every child has them.
        files: Paths of the user's files, by the names under which programs read them. A child that is granted
            nothing else starts in a read-only folder that holds them.
        patient: Whether a policy has `seconds` for each step, which stops only a hang.
    """

    def __init__(
        self,
        seconds: float,
        memory_mb: int,
        confine: bool = True,
        preload: Sequence[str] = (),
        files: Mapping[str, str] | None = None,
        patient: bool = False,
    ) -> None:
        self.seconds = seconds
        self.memory_mb = memory_mb
        self.confine = confine
        self.files = files or {}
        self.patient = patient
        self._preload = list(preload)
        self._lock = threading.RLock()
        self._control: socket.socket | None = None  # to the fork server
        self._owner_pid = 0  # of the process that started the fork server
        self._scratch_root = ""
        self._protections: dict[str, bool] = {}
        self._stop_server: Callable[[], object] = lambda: None

    def protections(self) -> dict[str, bool]:
        """Which of `files`, `network`, `processes` and `memory` are confined, and whether `imports` work."""
        self._connect()
        return self._protections

    def check(self) -> None:
        """Raise BadInput if confinement was asked for and this system cannot give it."""
        if self.confine:
            unprotected = [name for name in ("files", "network") if not self.protections()[name]]
            if unprotected:
                raise BadInput(
                    f"this system cannot confine generated code's access to {' and '.join(unprotected)} (on Linux, "
                    "install libseccomp2); pass --sandbox off to run it unconfined"
                )
        if self.files and not self.protections()["imports"]:
            raise BadInput(f"this system has no Landlock, so programs cannot read {', '.join(self.files)}")

    def scratch_root(self) -> str:
        """The folder for scratch folders. The fork server removes it as it ends, also after a kill of the run."""
        self._connect()
        return self._scratch_root

    def start(
        self, function: Callable[..., object], *arguments: object, grant: Grant = _NO_GRANT, supervised: bool = False
    ) -> "Child":
        """Run `function(channel, *arguments)` in a new confined child.

        Args:
            function: The child's job. Its module must be preloaded.
            arguments: Picklable arguments.
            grant: The files and folders that the child may use.
            supervised: Let the job start processes. It is then called as `function()`, and `arguments` are the
                `stdin`, `seconds` and `stages` of `supervisor.supervise`.

        Returns:
            The child, which the caller must close.

        Raises:
            BadInput: This system cannot confine it.
        """
        self.check()
        if self.files and grant is _NO_GRANT:
            home = self._home()
            grant = Grant(readable=(home, *self.files.values()), home=home)
        watch = Watch.current
        account = watch.account(arguments) if watch else None
        if watch and watch.traced_files and not supervised:
            arguments = (watch.traced_files, self.seconds * _TRACED_SHARE, function, *arguments)
            function = tracer.traced
        child = self._fork(supervised, account)
        child.send(pickle.dumps((grant, function, arguments)), time.monotonic() + STARTUP_SECONDS)
        return child

    def close(self) -> None:
        """Stop the fork server and its children. The next use starts a new one."""
        with self._lock:
            self._stop_server()
            self._control = None

    def _fork(self, supervised: bool, account: Account | None) -> "Child":
        child_reads, we_write = os.pipe()
        we_read, child_writes = os.pipe()
        channel = Channel(we_read, we_write, MAX_MESSAGE_MB * 2**20)
        try:
            pid = self._request(FORK_SUPERVISOR if supervised else FORK, [child_reads, child_writes])
            server = self._control
        finally:
            os.close(child_reads)
            os.close(child_writes)
        return Child(pid, channel, account, kill=lambda: self._kill(pid, server))

    def _kill(self, pid: int, server: socket.socket | None) -> int:
        """Kill a child and return its exit code, unless the server that forked it is gone or is not ours."""
        with self._lock:
            if server is self._control and self._owner_pid == os.getpid():
                return self._request(pid)
            return -signal.SIGKILL

    def _request(self, number: int, pipes: Sequence[int] = ()) -> int:
        with self._lock:
            control = self._connect()
            try:
                socket.send_fds(control, [NUMBER.pack(number)], pipes)
                [answer] = NUMBER.unpack(control.recv(NUMBER.size, socket.MSG_WAITALL))
                return int(answer)
            except BaseException as error:
                self.close()  # an answer may be left unread, so this server is of no more use
                if isinstance(error, Exception):
                    raise RunFailed("the sandbox's fork server died") from error
                raise

    def _home(self) -> str:
        """The folder that holds links to the user's files."""
        with self._lock:
            home = Path(self.scratch_root(), "files")
            if not home.exists():
                link(self.files, home)
            return str(home)

    def _connect(self) -> socket.socket:
        with self._lock:
            # A forked copy of this process needs a server of its own.
            if self._control is None or self._owner_pid != os.getpid():
                control = self._start_server()
                self._protections = _read_greeting(control)
                self._control = control
            return self._control

    def _start_server(self) -> socket.socket:
        self._owner_pid = os.getpid()
        self._scratch_root = str(Path(tempfile.mkdtemp(prefix="coevo-")).resolve())
        command, variables = python_command("coevo.sandbox.server")
        variables |= {name: os.environ[name] for name in _SERVER_VARIABLES if name in os.environ}
        options = [self._scratch_root, self.confine, self.memory_mb, self._preload]
        ours, theirs = socket.socketpair()
        with theirs:
            server = subprocess.Popen(
                [*command, str(theirs.fileno()), json.dumps(options)],
                env=variables,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._stop_server = weakref.finalize(self, _shut_down, ours, server, self._owner_pid)
        return ours


def _read_greeting(control: socket.socket) -> dict[str, bool]:
    """A fork server first sends its protections, or else a text that says why it cannot start."""
    greeting = control.recv(_MAX_GREETING)
    if not greeting:
        raise RunFailed("the sandbox's fork server did not start; its error is above")
    protections: dict[str, bool] | str = json.loads(greeting)
    if isinstance(protections, str):
        raise BadInput(protections)
    return protections


def _shut_down(control: socket.socket, server: "subprocess.Popen[bytes]", owner_pid: int) -> None:
    with control:
        if owner_pid == os.getpid():
            with contextlib.suppress(OSError):
                control.shutdown(socket.SHUT_RDWR)  # closing is not enough while a forked copy holds the socket
            server.wait()


class Child:
    """One confined process, as `Sandbox.start` returns it.

    Whatever it sends is untrusted: bytes or JSON of a capped size, never a pickle. Deadlines are values of
    `time.monotonic()`. If it dies or misses a deadline, it is closed and ChildFailed is raised.
    """

    def __init__(self, pid: int, channel: Channel, account: Account | None, kill: Callable[[], int]) -> None:
        self.pid = pid
        self._channel = channel
        self._account = account
        self._kill = kill
        self._exit_code: int | None = None

    def send(self, message: bytes, deadline: float) -> None:
        try:
            self._channel.send(message, deadline)
        except (EOFError, TimeoutError) as error:
            raise self._failure(error) from None

    def receive(self, deadline: float) -> bytes:
        """The job's next message. A profiler's reports go to the child's account instead."""
        try:
            message = self._channel.receive(deadline)
            while self._account and message.startswith(tracer.MARK) and time.monotonic() < deadline:
                self._account.add(message.removeprefix(tracer.MARK))
                message = self._channel.receive(deadline)
            return message
        except (EOFError, TimeoutError, OverflowError) as error:
            raise self._failure(error) from None

    def ready(self, seconds: float) -> bool:
        """Whether a message begins to arrive, or the child ends, within `seconds`."""
        return self._channel.ready(seconds)

    @property
    def closed(self) -> bool:
        return self._exit_code is not None

    def close(self) -> int:
        """Kill the child if it still runs, and return its exit code."""
        if self._exit_code is None:
            self._exit_code = -signal.SIGKILL  # it counts as closed even if the fork server has died
            if self._account:
                self._account.cpu_seconds += usage.cpu_seconds(self.pid)
            try:
                self._exit_code = self._kill()
            finally:
                self._channel.close()
        return self._exit_code

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _failure(self, error: Exception) -> ChildFailed:
        code = self.close()
        if isinstance(error, TimeoutError):
            return ChildFailed(f"{usage.OUT_OF_TIME} and was killed", Cause.TIMEOUT)
        if isinstance(error, OverflowError):
            return ChildFailed(f"sent more than {MAX_MESSAGE_MB} MB")
        if code < 0:
            return ChildFailed(f"crashed ({signal.strsignal(-code)})")
        return ChildFailed(f"exited with code {code}")


def parse(message: bytes) -> Any:
    """Read the JSON in a child's message.

    Raises:
        ChildFailed: It is not JSON.
    """
    try:
        return json.loads(message)
    except (ValueError, RecursionError):
        raise ChildFailed(GARBLED) from None


def link(files: Mapping[str, str], folder: Path) -> None:
    """Fill a folder with symbolic links.

    Args:
        files: The path of each original, by the relative path of its link.
        folder: Where the links go.
    """
    for name, original in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(original)
