"""Progress on standard error: a live bar in a terminal, plain lines elsewhere."""

import re
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from coevo.models.budget import Purse

_LOGGED_EVERY = 30  # seconds, where there is no terminal


def printable(text: str) -> str:
    """Text that cannot drive a terminal: control characters other than new lines and tabs are spelled out."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


class Display:
    def __init__(self, quiet: bool) -> None:
        self.purse: Purse | None = None
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[display].spent}"),  # read at each refresh
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=quiet or not self._console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=0, display=self)
        self._total, self._reported = 0, time.monotonic()

    def say(self, text: str) -> None:
        self._console.print(printable(text))

    def stage(self, text: str, more: int = 0) -> None:
        self._total += more
        self._bar.update(self._task, description=text, total=self._total)

    def advance(self, done: int) -> None:
        self._bar.advance(self._task, done)
        if self._bar.disable and time.monotonic() > self._reported + _LOGGED_EVERY:
            self._reported, [task] = time.monotonic(), self._bar.tasks
            self.say(", ".join(filter(None, (task.description, f"{task.completed:.0f} of {self._total}", self.spent))))

    @property
    def spent(self) -> str:
        if not (self.purse and self.purse.calls):
            return ""
        return f"{self.purse.calls} calls, {self.purse.tokens:,} tokens" + f", ${self.purse.usd:.4g}" * bool(
            self.purse.usd
        )

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
