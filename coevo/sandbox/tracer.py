"""The confined side of profiling: the time of each of a program's lines.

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

MARK = b"\0\1lines"


class _Tracer(Channel):
    """A job's channel, which puts what has been traced since its last message ahead of the next."""

    def __init__(self, channel: Channel, files: tuple[str, ...], seconds: float) -> None:
        vars(self).update(vars(channel))
        self._files, self._left, self._line, self._since, self._toll = files, seconds, 0, 0.0, 0.0
        self._lines: dict[int, list[float]] = defaultdict(lambda: [0.0, 0])  # seconds, and times run
        idle = compile("for _ in range(200): pass", FILE, "exec")
        sys.settrace(self._enter)
        tolls = []
        for _ in range(5):
            exec(idle, {})
            spent, count = self._lines.pop(1)
            tolls.append(spent / count)
        self._toll = min(tolls)  # what tracing adds to a line

    def send(self, message: bytes, deadline: float | None = None) -> None:
        self._flush()
        super().send(message, deadline)

    def _flush(self) -> None:
        if self._lines:
            lines = [[line, spent - count * self._toll, count] for line, (spent, count) in self._lines.items()]
            super().send(MARK + json.dumps([lines, self._left < 0]).encode())
            self._lines.clear()

    def _enter(self, frame: FrameType, event: str, _: object) -> Any:
        return self._trace(frame, event, None) if frame.f_code.co_filename.endswith(self._files) else None

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        now = perf_counter()
        if self._line:
            self._lines[self._line][0] += now - self._since
        place = frame.f_back if event == "return" else frame
        while event == "return" and place and not place.f_code.co_filename.endswith(self._files):
            place = place.f_back
        began, self._line = self._since if self._line else now, (place and place.f_lineno) or 0
        if event == "line":
            self._lines[self._line][1] += 1
        self._since = perf_counter()
        self._left -= self._since - began
        if self._left < 0:  # the rest runs at full speed, and within its limit
            sys.settrace(None)
            self._flush()
        return self._trace


def traced(channel: Channel, files: tuple[str, ...], seconds: float, job: Callable[..., object], *rest: object) -> None:
    job(_Tracer(channel, files, seconds), *rest)
