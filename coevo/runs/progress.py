"""Progress on standard error: a live bar in a terminal, plain lines elsewhere."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from coevo.models.budget import Purse
from coevo.runs.printable import printable

_SECONDS_BETWEEN_LINES = 30  # where there is no terminal


class Display:
    """The engine's `Reporter`. The bar is shown within a `with` block.

    Args:
        quiet: Show nothing.

    Attributes:
        purse: Once it is set, what it has spent is shown beside the bar.
    """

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
        self._total = 0
        self._last_line_at = time.monotonic()

    def say(self, text: str) -> None:
        """Print a line."""
        self._console.print(printable(text))

    def stage(self, text: str, more: int = 0) -> None:
        """Say what is going on now, and add `more` to the work to be done."""
        self._total += more
        self._bar.update(self._task, description=text, total=self._total)

    def advance(self, done: int) -> None:
        """That much more of the work is done."""
        self._bar.advance(self._task, done)
        if self._bar.disable and time.monotonic() > self._last_line_at + _SECONDS_BETWEEN_LINES:
            self._last_line_at = time.monotonic()
            [task] = self._bar.tasks
            parts = [task.description, f"{task.completed:.0f} of {self._total}", self.spent]
            self.say(", ".join(part for part in parts if part))

    @property
    def spent(self) -> str:
        """The calls, tokens and dollars so far, or nothing before the first call."""
        if not (self.purse and self.purse.calls):
            return ""
        text = f"{self.purse.calls} calls, {self.purse.tokens:,} tokens"
        if self.purse.usd:
            text += f", ${self.purse.usd:.4g}"
        return text

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
