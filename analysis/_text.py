"""Text of users and models, made harmless for where it is going."""

import csv
import hashlib
import io
import re
from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]


def visible(text: object) -> str:
    """One line, with its control characters spelled out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in str(text))


def file_name(text: str) -> str:
    """Different texts get different names."""
    name = re.sub(r"[^\w.=,+-]+|^[.-]", "_", text, flags=re.ASCII)[:80]
    return name if name == text else f"{name}-{hashlib.sha256(ascii(text).encode()).hexdigest()[:6]}"


def as_csv(rows: Sequence[Row]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for cells in (columns, *(map(row.get, columns) for row in rows)):
        writer.writerow(re.sub(r"^(?=\s*[=+@-])", "'", visible(c)) if isinstance(c, str) else c for c in cells)
    return text.getvalue()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
