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
_CORNER = re.compile(r"polic(y|ies)|name|id|index|rows?|payoffs?|.*\\.*", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average|avg", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "none", "null", "-", "?"}
_NUMERIC = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s']*([eE][-+]?\d+)?\s*%?")
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}\s*%?")
_SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}( \d{3})* 0\d\d( \d{3})*")
_Lines = dict[int, list[str]]  # cells by line number


class PayoffTable(NamedTuple):
    matrix: list[list[float]]
    rows: list[str] | None  # labels, where there are any
    columns: list[str] | None


def check_size(rows: int, columns: int) -> None:
    if max(rows, columns) > MAX_SIDE:
        raise BadInput(f"the payoff table is larger than the limit of {MAX_SIDE:,} rows and {MAX_SIDE:,} columns")


def read_table(path: Path) -> PayoffTable:
    lines, delimiter = _cells(path)
    columns = lines.pop(next(iter(lines))) if lines and _has_heading(*lines.values()) else None
    if not lines:
        raise BadInput(f"{path} holds no numbers")
    width = len(next(iter(lines.values())))
    labelled = all(_is_label(row[0]) for row in lines.values()) or bool(
        columns and len(columns) == width and (not columns[0] or _CORNER.fullmatch(columns[0]))
    )
    if columns and len(columns) not in (width, width - labelled):
        raise BadInput(f"{path}: the heading has {len(columns)} cells, but the first row below it has {width}")
    for label in (*(columns or [])[-1:], list(lines.values())[-1][0]):
        if _SUMMARY.fullmatch(label):
            raise BadInput(
                f"{path}: {label!r} looks like a summary, which would be solved as a player; remove or rename it"
            )
    check_size(len(lines), width - labelled)
    matrix = []
    for number, row in lines.items():
        if len(row) != width:
            raise BadInput(f"{path}, line {number}: {len(row)} cells, where the first row has {width}")
        values = [_number(cell) for cell in row[labelled:]]
        for column, value in enumerate(values, 1 + labelled):
            if value is None or not math.isfinite(value):
                raise BadInput(f"{path}, line {number}, column {column}: {row[column - 1]!r} is not a finite number")
        matrix.append([value or 0.0 for value in values])
    if width == labelled:
        raise BadInput(f"{path} holds no numbers; separate cells by commas, semicolons, tabs or spaces")
    _check_commas(path, {number: row[labelled:] for number, row in lines.items()}, delimiter)
    rows = [row[0] for row in lines.values()] if labelled else None
    return PayoffTable(matrix, rows, columns and columns[labelled - width :])


def _cells(path: Path) -> tuple[_Lines, str]:
    """Without titles, empty rows and empty columns."""
    text = read_text(path, "the payoff table")
    text = re.sub(r"(?m)\Asep=.$|^```.*", "", text)  # Excel's hint, and a chat's code fence
    last = re.sub(r'"[^"]*"', "", text.rstrip("\n ").rpartition("\n")[2])
    delimiter = next((mark for mark in "\t;" if mark in last), ",")
    if spaced := _spaced(text):
        text, delimiter = spaced, " "
    lines: _Lines = {}
    try:
        for number, row in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1):
            if "".join(row).strip():
                check_size(len(lines) // 2, len(row) // 2)  # early and generously, as labels are not told apart yet
                lines[number] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise BadInput(f"{path} is not a CSV table: {error}") from None
    while len(lines) > 1 and _is_title(*lines.values()):
        del lines[next(iter(lines))]
    used = [any(column) for column in zip_longest(*lines.values())]
    start, end = (used.index(True), len(used) - used[::-1].index(True)) if lines else (0, 0)
    return {number: row[start:end] for number, row in lines.items()}, delimiter


def _spaced(text: str) -> str:
    """A table whose cells stand between spaces, as `numpy.savetxt` writes it, without its comments; or else nothing."""
    lines = [line.strip() for line in text.split("\n")]
    rows = [line for line in lines if line and not line.startswith("#")]
    last = rows[-1].split() if rows else []
    if not last or re.search(r"[,;\t]", rows[-1]) or any(_number(cell) is None for cell in last[1:]):
        return ""
    if any(_SPACED_THOUSANDS.fullmatch(row) for row in rows):
        return ""
    above = lines.index(rows[0]) - 1
    names = lines[above].lstrip("#").split() if above >= 0 else []
    kept = ["" if line.startswith("#") else line for line in lines]
    if len(names) == len(last) and all(map(_is_label, names)) and not _is_label(rows[0].split()[0]):
        kept[above] = " ".join(names)  # its `header`
    return "\n".join(kept) if len(last) > 1 or kept != lines else ""


def _is_title(first: list[str], *below: list[str]) -> bool:
    """One cell of text that is neither the heading of a single column nor a row that has lost its numbers."""
    filled, last = [cell for cell in first if cell], [cell for cell in below[-1] if cell]
    if len(filled) > 1 or not _is_label(filled[0]) or len(last) < 2:
        return False
    if not _is_label(last[0]) or any(sum(map(_is_label, row)) > 1 for row in below):  # no row labels, or a heading
        return bool(first[0]) or len(last) > 2
    return bool(first[0]) and (len(first) == 1 or " " in first[0])


def _has_heading(first: list[str], *below: list[str]) -> bool:
    """A first line is a heading only if it cannot be a row with one cell mistyped or missing."""
    words = all(map(_is_label, first[1:])) and (_is_label(first[0]) or not first[0])
    counting = [[str(start + n) for n in range(len(first) - 1)] for start in (0, 1)]  # as pandas and R write them
    corner = not first[0] or _CORNER.fullmatch(first[0])
    return words or bool(corner and below and (_is_label(below[0][0]) or first[1:] in counting))


def _check_commas(path: Path, lines: _Lines, delimiter: str) -> None:
    """Commas have been read as decimal marks. Refuse a table in which they, or its points, may separate thousands."""
    cells = [(number, cell) for number, row in lines.items() for cell in row]
    commas = [(number, cell) for number, cell in cells if "," in cell]
    mixed = any("." in cell for _, cell in cells)
    # Spreadsheets use semicolons where the comma is the decimal mark.
    if commas and (mixed or (delimiter != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas))):
        raise BadInput(
            f"{path}, line {commas[0][0]}: it is unclear whether the comma in {commas[0][1]!r} is a decimal mark; "
            "write every number with a decimal point and no thousands separator"
        )


def _is_label(cell: str) -> bool:
    return cell.lower() not in _MISSING and _number(cell) is None and not _NUMERIC.fullmatch(cell)


def _number(cell: str) -> float | None:
    cell = cell.replace(",", ".").replace("\u2212", "-")
    try:
        return None if "_" in cell else float(cell.removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return None
