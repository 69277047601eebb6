"""What a child gives up before it runs generated code: files (`file_rules`), system calls (`syscalls`) and resources.

The restrictions are prepared once in the fork server, and each child applies them to itself.
"""

import ctypes
import os
import resource
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from coevo.errors import RunFailed
from coevo.sandbox import file_rules, syscalls
from coevo.sandbox.syscalls import Restriction

_LINUX = sys.platform == "linux"
_LIBC = ctypes.CDLL(None) if _LINUX else None
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_CAP_DAC_READ_SEARCH = 2
_CAPABILITY_VERSION_3 = 0x20080522
# A limit on message queues, which nothing confined can use. It is inherited and cannot be raised, so it is a mark.
_NARROWED_MARK = getattr(resource, "RLIMIT_MSGQUEUE", -1)


@dataclass(frozen=True)
class Grant:
    """What a child may use besides libraries.

    Attributes:
        scratch: Its working folder, which it may change.
        readable: Files and folders that it may read.
        home: Its working folder if it has no scratch folder. Modules there can be imported.
        writable: Further folders that it may change.
        watched: Folders of which a supervisor reports the files that were read.
    """

    scratch: str | None = None
    readable: Sequence[str] = ()
    home: str | None = None
    writable: Sequence[str] = ()
    watched: Sequence[str] = ()


class Confinement:
    """The restrictions that this system offers, tried out and ready to apply. `protections` says what they add up to.

    Args:
        enabled: If False, only the limits on resources apply.
        memory_mb: The limit on a program's memory, and on the size of any file that it writes.
    """

    def __init__(self, enabled: bool, memory_mb: int) -> None:
        self.memory_mb = memory_mb
        lower_limit(resource.RLIMIT_CORE, 0)  # children inherit it
        self._has_file_rules = enabled and _if_usable(file_rules.allowing) is not None
        self._program_filter: Restriction | None = None
        if enabled and _LINUX:
            self._program_filter = _if_usable(partial(syscalls.for_programs, self._has_file_rules))
        self._command_filters: dict[bool, Restriction] = {}  # by whether files are watched
        has_seccomp = self._program_filter is not None
        self.protections = {
            "files": self._has_file_rules or has_seccomp,
            "network": has_seccomp if _LINUX else self._has_file_rules,  # Landlock lets UDP and Unix sockets through
            "processes": has_seccomp,
            "memory": _LINUX,
            "imports": self._has_file_rules or not has_seccomp,  # whether a child can open any file at all
        }
        self._inherited_bytes = _mapped_bytes() if _LINUX else 0

    def apply(self, grant: Grant) -> None:
        """Confine this process, which is to run a Python program."""
        if _LINUX:
            lower_limit(resource.RLIMIT_AS, self._inherited_bytes + self.memory_mb * 2**20)
        self._restrict_files(grant, tools=False)
        if self._program_filter:
            self._program_filter()

    def prepare_for_commands(self) -> None:
        """Compile the filters of `apply_to_commands`, once. Children that are forked afterwards inherit them."""
        if self._command_filters or not self._program_filter:
            return
        signals = self._has_file_rules and _succeeds_in_child(_signal_is_refused)
        listen = _if_usable(partial(syscalls.for_commands, signals, listen=True)) is not None
        self._command_filters = {watch: syscalls.for_commands(signals, listen, watch) for watch in (False, True)}

    def apply_to_commands(self, grant: Grant) -> int | None:
        """Confine this process and all that it starts. A supervisor limits memory: sanitizers abort under RLIMIT_AS.

        Returns:
            The descriptor on which some of their system calls wait for the supervisor's answer, if there is one.
        """
        self.prepare_for_commands()
        self._restrict_files(grant, tools=True)
        if not self._program_filter:  # confinement is off, or there is no seccomp
            return None
        _drop_root_capabilities()
        command_filter = self._command_filters[bool(grant.watched)]
        return command_filter()

    def apply_to_worker(self, grant: Grant) -> None:
        """Confine this worker process, which then confines its children further. Raises RunFailed if it cannot."""
        if not (self._program_filter and self._has_file_rules and _succeeds_in_child(_signal_is_refused)):
            raise RunFailed("this system cannot confine an evaluator, which needs Linux 6.12 or later")
        worker_filter = syscalls.for_commands(signals=True, listen=False, worker=True)
        self._restrict_files(grant, tools=True)
        _drop_root_capabilities()
        worker_filter()
        file_rules.forget_grants()

    def _restrict_files(self, grant: Grant, tools: bool) -> None:
        lower_limit(resource.RLIMIT_FSIZE, self.memory_mb * 2**20)
        if grant.scratch:
            os.chdir(grant.scratch)
            os.environ["HOME"] = os.environ["TMPDIR"] = grant.scratch
            vars(sys.modules["tempfile"])["tempdir"] = grant.scratch  # it has cached the fork server's
        elif grant.home:
            os.chdir(grant.home)
            sys.path.insert(0, grant.home)
        if self._has_file_rules:
            _apply_file_rules(grant, tools)


