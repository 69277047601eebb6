"""Reading a payoff table as people and spreadsheets save it."""

import csv
import io
import math
import re
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from coevo.config.files import read_text
from coevo.errors import BadInput

MAX_SIDE = 500  # the solver's time grows faster than the cube of it
_CORNER = re.compile(r"polic(y|ies)|name|id|index|rows?|payoffs?|.*\\.*", re.IGNORECASE)  # a top left cell
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average|avg", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "none", "null", "-", "?"}
_NUMERIC = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s']*([eE][-+]?\d+)?\s*%?")
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}\s*%?")
_SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}( \d{3})* 0\d\d( \d{3})*")
_Lines = dict[int, list[str]]  # cells by line number


class PayoffTable(NamedTuple):
    """The payoffs, with the labels of the `rows` and of the `columns` where the file has any."""

    matrix: list[list[float]]
    rows: list[str] | None
    columns: list[str] | None


def check_size(rows: int, columns: int) -> None:
    """Raise BadInput if a table with this many `rows` and `columns` would take too long to solve."""
    if max(rows, columns) > MAX_SIDE:
        raise BadInput(f"the payoff table is larger than the limit of {MAX_SIDE:,} rows and {MAX_SIDE:,} columns")


def read_table(path: Path) -> PayoffTable:
    """Read a table of numbers, which may have a title, a heading and a label before each row.

    Args:
        path: A text file whose cells are separated by commas, semicolons, tabs or spaces.

    Raises:
        BadInput: It is no such table, or it could be read in two ways.
    """
    text, delimiter = _delimited(read_text(path, "the payoff table"))
    lines = _trimmed(_split(path, text, delimiter))
    heading = None
    if lines and _has_heading(*lines.values()):
        heading = lines.pop(next(iter(lines)))
    if not lines:
        raise BadInput(f"{path} holds no numbers")

    rows = list(lines.values())
    width = len(rows[0])
    label_cells = 1 if _has_row_labels(rows, heading) else 0
    columns = width - label_cells
    if heading and len(heading) not in (width, columns):
        raise BadInput(f"{path}: the heading has {len(heading)} cells, but the first row below it has {width}")
    if heading:
        _refuse_summary(path, heading[-1])
    _refuse_summary(path, rows[-1][0])
    check_size(len(rows), columns)
    matrix = [_payoffs(f"{path}, line {number}", row, width, label_cells) for number, row in lines.items()]
    if not columns:
        raise BadInput(f"{path} holds no numbers; separate cells by commas, semicolons, tabs or spaces")
    _check_commas(path, {number: row[label_cells:] for number, row in lines.items()}, delimiter)
    row_labels = [row[0] for row in rows] if label_cells else None
    return PayoffTable(matrix, row_labels, heading[-columns:] if heading else heading)


def _delimited(text: str) -> tuple[str, str]:
    """The text for the CSV reader, and its delimiter. The last line tells, since the first may be a title."""
    text = re.sub(r"(?m)\Asep=.$|^```.*", "", text)  # Excel's hint, and a chat's code fence
    if spaced := _spaced(text):
        return spaced, " "
    last_line = text.rstrip("\n ").rpartition("\n")[2]
    unquoted = re.sub(r'"[^"]*"', "", last_line)
    return text, next((mark for mark in "\t;" if mark in unquoted), ",")


def _spaced(text: str) -> str:
    """A table whose cells stand between spaces, as `numpy.savetxt` writes it, without its comments; or else nothing."""
    lines = [line.strip() for line in text.split("\n")]
    rows = [line for line in lines if line and not line.startswith("#")]
    if not rows or re.search(r"[,;\t]", rows[-1]):
        return ""
    last = rows[-1].split()
    if any(_number(cell) is None for cell in last[1:]) or any(_SPACED_THOUSANDS.fullmatch(row) for row in rows):
        return ""
    kept = ["" if line.startswith("#") else line for line in lines]
    above = lines.index(rows[0]) - 1
    names = lines[above].lstrip("#").split() if above >= 0 else []
    if len(names) == len(last) and all(map(_is_label, names)) and not _is_label(rows[0].split()[0]):
        kept[above] = " ".join(names)  # savetxt writes its `header` as a comment
    return "\n".join(kept) if len(last) > 1 or kept != lines else ""


