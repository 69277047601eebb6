"""What a confined program raised, in words."""

import re
import traceback

from coevo.sandbox.namespace import FILE
from coevo.sandbox.usage import OUT_OF_MEMORY


def explain(error: BaseException, source: str) -> str:
    """An exception in one line, with the program's own line. It holds no address, so it is the same every time."""
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    text = re.sub(r" at 0x[0-9a-f]+", "", f"{type(error).__name__}: {error}")[:300]
    numbers = [number for frame, number in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE]
    if numbers and numbers[-1] and (line := source.split("\n")[numbers[-1] - 1 : numbers[-1]]):
        text += f" (line {numbers[-1]}: {line[0].strip()[:120]})"
    return text
