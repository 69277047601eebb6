"""What a child gives up before it runs generated code. Prepared once in the fork server."""

import ctypes
import os
import resource
import site
import struct
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from coevo.errors import RunFailed
from coevo.sandbox import syscalls

_LIBRARIES = "/usr/lib /usr/lib64 /lib /lib64 /System/Library /dev/urandom"
# Of /etc only what holds no secrets. Landlock keeps other processes' memory and environment in /proc closed.
_TOOLS = """
    /usr /bin /sbin /proc /sys/devices/system/cpu /sys/fs/cgroup /etc/alternatives /etc/ld.so.cache /etc/localtime
    /etc/fonts /etc/ssl/openssl.cnf /dev/zero /dev/random /Library/Developer
"""
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _CAP_DAC_READ_SEARCH = 1, 36, 2
# A limit on message queues, which nothing confined can use. It is inherited and cannot be raised, so it is a mark.
_NARROWED = getattr(resource, "RLIMIT_MSGQUEUE", -1)
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


@dataclass(frozen=True)
class Grant:
    """What a child may use besides libraries."""

    scratch: str | None = None  # its working folder, which it may change
    readable: Sequence[str] = ()
    home: str | None = None  # its working folder if it has no scratch folder; modules there can be imported
    writable: Sequence[str] = ()  # further folders that it may change
    watched: Sequence[str] = ()  # a supervisor reports which files in these a tree of processes reads


class Confinement:
    """The layers that this system has. `protections` says what they add up to."""

    def __init__(self, enabled: bool, memory_mb: int) -> None:
        self.memory_mb = memory_mb
        lower(resource.RLIMIT_CORE, 0)  # children inherit it
        self._files = enabled and _usable(lambda: _file_rules(Grant(), False)) is not None
        self._calls = _usable(partial(syscalls.for_programs, self._files)) if enabled and _LIBC else None
        self.protections = {
            "files": bool(self._files or self._calls),
            "network": bool(self._calls if _LIBC else self._files),  # Landlock lets UDP and Unix sockets through
            "processes": bool(self._calls),
            "memory": bool(_LIBC),
            "imports": self._files or not self._calls,  # whether a child can open any file at all
        }
        self._mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() if _LIBC else 0

    def apply(self, grant: Grant) -> None:
        """Confine a Python program."""
        if _LIBC:
            lower(resource.RLIMIT_AS, self._mapped + self.memory_mb * 2**20)
        self._enter(grant, False)
        if self._calls:
            self._calls()

    def apply_to_commands(self, grant: Grant) -> int | None:
        """Confine a tree of processes, whose memory a supervisor watches: sanitizers abort under RLIMIT_AS.

        Returns the descriptor on which some of their system calls wait for an answer, if there is one.
        """
        layer = self.command_filters[bool(grant.watched)]
        self._enter(grant, True)
        if layer and os.geteuid() == 0:
            _drop_capabilities()
        return layer() if layer else None

    def apply_to_worker(self, grant: Grant) -> None:
        """Confine a worker, which then confines its own children further."""
        if not (self._calls and self._files and _succeeds(_signal_is_refused)):
            raise RunFailed("this system cannot confine an evaluator, which needs Linux 6.12 or later")
        layer = syscalls.for_commands(signals=True, listen=False, worker=True)
        self._enter(grant, True)
        if os.geteuid() == 0:
            _drop_capabilities()
        layer()
        _library_rules.cache_clear()  # the grant has been added to them

    @cached_property
    def command_filters(self) -> dict[bool, syscalls.Layer | None]:
        """By whether files are watched."""
        if not self._calls:
            return {False: None, True: None}
        signals = self._files and _succeeds(_signal_is_refused)
        listen = _usable(partial(syscalls.for_commands, signals, True)) is not None
        return {watch: syscalls.for_commands(signals, listen, watch) for watch in (False, True)}

    def _enter(self, grant: Grant, tools: bool) -> None:
        lower(resource.RLIMIT_FSIZE, self.memory_mb * 2**20)
        if grant.scratch:
            os.chdir(grant.scratch)
            os.environ["HOME"] = os.environ["TMPDIR"] = grant.scratch
            sys.modules["tempfile"].__dict__["tempdir"] = grant.scratch
        elif grant.home:
            os.chdir(grant.home)
            sys.path.insert(0, grant.home)
        if self._files:
            _file_rules(grant, tools)()


