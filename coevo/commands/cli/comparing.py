"""The commands that `coevo.analysis` carries out: sweep, compare, plot and report."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import coevo
from coevo.commands.cli import options
from coevo.commands.cli.layouts import print_sweep
from coevo.commands.cli.terminal import print_json, print_line, print_paths
from coevo.errors import BadInput

_pool = click.option("--pool", type=int, metavar="N", help="Environments on which games cross-play. Default: 64.")
_episodes = click.option("--episodes", type=int, metavar="N", help="Episodes on each of those. Default: 16.")
_QUOTED_OR_PUNCTUATION = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|[][{},]""")


def _parse_varied(_context: object, _option: object, texts: tuple[str, ...]) -> dict[str, list[Any]]:
    from coevo.config.layers import parse_override

    varied = {}
    for text in texts:
        key, _, listed = text.partition("=")
        key = key.strip()
        values = list(_split_values(listed))
        if not (key and all(values)):
            raise BadInput(f"--vary takes KEY=A,B, such as search.population=8,32, not {text!r}")
        if key in varied:
            raise BadInput(f"--vary names {key} twice; give all its values at once")
        varied[key] = [parse_override(f"{key}={value}")[1] for value in values]
    return varied


def _split_values(text: str) -> Iterator[str]:
    """At the commas that are outside brackets and quotes."""
    depth = 0
    start = 0
    for mark in _QUOTED_OR_PUNCTUATION.finditer(text):
        if mark[0] in ("[", "{"):
            depth += 1
        elif mark[0] in ("]", "}"):
            depth -= 1
        elif mark[0] == "," and depth == 0:
            yield text[start : mark.start()].strip()
            start = mark.end()
    yield text[start:].strip()


def _parse_formats(_context: object, _option: object, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.strip() for text in texts for word in text.split(","))


def _parse_reference(texts: tuple[str, ...]) -> dict[str, float]:
    point = {}
    for text in texts:
        try:
            name, value = text.rsplit("=", 1)
            point[name] = float(value)
        except ValueError:
            raise BadInput("--reference takes OBJECTIVE=VALUE, such as size=100") from None
    return point


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out, so that the functions' own defaults apply."""
    return {key: value for key, value in arguments.items() if value is not None and value != ()}


@click.command()
@click.argument("experiment")
@click.option("--seeds", type=int, metavar="N", help="Runs of each setting. A sweep file has its own.")
@click.option(
    "--vary", multiple=True, metavar="KEY=A,B", callback=_parse_varied, help="A setting and its values. Repeatable."
)
@click.option("--out", metavar="DIR", help="Default: runs/EXPERIMENT-sweep.")
@click.option("--seed", type=int, metavar="N", help="The first seed.")
@options.model
@options.base_url
@click.option("--parallel", type=int, metavar="N", help="Runs at once. Default: one a core.")
@click.option(
    "--workers", type=int, metavar="N", help="Worker processes for each run. Default: its share of the cores."
)
@options.cluster
@options.sandbox
@options.overrides("Override a setting in all runs. The budget is the whole sweep's, and is split equally.")
@options.as_json
def sweep(experiment: str, as_json: bool, **arguments: Any) -> None:
    """Run seeds times settings, of an experiment or as a sweep file says. The same command again resumes."""
    runs = coevo.sweep(experiment, **arguments)
    if as_json:
        print_json({"runs": runs})
    else:
        print_sweep(runs)
    folder = arguments["out"] or os.path.commonpath([Path(run["path"]).parent for run in runs])
    is_study = not coevo.open(runs[0]["path"]).objectives  # which compares its own arms
    click.echo(f"Next: coevo {'report' if is_study else 'compare'} {shlex.quote(folder)}", err=True)


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...")
@click.option("--format", type=click.Choice(["text", "markdown", "latex", "json"]), default="text", show_default=True)
@options.as_json
@click.option("--out", metavar="DIR", help="Also write the tables in every format, and figures of the seeds.")
@click.option("--spend", type=click.Choice(["evaluations", "calls", "tokens", "usd"]), help="What to cut the runs by.")
@click.option("--reference", multiple=True, metavar="OBJECTIVE=VALUE", help="The hypervolumes' reference point.")
@_pool
@_episodes
@options.workers
@options.sandbox
def compare(folders: tuple[str, ...], format: str, as_json: bool, reference: tuple[str, ...], **arguments: Any) -> None:
    """Compare sweeps or runs by setting, with intervals over seeds."""
    from coevo.commands import analysis

    point = _parse_reference(reference)
    result = coevo.compare(*folders, reference=point, **_given(arguments))
    if as_json or format == "json":
        print_json(result)
    else:
        print_line(analysis.tabulate(result, format))


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--out", metavar="DIR", help="Default: RUN/figures; for the overlay of several runs, ./figures.")
@click.option(
    "--format", "formats", multiple=True, metavar="png,pdf,svg", callback=_parse_formats, help="Default: all."
)
@_pool
@_episodes
@options.workers
@options.sandbox
def plot(runs: tuple[str, ...], **arguments: Any) -> None:
    """Draw figures, each with its data as CSV. Several runs, or a sweep, are overlaid."""
    print_paths(coevo.plot(*runs, **_given(arguments)))


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--out", metavar="PATH", help="NAME.html, or a folder. Default: RUN/report.html.")
@click.option("--animate", type=float, metavar="SECONDS", help="For playing episodes; 0 runs no code. Default: 12.")
@options.workers
@options.sandbox
def report(runs: tuple[str, ...], **arguments: Any) -> None:
    """Write a page to explore each run in, which works offline."""
    print_paths(coevo.report(*runs, **_given(arguments)))


COMMANDS = [sweep, compare, plot, report]
