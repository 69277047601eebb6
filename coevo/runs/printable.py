"""Making text that a model or a program wrote safe to print."""

import re

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that cannot drive a terminal: control characters other than new lines and tabs are spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
