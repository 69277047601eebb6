"""Which files a confined process can reach. Landlock enforces it on Linux, and Seatbelt on macOS."""

import os
import site
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from coevo.sandbox.syscalls import Restriction

PYTHON_LIBRARIES = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *site.getsitepackages()]
PYTHON_LIBRARIES += [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
_SYSTEM_LIBRARIES = "/usr/lib /usr/lib64 /lib /lib64 /System/Library /dev/urandom"
# Of /etc only what holds no secrets. Landlock keeps other processes' memory and environment in /proc closed.
_TOOLS = """
    /usr /bin /sbin /proc /sys/devices/system/cpu /sys/fs/cgroup /etc/alternatives /etc/ld.so.cache /etc/localtime
    /etc/fonts /etc/ssl/openssl.cnf /dev/zero /dev/random /Library/Developer
"""
_INTERPRETER = [f"{prefix}/{part}" for prefix in (sys.prefix, sys.base_prefix) for part in ("bin", "pyvenv.cfg")]


def allowing(readable: Sequence[str] = (), writable: Sequence[str] = (), tools: bool = False) -> Restriction:
    """Prepare the rules that leave a process only the libraries and these paths.

    The paths are added to rules that this process keeps, so name any only in a child, never in the fork server.

    Args:
        readable: Files and folders that it may read.
        writable: Files and folders that it may also change.
        tools: Whether it may also read what compilers, shells and interpreters need.
    """
    rules = _library_rules()
    import nono_py

    if tools:
        readable = [*readable, *_TOOLS.split(), *_INTERPRETER]
    _allow(rules, readable, nono_py.AccessMode.READ)
    _allow(rules, writable, nono_py.AccessMode.READ_WRITE)
    return partial(nono_py.apply, rules)


def forget_grants() -> None:
    """Make the next call of `allowing` start from the libraries alone, without the paths of earlier calls."""
    _library_rules.cache_clear()


@cache
def _library_rules() -> Any:
    # Its audit log is not used, and would bring in pydantic, whose pages every fork would have to copy.
    sys.modules.setdefault("nono_py.audit", ModuleType("nono_py.audit"))
    import nono_py

    rules = nono_py.CapabilitySet()
    _allow(rules, [*PYTHON_LIBRARIES, *_SYSTEM_LIBRARIES.split()], nono_py.AccessMode.READ)
    _allow(rules, ["/dev/null"], nono_py.AccessMode.READ_WRITE)
    if sys.platform != "linux":  # on Linux that is left to seccomp
        rules.block_network()
    return rules


def _allow(rules: Any, paths: Sequence[str], mode: object) -> None:
    for path in dict.fromkeys(paths):
        if os.path.isdir(path):  # noqa: PTH112 (a fresh child pays for every page that it touches)
            rules.allow_path(path, mode)
        elif os.path.exists(path):  # noqa: PTH110
            rules.allow_file(path, mode)
