"""Printing to standard output. Text is made printable here, since a model or a program may have written it."""

import json
from collections.abc import Iterable, Mapping, Sequence

import click

from coevo.runs.printable import printable


def print_line(text: str = "") -> None:
    """Print text, which may have several lines."""
    click.echo(printable(text))


def print_bold(text: str) -> None:
    """The same, in bold if it goes to a terminal."""
    click.secho(printable(text), bold=True)


def print_paths(paths: Iterable[object]) -> None:
    """Print one a line."""
    print_line("\n".join(map(str, paths)))


def print_json(result: object) -> None:
    """Print strict JSON on one line."""
    click.echo(json.dumps(result, allow_nan=False))


def print_table(heading: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print aligned columns. They are never cut to fit the terminal: a result must survive being piped to a file."""
    from rich.cells import cell_len

    lines = [[_on_one_line(cell) for cell in row] for row in (heading, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def aligned(cells: Sequence[str]) -> str:
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        return "  ".join(padded).rstrip()

    print_bold(aligned(lines[0]))
    for cells in lines[1:]:
        print_line(aligned(cells))


def print_dicts(rows: Sequence[Mapping[str, object]]) -> None:
    """Print one or more dicts with the same keys, as a table."""
    print_table(list(rows[0]), (row.values() for row in rows))


def _on_one_line(cell: object) -> str:
    return " ".join(printable(str(cell)).split())
