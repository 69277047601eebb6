"""The seccomp allow-lists. Other system calls fail with EPERM, which Python raises as PermissionError."""

import ctypes
import errno
import os
import socket
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

# All that Python and numpy need for computing. Nothing here opens a socket, starts or signals a
# process, leaves the process group, lifts a limit or changes a file.
_COMPUTING = """
    read readv pread64 write writev close lseek fstat fstat64 poll ppoll select pselect6 brk mmap mmap2 munmap mremap
    mprotect madvise mbind futex rseq set_robust_list sched_yield sched_getaffinity rt_sigaction rt_sigprocmask
    rt_sigreturn sigaltstack restart_syscall setitimer getitimer clock_gettime clock_getres clock_nanosleep nanosleep
    gettimeofday time times getrusage getrandom getpid gettid getuid geteuid getgid getegid getrlimit uname sysinfo
    exit exit_group
"""
# Allowed only where Landlock decides which files they reach. No links and no FIFOs: trusted code reads the scratch
# folder afterwards.
_FILES = """
    stat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd chdir fchdir creat
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate fsync fdatasync pwrite64 dup dup2 dup3 alarm
"""
# What compilers, interpreters and shells need besides.
_PROCESSES = """
    fork vfork clone execveat wait4 waitid pipe pipe2 getppid getpgrp getpgid getsid getgroups getresuid
    getresgid umask arch_prctl set_tid_address setrlimit getpriority getcpu sched_getparam sched_getscheduler
    sched_get_priority_max sched_get_priority_min get_mempolicy membarrier mincore msync pause rt_sigsuspend
    rt_sigtimedwait rt_sigpending timer_create timer_settime timer_delete timerfd_create timerfd_settime eventfd2
    epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait close_range statfs fstatfs getdents fadvise64 preadv
    pwritev sendfile splice copy_file_range flock sendto sendmsg recvfrom recvmsg shutdown getsockname getsockopt
    personality pkey_alloc pkey_free pkey_mprotect capget landlock_create_ruleset landlock_add_rule
    landlock_restrict_self
"""
# Landlock does not guard these, and tools give up if they fail, so they succeed and do nothing.
_IGNORED = "setsid setpgid utimensat chown fchown fchownat lchown setresuid setresgid sched_setaffinity"
# These fail as on a file system that lacks them, which tools put up with.
_UNSUPPORTED = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr fsetxattr fallocate"
_CHMOD = "chmod fchmod fchmodat fchmodat2"

_CLONE_THREAD = 0x10000
_SOCKET_TYPE_MASK = 0xF
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_SET_MODE_FILTER = 1
_SECCOMP_FILTER_FLAG_NEW_LISTENER = 8
_BPF_INSTRUCTION_BYTES = 8
# Whether a descriptor is a terminal, that terminal's size, and the descriptor's flags.
_IOCTLS = {
    "TCGETS": 0x5401,
    "TIOCGWINSZ": 0x5413,
    "FIONREAD": 0x541B,
    "FIONBIO": 0x5421,
    "FIONCLEX": 0x5450,
    "FIOCLEX": 0x5451,
}
# Copies and flags; no locks and no signal owner.
_FCNTLS = {"F_DUPFD": 0, "F_GETFD": 1, "F_SETFD": 2, "F_GETFL": 3, "F_SETFL": 4, "F_DUPFD_CLOEXEC": 1030}
# Whether it may dump core, a thread's name, and giving up more.
_PRCTLS = {"PR_GET_DUMPABLE": 3, "PR_SET_NAME": 15, "PR_GET_NAME": 16, "PR_SET_NO_NEW_PRIVS": _PR_SET_NO_NEW_PRIVS}

# Confines the process that calls it. It returns the descriptor of a seccomp listener if it sets one up.
Restriction = Callable[[], int | None]


def for_programs(files: bool) -> Restriction:
    """The filter for a Python program, which may start threads and no processes.

    Args:
        files: Whether it may use files, which is safe only under Landlock.
    """
    import pyseccomp as seccomp

    rules = _computing_rules()
    if files:
        _allow_files(rules, on_open=seccomp.ALLOW)
    is_thread = seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)
    rules.add_rule(seccomp.ALLOW, "clone", is_thread)
    of_this_process = seccomp.Arg(0, seccomp.EQ, 0)
    sets_nothing = seccomp.Arg(2, seccomp.EQ, 0)
    rules.add_rule(seccomp.ALLOW, "prlimit64", of_this_process, sets_nothing)
    return _compile(rules, listen=False)


