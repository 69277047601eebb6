"""The trusted side of timing and profiling whatever children a worker's job starts. `tracer` is the confined side."""

import contextlib
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from coevo.records import Row
from coevo.sandbox.namespace import FILE

TIMINGS = 3  # runs in fresh processes, of which the quickest counts: noise only ever adds time
_MOST_SPOTS = 8
_SMALLEST_SHARE = 0.02  # of the time, for a line to be a hot spot
# A program can forge its profile, so the figures are kept within what arithmetic and JSON can take.
_MAX_COUNT = 2**53
_MAX_SECONDS = 1e9


@dataclass
class Account:
    """What some children have used."""

    cpu_seconds: float = 0.0
    seconds: dict[int, float] = field(default_factory=dict)  # by line number
    counts: Counter[int] = field(default_factory=Counter)  # how often each line ran
    partial: bool = False  # whether tracing stopped early

    def add(self, report: bytes) -> None:
        """Add a tracer's report. It is not checked, since a forged one misleads only a prompt."""
        with contextlib.suppress(ValueError, TypeError, OverflowError, RecursionError):
            lines, stopped_early = json.loads(report)
            self.partial |= bool(stopped_early)
            for line, seconds, count in lines:
                number = int(line)
                self.seconds[number] = self.seconds.get(number, 0) + float(seconds)
                self.counts[number] += min(int(count), _MAX_COUNT)


class Watch:
    """Keeps account of the children that are started during `watching`.

    Args:
        source: The program of interest. Only the children that are handed it count, unless none is.
        traced_files: The file names that the program's frames have. With none, it is timed and not profiled.
    """

    current: "Watch | None" = None  # a worker does one job at a time

    def __init__(self, source: str, traced_files: tuple[str, ...]) -> None:
        self.traced_files = traced_files
        self._source = source
        self._accounts: dict[bool, Account] = {}  # by whether the children were handed the source

    def account(self, arguments: Sequence[object]) -> Account:
        """The account for a child that is started with these arguments."""
        return self._accounts.setdefault(any(map(self._is_the_source, arguments)), Account())

    def _is_the_source(self, argument: object) -> bool:
        """A policy's child is handed a list, with a text for each episode."""
        texts = argument if isinstance(argument, list) else [argument]
        return bool(texts) and all(isinstance(text, str) and text == self._source for text in texts)

    @property
    def total(self) -> Account:
        """What the children that count have used."""
        if True in self._accounts:
            return self._accounts[True]
        return self._accounts.get(False, Account())

    def hot_spots(self) -> Row:
        """The lines that took most of the time, counting the libraries that they call.

        Returns:
            `spots`, each with its `line` number, `share` of the time, `count` of runs and `text`; and `partial`,
            which says whether tracing stopped early.
        """
        account = self.total
        lines = self._source.split("\n")
        spent = {
            number: seconds
            for number, seconds in account.seconds.items()
            if 0 < number <= len(lines) and 0 < seconds < _MAX_SECONDS
        }
        whole = math.fsum(spent.values())
        slowest = sorted(spent, key=spent.__getitem__, reverse=True)[:_MOST_SPOTS]
        spots = []
        for number in slowest:
            if spent[number] >= _SMALLEST_SHARE * whole:
                share = round(spent[number] / whole, 3)
                text = lines[number - 1].strip()
                spots.append({"line": number, "share": share, "count": account.counts[number], "text": text})
        return {"spots": spots, "partial": account.partial}


def is_watching() -> bool:
    """Whether children are being timed, so that no work of theirs may come from a cache."""
    return Watch.current is not None


@contextlib.contextmanager
def watching(source: str, profile: bool = False, file: str = FILE) -> Iterator[Watch]:
    """Time the children that this process starts within the block.

    Args:
        source: The program of interest.
        profile: Whether to time each of its lines too.
        file: The name of its file, if a child imports it from there.
    """
    outer = Watch.current
    Watch.current = Watch(source, (FILE, file) if profile else ())
    try:
        yield Watch.current
    finally:
        Watch.current = outer
