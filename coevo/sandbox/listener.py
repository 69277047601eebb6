"""The supervisor's answers to the system calls that seccomp holds for it: `chmod`, and opening a file if watched."""

import contextlib
import ctypes
import fcntl
import os
import stat
import struct
from functools import cache

from coevo.sandbox import usage
from coevo.sandbox.confinement import Grant, is_narrowed

_SECCOMP_IOCTL_NOTIF_RECV = 0xC0502100
_SECCOMP_IOCTL_NOTIF_SEND = 0xC0182101
_SECCOMP_USER_NOTIF_FLAG_CONTINUE = 1
_AT_FDCWD = -100  # stands for the working folder
_PATH_MAX = 4096
_REQUEST = struct.Struct("QIIiIQ6Q")  # id, thread, flags, call, architecture, address, arguments
_RESPONSE = struct.Struct("QqiI")  # id, value, error, flags


class SyscallListener:
    """Answers `chmod`, and notes which watched files are read. It refuses nothing: that is left to Landlock.

    Attributes:
        read: The real path of each such file, and whether a narrowed process (`confinement.narrow`) asked for it.
    """

    def __init__(self, grant: Grant) -> None:
        self.read: set[tuple[str, bool]] = set()
        self._scratch = str(grant.scratch)
        self._watched = tuple(grant.watched)

    def answer(self, descriptor: int) -> None:
        """Answer the system call that is waiting on a seccomp listener."""
        with contextlib.suppress(OSError):  # the caller may be gone
            request = bytearray(_REQUEST.size)
            fcntl.ioctl(descriptor, _SECCOMP_IOCTL_NOTIF_RECV, request)
            request_id, thread, _, number, _, _, *arguments = _REQUEST.unpack(request)
            if call := _opening_calls().get(number):
                with contextlib.suppress(OSError, OverflowError):
                    self._note_opening(thread, call, arguments)
                flags = _SECCOMP_USER_NOTIF_FLAG_CONTINUE
            else:
                # Landlock does not guard `chmod`, so it is never carried out. But a linker's output must run.
                make_executable(self._scratch)
                flags = 0
            fcntl.ioctl(descriptor, _SECCOMP_IOCTL_NOTIF_SEND, _RESPONSE.pack(request_id, 0, 0, flags))

    def _note_opening(self, thread: int, call: str, arguments: list[int]) -> None:
        folder = _AT_FDCWD  # the descriptor from which a relative path starts
        if call == "openat":
            folder = ctypes.c_int32(arguments.pop(0)).value
        address, flags = arguments[:2]
        if call != "execve" and flags & (os.O_WRONLY | os.O_TRUNC | os.O_PATH):
            return
        path = _string_at(thread, address)
        if not path.startswith("/"):
            start = "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
            path = f"/proc/{thread}/{start}/{path}"
        elif not path.startswith((self._scratch, *self._watched)):
            return
        real = os.path.realpath(path, strict=True)
        if real.startswith(self._watched):
            self.read.add((real, is_narrowed(thread)))


@cache
def _opening_calls() -> dict[int, str]:
    """The names of the system calls that open a file, by their numbers."""
    import pyseccomp as seccomp

    return {seccomp.resolve_syscall(seccomp.Arch.NATIVE, name): name for name in ("open", "openat", "execve")}


def _string_at(thread: int, address: int) -> str:
    """A C string in another process's memory."""
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.fsdecode(os.pread(memory, _PATH_MAX, address).partition(b"\0")[0])
    finally:
        os.close(memory)


def make_executable(folder: str) -> None:
    """Make every regular file in a scratch folder executable, without following links out of it."""
    for path, status in usage.walk(folder):
        if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IXUSR:
            with contextlib.suppress(OSError):
                file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                try:
                    os.fchmod(file, 0o700)
                finally:
                    os.close(file)