def narrow(grant: Grant) -> None:
    """Confine this process of a confined tree further, with all that it starts.

    It can then neither signal the rest of the tree, nor read its memory.

    Args:
        grant: The part of the tree's files that it keeps.
    """
    lower_limit(_NARROWED_MARK, 0)
    file_rules.forget_grants()  # the tree's
    _apply_file_rules(grant, tools=True)


def is_narrowed(pid: int) -> bool:
    """Whether that process, or one of its ancestors, has called `narrow`."""
    return resource.prlimit(pid, _NARROWED_MARK) == (0, 0)


def signal_when_orphaned(number: int) -> None:
    """Have this process get that signal when its parent ends."""
    if _LIBC:
        _LIBC.prctl(_PR_SET_PDEATHSIG, number)


def adopt_orphans() -> None:
    """Become the parent of any descendant whose parent ends."""
    if _LIBC:
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1)


def lower_limit(limit: int, value: int) -> None:
    """Set a resource limit for good. One that is lower already stays."""
    _, hard = resource.getrlimit(limit)
    if hard != resource.RLIM_INFINITY:
        value = min(value, hard)
    resource.setrlimit(limit, (value, value))


def _apply_file_rules(grant: Grant, tools: bool) -> None:
    writable = [grant.scratch, *grant.writable] if grant.scratch else grant.writable
    restrict = file_rules.allowing(grant.readable, writable, tools)
    restrict()


def _mapped_bytes() -> int:
    """The size of this process's address space."""
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    return pages * resource.getpagesize()


def _drop_root_capabilities() -> None:
    """Root keeps only the right to read what Landlock lets through. The others would open much of /proc."""
    if not _LIBC or os.geteuid() != 0:
        return
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0))
    for kept in (1 << _CAP_DAC_READ_SEARCH, 0):  # in a container, root may not have that right to keep
        effective_and_permitted = struct.pack("6I", kept, kept, 0, 0, 0, 0)
        if _LIBC.capset(header, effective_and_permitted) == 0:
            return
    raise OSError("cannot drop capabilities")


def _if_usable(prepare: Callable[[], Restriction]) -> Restriction | None:
    """The prepared restriction, if a child can really apply it: containers often offer what they then refuse."""
    try:
        restriction = prepare()
    except (ImportError, OSError, RuntimeError):
        return None
    return restriction if _succeeds_in_child(restriction) else None


def _succeeds_in_child(attempt: Callable[[], object]) -> bool:
    """Whether `attempt`, called in a throwaway child, neither raises nor returns False."""
    pid = os.fork()
    if pid == 0:
        try:
            os._exit(1 if attempt() is False else 0)
        finally:
            os._exit(1)
    _, status = os.waitpid(pid, 0)
    return status == 0


def _signal_is_refused() -> bool:
    """Whether Landlock keeps signals inside a confined tree, as it does from Linux 6.12. It confines this process."""
    _apply_file_rules(Grant(), tools=False)
    try:
        os.kill(os.getppid(), 0)
    except PermissionError:
        return True
    return False
