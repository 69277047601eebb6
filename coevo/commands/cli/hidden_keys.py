"""Hiding keys in our command line. Any process can read that, a confined one too, and an address may hold a key."""

import contextlib
import re
from pathlib import Path

_MAY_HOLD_A_KEY = re.compile(rb"[^\0]*(://|model\.extra|model\.ensemble|model=\s*\{)[^\0]*")
_ARG_START = 45  # the place of `arg_start` among the fields after the name, in /proc/self/stat; see proc(5)


def hide_keys() -> None:
    """Overwrite such arguments where Linux shows them. Python has its own copy."""
    with contextlib.suppress(OSError):
        shown = Path("/proc/self/cmdline").read_bytes()
        hidden = _MAY_HOLD_A_KEY.sub(lambda argument: b"*" * len(argument[0]), shown)
        if hidden != shown:
            fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
            with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
                memory.seek(int(fields[_ARG_START]))
                memory.write(hidden)