def narrow(grant: Grant) -> None:
    """Confine one process of a confined tree further, with all that it starts.

    It can then neither signal the rest of the tree, nor read its memory.
    """
    lower(_NARROWED, 0)
    _library_rules.cache_clear()  # the tree's own grant has been added to them
    _file_rules(grant, True)()


def is_narrowed(pid: int) -> bool:
    return resource.prlimit(pid, _NARROWED) == (0, 0)


def signal_when_orphaned(number: int) -> None:
    if _LIBC:
        _LIBC.prctl(_PR_SET_PDEATHSIG, number)


def adopt_orphans() -> None:
    if _LIBC:
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1)


def lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(limit, (value, value))


def _drop_capabilities() -> None:
    """Root keeps only the right to read what Landlock lets through. The others would open much of /proc."""
    header, kept = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), 1 << _CAP_DAC_READ_SEARCH
    if _LIBC and all(_LIBC.capset(header, struct.pack("6I", mask, mask, 0, 0, 0, 0)) for mask in (kept, 0)):
        raise OSError("cannot drop capabilities")


def _usable(prepare: Callable[[], syscalls.Layer]) -> syscalls.Layer | None:
    """The layer, if a trial child can really apply it: containers often offer what they then refuse."""
    try:
        layer = prepare()
    except (ImportError, OSError, RuntimeError):
        return None
    return layer if _succeeds(layer) else None


def _succeeds(attempt: Callable[[], object]) -> bool:
    if (pid := os.fork()) == 0:
        try:
            os._exit(attempt() is False)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def _signal_is_refused() -> bool:
    _file_rules(Grant(), False)()
    try:
        os.kill(os.getppid(), 0)
    except PermissionError:
        return True
    return False


def _file_rules(grant: Grant, tools: bool) -> syscalls.Layer:
    """Landlock, or Seatbelt on macOS. A grant is added to the shared rules, so give one only in a child."""
    rules = _library_rules()
    import nono_py

    _allow(rules, [*grant.readable, *(_TOOLS.split() + _INTERPRETER if tools else [])], nono_py.AccessMode.READ)
    _allow(rules, [*filter(None, [grant.scratch]), *grant.writable], nono_py.AccessMode.READ_WRITE)
    return partial(nono_py.apply, rules)


@cache
def _library_rules() -> Any:
    # Its audit log is not used, and would bring in pydantic, whose pages every fork would have to copy.
    sys.modules.setdefault("nono_py.audit", ModuleType("nono_py.audit"))
    import nono_py

    rules = nono_py.CapabilitySet()
    _allow(rules, [*PYTHON_LIBRARIES, *_LIBRARIES.split()], nono_py.AccessMode.READ)
    _allow(rules, ["/dev/null"], nono_py.AccessMode.READ_WRITE)
    if not _LIBC:
        rules.block_network()
    return rules


def _allow(rules: Any, paths: Sequence[str], mode: object) -> None:
    for path in dict.fromkeys(paths):
        if os.path.isdir(path):  # noqa: PTH112 (a fresh child pays for every page that it touches)
            rules.allow_path(path, mode)
        elif os.path.exists(path):  # noqa: PTH110
            rules.allow_file(path, mode)


PYTHON_LIBRARIES = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *site.getsitepackages()]
PYTHON_LIBRARIES += [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
_INTERPRETER = [f"{prefix}/{part}" for prefix in (sys.prefix, sys.base_prefix) for part in ("bin", "pyvenv.cfg")]
