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
_UNSUPPORTED = "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr fsetxattr fallocate"
_CHMOD = "chmod fchmod fchmodat fchmodat2"
_IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)  # is it a terminal, its size, and a descriptor's own flags
_CLONE_THREAD, _PR_SET_NO_NEW_PRIVS, _SET_MODE_FILTER, _NEW_LISTENER = 0x10000, 38, 1, 8

Layer = Callable[[], int | None]  # confines this process; returns the descriptor of a listener if it has one


def for_programs(files: bool) -> Layer:
    """For a Python program, which may start threads and no processes."""
    import pyseccomp as seccomp

    rules = _common(files)
    rules.add_rule(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    rules.add_rule(seccomp.ALLOW, "prlimit64", seccomp.Arg(0, seccomp.EQ, 0), seccomp.Arg(2, seccomp.EQ, 0))
    return _compiled(rules, listen=False)


def for_commands(signals: bool, listen: bool, watch: bool = False, worker: bool = False) -> Layer:
    """For a tree of processes.

    `signals`: Landlock keeps them inside it. `listen`: a supervisor answers `chmod`. `watch`: that supervisor is also
    told of each file that they open or execute. `worker`: they can set up a sandbox of their own.
    """
    import pyseccomp as seccomp

    opening = seccomp.NOTIFY if listen and watch else seccomp.ALLOW
    rules = _common(files=True, opening=opening)
    _add(rules, opening, "execve")
    _add(rules, seccomp.ALLOW, _PROCESSES + " kill tkill tgkill" * signals + " seccomp symlink symlinkat" * worker)
    _add(rules, seccomp.ERRNO(0), _IGNORED)
    _add(rules, seccomp.ERRNO(errno.ENOTSUP), _UNSUPPORTED)
    _add(rules, seccomp.NOTIFY if listen else seccomp.ERRNO(0), _CHMOD)
    rules.add_rule(seccomp.ALLOW, "prlimit64", seccomp.Arg(0, seccomp.EQ, 0))
    # A connected stream reaches nothing else, whereas a datagram socket could send to any address.
    rules.add_rule(seccomp.ALLOW, "socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, 0xF, socket.SOCK_STREAM))
    for request in _IOCTLS:
        rules.add_rule(seccomp.ALLOW, "ioctl", seccomp.Arg(1, seccomp.EQ, request))
    for option in (3, 15, 16, _PR_SET_NO_NEW_PRIVS):  # whether it may dump core, a thread's name, and giving up more
        rules.add_rule(seccomp.ALLOW, "prctl", seccomp.Arg(0, seccomp.EQ, option))
    return _compiled(rules, listen)


def _common(files: bool, opening: int | None = None) -> Any:
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    _add(rules, seccomp.ALLOW, _COMPUTING + _FILES * files)
    # Its flags cannot be inspected; libc falls back on clone.
    rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    if files:
        # Early Landlock does not guard the truncation of a file that is opened for reading.
        for mask, value in ((os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)):
            rules.add_rule(opening or seccomp.ALLOW, "open", seccomp.Arg(1, seccomp.MASKED_EQ, mask, value))
            rules.add_rule(opening or seccomp.ALLOW, "openat", seccomp.Arg(2, seccomp.MASKED_EQ, mask, value))
        for command in (0, 1, 2, 3, 4, 1030):  # copies and flags; no locks and no signal owner
            rules.add_rule(seccomp.ALLOW, "fcntl", seccomp.Arg(1, seccomp.EQ, command))
    return rules


def _add(rules: Any, action: int, names: str) -> None:
    import pyseccomp as seccomp

    for name in names.split():
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) != -1:
            rules.add_rule(action, name)


def _compiled(rules: Any, listen: bool) -> Layer:
    """Compiled once here: `rules.load` would compile it again in every child."""
    import pyseccomp as seccomp

    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        code = file.read()
    program, libc, word = _Program(len(code) // 8, code), ctypes.CDLL(None), ctypes.c_ulong
    number = seccomp.resolve_syscall(seccomp.Arch.NATIVE, "seccomp")
    seal = partial(libc.prctl, _PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    install = partial(
        libc.syscall, word(number), word(_SET_MODE_FILTER), word(_NEW_LISTENER * listen), ctypes.byref(program)
    )

    def load() -> int | None:
        seal()
        if (answer := install()) < 0:
            raise OSError("seccomp is not available")
        return int(answer) if listen else None

    return load


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("code", ctypes.c_char_p))
