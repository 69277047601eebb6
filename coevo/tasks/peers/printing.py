"""Passing on what the candidate prints, without letting it pose as the evaluator's report."""

import atexit
import sys
from functools import cache


def relay(out: str, err: str, in_subprocess: bool) -> None:
    """Print the candidate's standard output and standard error in this process.

    If the evaluator started this process (`in_subprocess`), it may read a result off its output, so `out` is held back.
    """
    if err:
        sys.stderr.write(err)
    if in_subprocess and sys.stdout is sys.__stdout__:
        _held_output().texts.append(out)
    elif out:
        sys.stdout.write(out)


class _HeldOutput:
    """The candidate's output until the process exits. It goes to stderr if the process has printed anything itself."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._process_has_printed = False
        self._stdout = sys.stdout
        self._real_write = sys.stdout.write
        vars(self._stdout)["write"] = self._watched_write
        atexit.register(self._release)

    def _watched_write(self, text: str) -> int:
        self._process_has_printed = True
        return self._real_write(text)

    def _release(self) -> None:
        write = sys.stderr.write if self._process_has_printed else self._real_write
        write("".join(self.texts))


@cache
def _held_output() -> _HeldOutput:
    return _HeldOutput()
