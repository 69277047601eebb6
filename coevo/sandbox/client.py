"""The trusted side's handle on a fork server and its children."""

import contextlib
import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from coevo.errors import BadInput, Invalid, RunFailed
from coevo.records import CRASHED
from coevo.sandbox import tracer, usage
from coevo.sandbox.channel import Channel
from coevo.sandbox.confinement import Grant
from coevo.sandbox.server import FORK, FORK_SUPERVISOR, NUMBER
from coevo.sandbox.watching import Account, Watch

MAX_MESSAGE_MB = 64
GARBLED = "wrote to the sandbox's own channel"
_NOTHING = Grant()
_PASSED_ON = ("LD_LIBRARY_PATH", "PYTHONHOME", "TMPDIR")  # to the fork server
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and the variables that run `module` with the imports that this process has."""
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100 (links stay as they are)
    return [sys.executable, "-P", "-m", module], {"PYTHONPATH": path, "PYTHONHASHSEED": "0", **ONE_THREAD}


class ChildFailed(Invalid):
    """A child died, hung or sent nonsense."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, CRASHED)


class Sandbox:
    """Starts its fork server on first use. `seconds` and `memory_mb` are the limits for one candidate.

    A child that is granted nothing else starts in a read-only folder that holds `files`, under their keys.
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
        self.seconds, self.memory_mb, self.confine, self.files = seconds, memory_mb, confine, files or {}
        self.patient = patient  # whether a policy has `seconds` for each step, which stops only a hang
        self._preload = list(preload)
        self._lock = threading.RLock()
        self._control: socket.socket | None = None
        self._owner, self._scratch_root = 0, ""
        self._protections: dict[str, bool] = {}
        self._stop: Callable[[], object] = lambda: None

    def protections(self) -> dict[str, bool]:
        """Which of files, network, processes and memory are confined, and whether imports work."""
        self._connect()
        return self._protections

    def check(self) -> None:
        """Refuse to go on if confinement was asked for and this system cannot give it."""
        if self.confine and (open_ := [name for name in ("files", "network") if not self.protections()[name]]):
            raise BadInput(
                f"this system cannot confine generated code's access to {' and '.join(open_)} (on Linux, install "
                "libseccomp2); pass --sandbox off to run it unconfined"
            )
        if self.files and not self.protections()["imports"]:
            raise BadInput(f"this system has no Landlock, so programs cannot read {', '.join(self.files)}")

    def scratch_root(self) -> str:
        """The folder for scratch folders. The fork server removes it as it ends, also after a kill of the run."""
        self._connect()
        return self._scratch_root

    def start(
        self, function: Callable[..., object], *arguments: object, grant: Grant = _NOTHING, supervised: bool = False
    ) -> "Child":
        """Run `function(channel, *arguments)` in a new child; or `function()` under `supervise(..., *arguments)`.

        Its module must be preloaded.
        """
        self.check()
        if self.files and grant is _NOTHING:
            grant = Grant(readable=(self._home(), *self.files.values()), home=self._home())
        account = watch.account(arguments) if (watch := Watch.current) else None
        if watch and watch.files and not supervised:
            function, arguments = tracer.traced, (watch.files, self.seconds / 4, function, *arguments)
        (child_reads, we_write), (we_read, child_writes) = os.pipe(), os.pipe()
        channel = Channel(we_read, we_write, MAX_MESSAGE_MB * 2**20)
        try:
            child = Child(
                self,
                self.request(FORK_SUPERVISOR if supervised else FORK, [child_reads, child_writes]),
                channel,
                account,
            )
        finally:
            os.close(child_reads)
            os.close(child_writes)
        child.send(pickle.dumps((grant, function, arguments)), time.monotonic() + 60)
        return child

    def request(self, number: int, pipes: Sequence[int] = ()) -> int:
        with self._lock:
            control = self._connect()
            try:
                socket.send_fds(control, [NUMBER.pack(number)], pipes)
                return int(NUMBER.unpack(control.recv(NUMBER.size, socket.MSG_WAITALL))[0])
            except BaseException as error:
                self.close()  # an answer may be left unread, so this server is of no more use
                if isinstance(error, Exception):
                    raise RunFailed("the sandbox's fork server died") from error
                raise

    def end(self, child: "Child") -> int:
        """Kill a child and give its exit code."""
        with self._lock:
            ours = child.server is self._control and self._owner == os.getpid()
            return self.request(child.pid) if ours else -signal.SIGKILL

    def close(self) -> None:
        with self._lock:
            self._stop()
            self._control = None

    def _home(self) -> str:
        with self._lock:
            if not (home := Path(self.scratch_root(), "files")).exists():
                link(self.files, home)
            return str(home)

    def _connect(self) -> socket.socket:
        with self._lock:
            if self._control is None or self._owner != os.getpid():  # a forked copy of us needs a server of its own
                self._owner = os.getpid()
                ours, theirs = socket.socketpair()
                command, variables = python_command("coevo.sandbox.server")
                variables |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
                self._scratch_root = str(Path(tempfile.mkdtemp(prefix="coevo-")).resolve())
                options = [self._scratch_root, self.confine, self.memory_mb, self._preload]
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
                self._stop = weakref.finalize(self, _stop_server, ours, server, self._owner)
                if not (greeting := ours.recv(4096)):
                    raise RunFailed("the sandbox's fork server did not start; its error is above")
                if isinstance(protections := json.loads(greeting), str):
                    raise BadInput(protections)
                self._control, self._protections = ours, protections
            return self._control


def link(files: Mapping[str, str], folder: Path) -> None:
    for name, original in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(original)


def _stop_server(control: socket.socket, server: "subprocess.Popen[bytes]", owner: int) -> None:
    with control:
        if owner == os.getpid():
            with contextlib.suppress(OSError):
                control.shutdown(socket.SHUT_RDWR)  # closing is not enough while a forked copy holds the socket
            server.wait()


class Child:
    """One confined process. Whatever it sends is untrusted: bytes or JSON of a capped size, never a pickle."""

    def __init__(self, sandbox: Sandbox, pid: int, channel: Channel, account: Account | None) -> None:
        self.pid, self.server = pid, sandbox._control
        self._sandbox, self._channel, self._account = sandbox, channel, account
        self._exit_code: int | None = None

    def send(self, message: bytes, deadline: float) -> None:
        try:
            self._channel.send(message, deadline)
        except (EOFError, TimeoutError) as error:
            raise self._failure(error) from None

    def receive(self, deadline: float) -> bytes:
        try:
            message = self._channel.receive(deadline)
            while self._account and message.startswith(tracer.MARK) and time.monotonic() < deadline:
                self._account.add(message.removeprefix(tracer.MARK))
                message = self._channel.receive(deadline)
            return message
        except (EOFError, TimeoutError, OverflowError) as error:
            raise self._failure(error) from None

    def ready(self, seconds: float) -> bool:
        return self._channel.ready(seconds)

    @property
    def closed(self) -> bool:
        return self._exit_code is not None

    def close(self) -> int:
        if self._exit_code is None:
            self._exit_code = -signal.SIGKILL
            if self._account:
                self._account.cpu_seconds += usage.cpu_seconds(self.pid)
            try:
                self._exit_code = self._sandbox.end(self)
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
            return ChildFailed("ran out of time (limits.seconds) and was killed")
        if isinstance(error, OverflowError):
            return ChildFailed(f"sent more than {MAX_MESSAGE_MB} MB")
        return ChildFailed(f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}")


def parse(message: bytes) -> Any:
    """A child's JSON."""
    try:
        return json.loads(message)
    except (ValueError, RecursionError):
        raise ChildFailed(GARBLED) from None
