"""The confined side of profiling: the time of each of a program's lines. `watching` is the trusted side.

It traces, and does not sample. Python handles a signal only at a call or a loop's end, so a sample would miss a slow
line such as `x in long_list`.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from time import perf_counter
from types import FrameType
from typing import Any

from coevo.sandbox.channel import Channel
from coevo.sandbox.namespace import FILE

MARK = b"\0\1lines"  # begins a report, which tells it apart from the job's messages
_CALIBRATIONS = 5


def traced(
    channel: Channel, files: tuple[str, ...], seconds: float, job: Callable[..., object], *arguments: object
) -> None:
    """Run `job(channel, *arguments)`, and trace the lines of `files` for the first `seconds` that they take."""
    job(_TracingChannel(channel, files, seconds), *arguments)


class _TracingChannel(Channel):
    """A job's channel that, ahead of each message, reports what has been traced since the last."""

    def __init__(self, channel: Channel, files: tuple[str, ...], seconds: float) -> None:
        vars(self).update(vars(channel))  # takes over its pipes
        self._files = files
        self._seconds_left = seconds
        self._line = 0  # that is running; 0 outside the program
        self._line_began = 0.0
        self._lines: dict[int, list[float]] = defaultdict(lambda: [0.0, 0])  # seconds, and times run
        self._overhead = 0.0  # seconds that tracing adds to a line
        sys.settrace(self._on_call)
        self._overhead = self._calibrate()

    def send(self, message: bytes, deadline: float | None = None) -> None:
        self._report()
        super().send(message, deadline)

    def _calibrate(self) -> float:
        """The time that a line which does nothing seems to take."""
        idle = compile("for _ in range(200): pass", FILE, "exec")
        overheads = []
        for _ in range(_CALIBRATIONS):
            exec(idle, {})
            spent, count = self._lines.pop(1)
            overheads.append(spent / count)
        return min(overheads)

    def _report(self) -> None:
        if self._lines:
            lines = [[line, spent - count * self._overhead, count] for line, (spent, count) in self._lines.items()]
            stopped_early = self._seconds_left < 0
            super().send(MARK + json.dumps([lines, stopped_early]).encode())
            self._lines.clear()

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        return self._on_event(frame, event, None) if frame.f_code.co_filename.endswith(self._files) else None

    def _on_event(self, frame: FrameType, event: str, _: object) -> Any:
        now = perf_counter()
        began = now
        if self._line:
            began = self._line_began
            self._lines[self._line][0] += now - began
        self._line = self._calling_line(frame) if event == "return" else frame.f_lineno or 0
        if event == "line":
            self._lines[self._line][1] += 1
        self._line_began = perf_counter()
        self._seconds_left -= self._line_began - began
        if self._seconds_left < 0:  # the rest runs at full speed, and within its limit
            sys.settrace(None)
            self._report()
        return self._on_event

    def _calling_line(self, frame: FrameType) -> int:
        """The program's line that goes on when this frame returns, or 0."""
        caller = frame.f_back
        while caller:
            if caller.f_code.co_filename.endswith(self._files):
                return caller.f_lineno or 0
            caller = caller.f_back
        return 0