def _split(path: Path, text: str, delimiter: str) -> _Lines:
    """The cells of the lines that are not empty."""
    lines: _Lines = {}
    try:
        for number, row in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1):
            if "".join(row).strip():
                check_size(len(lines) // 2, len(row) // 2)  # early and generously, as labels are not told apart yet
                lines[number] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise BadInput(f"{path} is not a CSV table: {error}") from None
    return lines


def _trimmed(lines: _Lines) -> _Lines:
    """The lines without the titles above them, and without the empty columns on either side."""
    lines = dict(lines)
    while len(lines) > 1 and _is_title(*lines.values()):
        del lines[next(iter(lines))]
    filled = [index for index, column in enumerate(zip_longest(*lines.values())) if any(column)]
    return {number: row[filled[0] : filled[-1] + 1] for number, row in lines.items()}


def _is_title(first: list[str], *below: list[str]) -> bool:
    """One cell of text that is neither the heading of a single column nor a row that has lost its numbers."""
    filled = [cell for cell in first if cell]
    last = [cell for cell in below[-1] if cell]
    if len(filled) > 1 or not _is_label(filled[0]) or len(last) < 2:
        return False
    has_heading_below = any(sum(map(_is_label, row)) > 1 for row in below)
    if not _is_label(last[0]) or has_heading_below:  # then it cannot be a row's label
        return bool(first[0]) or len(last) > 2
    return bool(first[0]) and (len(first) == 1 or " " in first[0])


def _has_heading(first: list[str], *below: list[str]) -> bool:
    """A first line is a heading only if it cannot be a row with one cell mistyped or missing."""
    corner, *names = first
    if all(map(_is_label, names)) and (_is_label(corner) or not corner):
        return True
    if not (_is_corner(corner) and below):
        return False
    counting = [[str(start + n) for n in range(len(names))] for start in (0, 1)]  # as pandas and R write them
    return _is_label(below[0][0]) or names in counting


def _has_row_labels(rows: list[list[str]], heading: list[str] | None) -> bool:
    if all(_is_label(row[0]) for row in rows):
        return True
    if not heading:
        return False
    return len(heading) == len(rows[0]) and _is_corner(heading[0])  # then the labels may be numbers


def _is_corner(cell: str) -> bool:
    return not cell or bool(_CORNER.fullmatch(cell))


def _refuse_summary(path: Path, label: str) -> None:
    if _SUMMARY.fullmatch(label):
        raise BadInput(
            f"{path}: {label!r} looks like a summary, which would be solved as a player; remove or rename it"
        )


def _payoffs(where: str, row: list[str], width: int, label_cells: int) -> list[float]:
    if len(row) != width:
        raise BadInput(f"{where}: {len(row)} cells, where the first row has {width}")
    payoffs = []
    for column, cell in enumerate(row[label_cells:], 1 + label_cells):
        value = _number(cell)
        if value is None or not math.isfinite(value):
            raise BadInput(f"{where}, column {column}: {cell!r} is not a finite number")
        payoffs.append(value or 0.0)  # never -0.0
    return payoffs


def _check_commas(path: Path, lines: _Lines, delimiter: str) -> None:
    """Commas have been read as decimal marks. Refuse a table in which they, or its points, may separate thousands."""
    cells = [(number, cell) for number, row in lines.items() for cell in row]
    commas = [(number, cell) for number, cell in cells if "," in cell]
    if not commas:
        return
    has_points_too = any("." in cell for _, cell in cells)
    # Spreadsheets use semicolons where the comma is the decimal mark.
    may_be_thousands = delimiter != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas)
    if has_points_too or may_be_thousands:
        number, cell = commas[0]
        raise BadInput(
            f"{path}, line {number}: it is unclear whether the comma in {cell!r} is a decimal mark; "
            "write every number with a decimal point and no thousands separator"
        )


def _is_label(cell: str) -> bool:
    return cell.lower() not in _MISSING and _number(cell) is None and not _NUMERIC.fullmatch(cell)


def _number(cell: str) -> float | None:
    cell = cell.replace(",", ".").replace("\u2212", "-")
    if "_" in cell:  # which float() would pass over
        return None
    try:
        value = float(cell.removesuffix("%"))
    except ValueError:
        return None
    return value / 100 if cell.endswith("%") else value
