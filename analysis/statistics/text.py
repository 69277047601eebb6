"""Text from users and models, made safe for a terminal, a file's name or a spreadsheet."""

import csv
import hashlib
import io
import re
from collections.abc import Sequence

from coevo.records import Row

_LONGEST_NAME = 80  # characters
_FORMULA = re.compile(r"\s*[=+@-]")  # how a spreadsheet's formula begins


def visible(text: object) -> str:
    """The text on one line, with its control characters spelled out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in str(text))


def file_name(text: str) -> str:
    """A safe name for a file. If the text had to change, a hash of it is added, so that different texts stay apart."""
    name = re.sub(r"[^\w.=,+-]+|^[.-]", "_", text, flags=re.ASCII)[:_LONGEST_NAME]
    if name == text:
        return name
    digest = hashlib.sha256(ascii(text).encode()).hexdigest()
    return f"{name}-{digest[:6]}"


def as_csv(rows: Sequence[Row]) -> str:
    """The rows as CSV, with a column for every key that any of them has."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    for row in rows:
        writer.writerow(_cell(row.get(column)) for column in columns)
    return text.getvalue()


def _cell(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if _FORMULA.match(text) else text


def plural(noun: str) -> str:
    """As in "policies", "players" and "witnesses"."""
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"


def counted(count: int, noun: str) -> str:
    """As in "1 run" and "1,200 runs"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural(noun)}"
