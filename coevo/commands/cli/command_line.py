"""Any process can read another's command line, a confined command too, and a server's address may hold a key."""

import contextlib
import re
from pathlib import Path

_MAY_HOLD_A_KEY = re.compile(rb"[^\0]*(://|model\.extra|model\.ensemble|model=\s*\{)[^\0]*")


def hide_keys() -> None:
    """Overwrite such arguments where Linux shows them. Python has its own copy."""
    with contextlib.suppress(OSError):
        shown = Path("/proc/self/cmdline").read_bytes()
        hidden = _MAY_HOLD_A_KEY.sub(lambda argument: b"*" * len(argument[0]), shown)
        if hidden != shown:
            start = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45])  # arg_start, in proc(5)
            with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
                memory.seek(start)
                memory.write(hidden)
