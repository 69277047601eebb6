"""Progress on standard error."""

import sys

from .text import visible


def say(text: str, quiet: bool) -> None:
    """Print one line on standard error, unless `quiet`."""
    if not quiet:
        print(visible(text), file=sys.stderr, flush=True)
