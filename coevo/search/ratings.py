"""The user's ratings: lines of a program's id, a number from 0 to 1, and perhaps a comment."""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from coevo.config.files import read_text
from coevo.errors import BadInput
from coevo.records import Row

FILE_NAME = "ratings.csv"


def read_ratings(path: Path, warn: Callable[[str], None]) -> dict[str, Row]:
    """By program, the mean `rating` and the `comments`. The file is edited while a run goes on, so a fault in it costs
    only its line, and the next reading may mend it."""
    try:
        lines = read_text(path, "the ratings").split("\n") if path.exists() else []
    except BadInput as error:
        warn(f"Note: {error}.")
        return {}
    found: dict[str, list[tuple[float, str]]] = {}
    for number, line in enumerate(lines, 1):
        delimiter = mark[0] if (mark := re.search("[,;\t]", line)) else ","
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
        id, rating, *rest = [*(cell.strip() for cell in cells), "", ""]
        if re.fullmatch(r"0?[.,]\d+|0\.?|1([.,]0*)?", rating) and id:
            found.setdefault(id, []).append((float(rating.replace(",", ".")), ", ".join(filter(None, rest))))
        elif id and not (id.startswith("#") or id.lower() in ("program", "id")):
            warn(
                f"Note: line {number} of {path} is skipped; it needs a program's id, a comma and a number from 0 to 1."
            )
    return {
        id: {"rating": fmean(rating for rating, _ in own), "comments": [text for _, text in own if text][-5:]}
        for id, own in found.items()
    }