def for_commands(signals: bool, listen: bool, watch: bool = False, worker: bool = False) -> Restriction:
    """The filter for a tree of processes.

    Args:
        signals: Whether they may send signals, which is safe only if Landlock keeps those inside the tree.
        listen: Whether a supervisor answers `chmod`.
        watch: Whether that supervisor is also told of each file that they open or execute.
        worker: Whether they may set up a sandbox of their own.
    """
    import pyseccomp as seccomp

    pretend_success = seccomp.ERRNO(0)
    on_open = seccomp.NOTIFY if listen and watch else seccomp.ALLOW
    rules = _computing_rules()
    _allow_files(rules, on_open)
    _add(rules, on_open, "execve")
    _add(rules, seccomp.ALLOW, _PROCESSES)
    if signals:
        _add(rules, seccomp.ALLOW, "kill tkill tgkill")
    if worker:
        _add(rules, seccomp.ALLOW, "seccomp symlink symlinkat")
    _add(rules, pretend_success, _IGNORED)
    _add(rules, seccomp.ERRNO(errno.ENOTSUP), _UNSUPPORTED)
    _add(rules, seccomp.NOTIFY if listen else pretend_success, _CHMOD)
    of_this_process = seccomp.Arg(0, seccomp.EQ, 0)
    rules.add_rule(seccomp.ALLOW, "prlimit64", of_this_process)
    # A connected stream reaches nothing else, whereas a datagram socket could send to any address.
    is_stream = seccomp.Arg(1, seccomp.MASKED_EQ, _SOCKET_TYPE_MASK, socket.SOCK_STREAM)
    rules.add_rule(seccomp.ALLOW, "socketpair", is_stream)
    for request in _IOCTLS.values():
        rules.add_rule(seccomp.ALLOW, "ioctl", seccomp.Arg(1, seccomp.EQ, request))
    for option in _PRCTLS.values():
        rules.add_rule(seccomp.ALLOW, "prctl", seccomp.Arg(0, seccomp.EQ, option))
    return _compile(rules, listen)


def _computing_rules() -> Any:
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    _add(rules, seccomp.ALLOW, _COMPUTING)
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")  # its flags cannot be inspected; libc falls back on clone
    return rules


def _allow_files(rules: Any, on_open: int) -> None:
    import pyseccomp as seccomp

    _add(rules, seccomp.ALLOW, _FILES)
    # Early Landlock does not guard the truncation of a file that is opened for reading.
    for mask, value in ((os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)):
        rules.add_rule(on_open, "open", seccomp.Arg(1, seccomp.MASKED_EQ, mask, value))
        rules.add_rule(on_open, "openat", seccomp.Arg(2, seccomp.MASKED_EQ, mask, value))
    for command in _FCNTLS.values():
        rules.add_rule(seccomp.ALLOW, "fcntl", seccomp.Arg(1, seccomp.EQ, command))


def _add(rules: Any, action: int, names: str) -> None:
    """Add a rule for each of these system calls that libseccomp knows."""
    import pyseccomp as seccomp

    for name in names.split():
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) != -1:
            rules.add_rule(action, name)


class _BpfProgram(ctypes.Structure):
    """The kernel's `struct sock_fprog`."""

    _fields_ = (("length", ctypes.c_ushort), ("code", ctypes.c_char_p))


def _compile(rules: Any, listen: bool) -> Restriction:
    """Compile the rules once, here: `rules.load` would compile them again in every child."""
    import pyseccomp as seccomp

    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        code = file.read()
    program = _BpfProgram(len(code) // _BPF_INSTRUCTION_BYTES, code)
    libc = ctypes.CDLL(None)
    word = ctypes.c_ulong
    number = seccomp.resolve_syscall(seccomp.Arch.NATIVE, "seccomp")
    flags = _SECCOMP_FILTER_FLAG_NEW_LISTENER if listen else 0
    forbid_new_privileges = partial(libc.prctl, _PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    install = partial(libc.syscall, word(number), word(_SECCOMP_SET_MODE_FILTER), word(flags), ctypes.byref(program))

    def restrict() -> int | None:
        forbid_new_privileges()
        answer = install()
        if answer < 0:
            raise OSError("seccomp is not available")
        return int(answer) if listen else None

    return restrict
