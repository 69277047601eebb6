"""Telling a fault of the machine, such as a full disk, from a fault of the candidate.

A certain fault of the machine stops the run. After a doubtful one, `measuring` evaluates the seed program as a control.
"""

import builtins
import errno
import os
import re

from coevo.errors import Invalid, RunFailed
from coevo.sandbox import cage

_MACHINE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ESTALE)
_MACHINE_MESSAGES = "|".join(re.escape(os.strerror(number)) for number in _MACHINE_ERRNOS)
_DOUBTFUL_MESSAGES = re.compile(
    rf"{_MACHINE_MESSAGES}|Read-only file system|Resource temporarily unavailable|database is locked"
)
_MAX_CAUSE = 500  # characters

# What an evaluator raises at an answer that it did not expect.
BAD_ANSWER_ERRORS = (
    TypeError,
    ValueError,
    LookupError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    RecursionError,
)


class Doubtful(Invalid):
    """The evaluator failed in a way that any candidate might meet."""


def machine_fault(cause: str) -> RunFailed:
    """The error that stops a run for a fault of the machine, which the text `cause` describes."""
    return RunFailed(f"the evaluator failed, through no fault of the candidate: {cause.strip()[:_MAX_CAUSE]}")


def is_of_the_machine(error: BaseException) -> bool:
    """Whether `error`, which trusted code raised, is certainly a fault of the machine.

    That includes a refusal by the cage in which a stranger's evaluator runs.
    """
    if not isinstance(error, OSError):
        return False
    if cage.entered and isinstance(error, PermissionError):
        return True
    if error.errno is None:
        return bool(re.match(_MACHINE_MESSAGES, str(error)))
    return error.errno in _MACHINE_ERRNOS


def names_machine_fault(last_line: str) -> bool:
    """Whether the last line of a traceback from another process shows a certain fault of the machine."""
    return bool(re.match(rf"\w*Error: (\[Errno \d+\] )?({_MACHINE_MESSAGES})", last_line))


def names_bad_answer(last_line: str) -> bool:
    """Whether the last line of a traceback from another process shows one of BAD_ANSWER_ERRORS."""
    kind = getattr(builtins, last_line.partition(":")[0], None)
    return isinstance(kind, type) and issubclass(kind, BAD_ANSWER_ERRORS)


def is_doubtful(rejection: Invalid) -> bool:
    """Whether a rejection may be the machine's fault.

    An evaluator may have caught the system's error and passed its text on. But a candidate can forge that text too.
    """
    return isinstance(rejection, Doubtful) or bool(_DOUBTFUL_MESSAGES.search(rejection.reason))
