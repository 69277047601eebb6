"""Telling a fault of the machine from a fault of the candidate, which alone may be held against it."""

import builtins
import errno
import os
import re

from coevo.errors import Invalid, RunFailed
from coevo.sandbox import cage

_OF_THE_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ESTALE)
_IN_WORDS = "|".join(re.escape(os.strerror(number)) for number in _OF_THE_MACHINE)
_LIKE_ONE = re.compile(rf"{_IN_WORDS}|Read-only file system|Resource temporarily unavailable|database is locked")
# What an evaluator raises at an answer that it did not expect.
_AT_A_VALUE = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, AssertionError, RecursionError)


class Doubtful(Invalid):
    """The evaluator failed in a way that any candidate might meet."""


def stop(cause: str) -> RunFailed:
    return RunFailed(f"the evaluator failed, through no fault of the candidate: {cause.strip()[:500]}")


def is_of_the_machine(error: BaseException) -> bool:
    """For an error of the evaluator's own. A cage is part of the machine."""
    if not isinstance(error, OSError):
        return False
    if cage.entered and isinstance(error, PermissionError):
        return True
    return error.errno in _OF_THE_MACHINE or (error.errno is None and bool(re.match(_IN_WORDS, str(error))))


def names_the_machine(last_line: str) -> bool:
    """The same, for the last line of a traceback."""
    return bool(re.match(rf"\w*Error: (\[Errno \d+\] )?({_IN_WORDS})", last_line))


def names_a_value(last_line: str) -> bool:
    kind = getattr(builtins, last_line.partition(":")[0], None)
    return isinstance(kind, type) and issubclass(kind, _AT_A_VALUE)


def kind_for(error: BaseException) -> type[Invalid]:
    return Invalid if isinstance(error, _AT_A_VALUE) else Doubtful


def is_doubtful(rejection: Invalid) -> bool:
    """An evaluator may also have caught such an error, and passed its text on. So may a candidate have forged it."""
    return isinstance(rejection, Doubtful) or bool(_LIKE_ONE.search(rejection.reason))
