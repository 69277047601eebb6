"""What a confined program raised, in words."""

import re
import traceback

from coevo.sandbox.namespace import FILE
from coevo.sandbox.usage import OUT_OF_MEMORY

_MAX_MESSAGE = 300  # characters
_MAX_LINE = 120  # characters


def explain(error: BaseException, source: str) -> str:
    """Describe an exception in one line. Memory addresses are left out, so the text is the same every time.

    Args:
        error: What the program raised.
        source: The program's text, from which the line that raised it is quoted.
    """
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    text = re.sub(r" at 0x[0-9a-f]+", "", f"{type(error).__name__}: {error}")[:_MAX_MESSAGE]
    number = _innermost_line(error)
    lines = source.split("\n")
    if number and 0 < number <= len(lines):
        text += f" (line {number}: {lines[number - 1].strip()[:_MAX_LINE]})"
    return text


def _innermost_line(error: BaseException) -> int | None:
    """The number of the last line in the traceback that belongs to the program."""
    innermost = None
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == FILE:
            innermost = number
    return innermost
