"""The trusted side of timing and profiling whatever children a worker's job starts."""

import contextlib
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from coevo.records import Row
from coevo.sandbox.namespace import FILE

TIMINGS = 3  # runs in fresh processes, of which the quickest counts: noise only ever adds time
_SPOTS = 8


@dataclass
class Account:
    cpu_seconds: float = 0.0
    seconds: dict[int, float] = field(default_factory=dict)  # by line
    counts: Counter[int] = field(default_factory=Counter)
    partial: bool = False

    def add(self, report: bytes) -> None:
        """A forged report misleads only a prompt."""
        with contextlib.suppress(ValueError, TypeError, OverflowError, RecursionError):
            lines, cut = json.loads(report)
            self.partial |= bool(cut)
            for line, seconds, count in lines:
                self.seconds[int(line)] = self.seconds.get(int(line), 0) + float(seconds)
                self.counts[int(line)] += min(int(count), 2**53)


class Watch:
    """It follows the children that are handed `source`; if none is, all. `files` name its frames, for a profile."""

    current: "Watch | None" = None  # a worker does one job at a time

    def __init__(self, source: str, files: tuple[str, ...]) -> None:
        self.files, self._source = files, source
        self._accounts: dict[bool, Account] = {}

    def account(self, arguments: Sequence[object]) -> Account:
        own = any(isinstance(argument, str) and argument == self._source for argument in arguments)
        return self._accounts.setdefault(own, Account())

    @property
    def total(self) -> Account:
        return self._accounts.get(True) or self._accounts.get(False) or Account()

    def hot_spots(self) -> Row:
        """The lines that took most of the time, with the libraries that they call."""
        account, lines = self.total, self._source.split("\n")
        spent = {n: seconds for n, seconds in account.seconds.items() if 0 < n <= len(lines) and 0 < seconds < 1e9}
        whole = math.fsum(spent.values())
        spots = [
            {"line": n, "share": round(spent[n] / whole, 3), "count": account.counts[n], "text": lines[n - 1].strip()}
            for n in sorted(spent, key=spent.__getitem__, reverse=True)[:_SPOTS]
            if spent[n] >= 0.02 * whole
        ]
        return {"spots": spots, "partial": account.partial}


@contextlib.contextmanager
def watching(source: str, profile: bool = False, file: str = FILE) -> Iterator[Watch]:
    outer, Watch.current = Watch.current, Watch(source, (FILE, file) if profile else ())
    try:
        yield Watch.current
    finally:
        Watch.current = outer
