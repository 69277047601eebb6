"""The user's ratings: lines of a program's id, a number from 0 to 1, and perhaps a comment."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import TypedDict

from coevo.config import read_text
from coevo.errors import BadInput

FILE_NAME = "ratings.csv"
_SHARE = re.compile(r"0?[.,]\d+|0\.?|1([.,]0*)?")  # with a decimal point or comma
_LONGEST_LINE = 10_000
_COMMENTS = 5  # the latest of a program's are kept


class Rating(TypedDict):
    """What the user has said of one program."""

    rating: float  # the mean
    comments: list[str]


def read_ratings(path: Path, warn: Callable[[str], None]) -> dict[str, Rating]:
    """The ratings in a file, by program.

    The file is edited while a run goes on, so a fault in it costs only its line, and the next reading may mend it.

    Args:
        path: It need not exist.
        warn: Is told of each fault.
    """
    try:
        text = read_text(path, "the ratings") if path.exists() else ""
    except BadInput as error:
        warn(f"Note: {error}.")
        return {}
    numbers: dict[str, list[float]] = defaultdict(list)
    comments: dict[str, list[str]] = defaultdict(list)
    for number, line in enumerate(text.split("\n"), 1):
        id, rating, *rest = [*_cells(line), "", ""]
        if id and _SHARE.fullmatch(rating):
            numbers[id].append(float(rating.replace(",", ".")))
            if any(rest):
                comments[id].append(", ".join(filter(None, rest)))
        elif id and not id.startswith("#") and id.lower() not in ("program", "id"):  # no comment, and no heading
            needs = "a program's id, a comma and a number from 0 to 1"
            warn(f"Note: line {number} of {path} is skipped; it needs {needs}.")
    return {id: {"rating": fmean(numbers[id]), "comments": comments[id][-_COMMENTS:]} for id in numbers}


def _cells(line: str) -> list[str]:
    """The line's first comma, semicolon or tab is its separator."""
    separator = re.search("[,;\t]", line)
    rows = csv.reader([line[:_LONGEST_LINE]], delimiter=separator[0] if separator else ",", skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]
