"""The ways things go wrong, told apart by whose fault they are."""

import copy
import re
import sys
from enum import StrEnum
from typing import Self


class CoevoError(Exception):
    """Base of the errors that coevo raises on purpose."""


class BadInput(CoevoError, ValueError):
    """A setting, file or argument is wrong. The command line exits with 2."""


class RunFailed(CoevoError, RuntimeError):
    """Something that a run depends on broke. The command line exits with 1."""


class PluginFailed(RunFailed):
    """A plug-in of the user's raised an exception."""


class OutOfBudget(CoevoError):
    """A slot cannot go ahead. It stays empty, for a resumed run to fill."""


class Cause(StrEnum):
    """The kinds of rejection that the engine treats specially. Code branches on these, never on a reason."""

    OTHER = "other"
    DUPLICATE = "duplicate"  # it teaches a model nothing, so it is not shown as a failed example
    TIMEOUT = "timeout"  # another machine may judge otherwise, so a replay takes the recorded verdict


class Invalid(CoevoError):
    """A program broke a rule.

    Args:
        reason: What is wrong, in words that can serve as the repair prompt.
        violation: Its rank among other invalid programs. Lower is better.
        cause: The kind of rejection, where the engine needs to know.
    """

    def __init__(self, reason: str, violation: float = 1.0, cause: Cause = Cause.OTHER) -> None:
        super().__init__(reason)
        self.reason = reason
        # pymoo takes a violation of 0 for feasible and sorts NaN like a number.
        self.violation = min(float(violation), sys.float_info.max) if violation > 0 else 1.0
        self.cause = cause

    def reworded(self, reason: str) -> Self:
        """The same rejection, with another reason."""
        other = copy.copy(self)
        other.args, other.reason = (reason,), reason
        return other


class Unrepairable(Invalid):
    """A rejection that asking the model to mend the program cannot help."""


class TooLong(Unrepairable):
    """The prompt does not fit the model. Nothing was paid for it."""


def gist(reason: str) -> str:
    """What a reason has in common with others of its kind, for counting them. Of a traceback, the line that tells."""
    lines = reason.strip().split("\n")
    telling = next((line for line in lines if re.search(r"(?i)\w*(error|exception)\b:", line)), lines[0])
    particulars = r"^seed \d+: |^\S+:\d+:\d+: |(?<=^duplicate) of [^,]*| \(line .*"
    return re.sub(particulars, "", telling.strip())[:120]
