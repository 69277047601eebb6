"""Passing on what the candidate prints, without letting it pose as the evaluator's own report."""

import atexit
import sys
from functools import cache


def relay(out: str, err: str, subprocess: bool) -> None:
    """`subprocess`: the evaluator started this process, and may read a result off its output."""
    if err:
        sys.stderr.write(err)
    if subprocess and sys.stdout is sys.__stdout__:
        _held().texts.append(out)
    elif out:
        sys.stdout.write(out)


class Held:
    """The candidate's output is the process's only if the process has printed nothing itself."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._has_printed = False
        self._stream, self._write = sys.stdout, sys.stdout.write
        vars(self._stream)["write"] = self._own_write
        atexit.register(self._release)

    def _own_write(self, text: str) -> int:
        self._has_printed = True
        return self._write(text)

    def _release(self) -> None:
        write = sys.stderr.write if self._has_printed else self._write
        write("".join(self.texts))


@cache
def _held() -> Held:
    return Held()
