"""The system calls of a confined tree of processes that wait for its supervisor."""

import contextlib
import fcntl
import os
import stat
import struct
from functools import cache

from coevo.sandbox import usage
from coevo.sandbox.confinement import Grant, is_narrowed

_RECEIVE, _RESPOND = 0xC0502100, 0xC0182101  # the ioctls of a seccomp listener
_REQUEST = struct.Struct("QIIiIQ6Q")  # id, thread, flags, call, architecture, address, arguments
_RESPONSE = struct.Struct("QqiI")  # id, value, error, flags
_CARRY_OUT = 1
_WORKING_FOLDER = -100  # AT_FDCWD


class Listener:
    """It answers `chmod`, and notes which files are read. It decides nothing: that is left to Landlock."""

    def __init__(self, grant: Grant) -> None:
        self.read: set[tuple[str, bool]] = set()  # a real path, and whether a narrowed process asked for it
        self._scratch, self._watched = str(grant.scratch), tuple(grant.watched)

    def answer(self, descriptor: int) -> None:
        with contextlib.suppress(OSError):  # the caller may be gone
            request = bytearray(_REQUEST.size)
            fcntl.ioctl(descriptor, _RECEIVE, request)
            id, thread, _, number, _, _, *arguments = _REQUEST.unpack(request)
            call = _openers().get(number)
            if call:
                with contextlib.suppress(OSError, OverflowError):
                    self._note(thread, call, arguments)
            else:  # Landlock does not guard `chmod`, so it is never carried out. But a linker's output must run.
                make_executable(self._scratch)
            fcntl.ioctl(descriptor, _RESPOND, _RESPONSE.pack(id, 0, 0, _CARRY_OUT if call else 0))

    def _note(self, thread: int, call: str, arguments: list[int]) -> None:
        folder = _WORKING_FOLDER
        if call == "openat":
            [folder] = struct.unpack("i", struct.pack("I", arguments.pop(0) & 0xFFFFFFFF))
        address, flags = arguments[:2]
        if call != "execve" and flags & (os.O_WRONLY | os.O_TRUNC | os.O_PATH):
            return
        path = _text_at(thread, address)
        if not path.startswith("/"):
            start = "cwd" if folder == _WORKING_FOLDER else f"fd/{folder}"
            path = f"/proc/{thread}/{start}/{path}"
        elif not path.startswith((self._scratch, *self._watched)):
            return
        real = os.path.realpath(path, strict=True)
        if real.startswith(self._watched):
            self.read.add((real, is_narrowed(thread)))


@cache
def _openers() -> dict[int, str]:
    import pyseccomp as seccomp

    return {seccomp.resolve_syscall(seccomp.Arch.NATIVE, name): name for name in ("open", "openat", "execve")}


def _text_at(thread: int, address: int) -> str:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.fsdecode(os.pread(memory, 4096, address).partition(b"\0")[0])
    finally:
        os.close(memory)


def make_executable(folder: str) -> None:
    for path, status in usage.files(folder):
        if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IXUSR:
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                stack.callback(os.close, file := os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
                os.fchmod(file, 0o700)
