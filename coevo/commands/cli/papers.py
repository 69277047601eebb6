"""The commands that lead from runs to a paper: sweep, compare, plot and report."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import coevo
from coevo.commands.cli import shared
from coevo.commands.cli.shared import emit
from coevo.errors import BadInput

_pool = click.option("--pool", type=int, metavar="N", help="Environments on which games cross-play. Default: 64.")
_episodes = click.option("--episodes", type=int, metavar="N", help="Episodes on each of those. Default: 16.")


def _varied(_: object, __: object, texts: tuple[str, ...]) -> dict[str, list[Any]]:
    from coevo.config.layers import parse_override

    varied = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if not (key and all(parts := list(_split(values)))):
            raise BadInput(f"--vary takes KEY=A,B, such as search.population=8,32, not {text!r}")
        if key in varied:
            raise BadInput(f"--vary names {key} twice; give all its values at once")
        varied[key] = [parse_override(f"{key}={part}")[1] for part in parts]
    return varied


def _words(_: object, __: object, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.strip() for text in texts for word in text.split(","))


def _split(values: str) -> Iterator[str]:
    """At the commas that are outside brackets and quotes."""
    depth, start = 0, 0
    for mark in re.finditer(r""""(?:\\.|[^"\\])*"|'[^']*'|[][{},]""", values):
        depth += (mark[0] in ("[", "{")) - (mark[0] in ("]", "}"))
        if mark[0] == "," and not depth:
            yield values[start : mark.start()].strip()
            start = mark.end()
    yield values[start:].strip()


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """The functions hold the defaults."""
    return {key: value for key, value in options.items() if value is not None and value != ()}


@click.command()
@click.argument("experiment")
@click.option("--seeds", type=int, metavar="N", help="Runs of each setting. A sweep file has its own.")
@click.option(
    "--vary", multiple=True, metavar="KEY=A,B", callback=_varied, help="A setting and its values. Repeatable."
)
@click.option("--out", metavar="DIR", help="Default: runs/EXPERIMENT-sweep.")
@click.option("--seed", type=int, metavar="N", help="The first seed.")
@shared.model
@shared.base_url
@click.option("--parallel", type=int, metavar="N", help="Runs at once. Default: one a core.")
@click.option(
    "--workers", type=int, metavar="N", help="Worker processes for each run. Default: its share of the cores."
)
@shared.cluster
@shared.sandbox
@shared.overrides("Override a setting in all runs. The budget is the whole sweep's, and is split equally.")
@shared.as_json
def sweep(experiment: str, as_json: bool, **options: Any) -> None:
    """Run seeds times settings, of an experiment or as a sweep file says. The same command again resumes."""
    runs = coevo.sweep(experiment, **options)
    emit("swept", {"runs": runs} if as_json else runs, as_json)
    folder = options["out"] or os.path.commonpath([Path(run["path"]).parent for run in runs])
    next_ = "compare" if coevo.open(runs[0]["path"]).objectives else "report"
    click.echo(f"Next: coevo {next_} {shlex.quote(folder)}", err=True)


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...")
@click.option("--format", type=click.Choice(["text", "markdown", "latex", "json"]), default="text", show_default=True)
@shared.as_json
@click.option("--out", metavar="DIR", help="Also write the tables in every format, and figures of the seeds.")
@click.option("--spend", type=click.Choice(["evaluations", "calls", "tokens", "usd"]), help="What to cut the runs by.")
@click.option("--reference", multiple=True, metavar="OBJECTIVE=VALUE", help="The hypervolumes' reference point.")
@_pool
@_episodes
@shared.workers
@shared.sandbox
def compare(folders: tuple[str, ...], format: str, as_json: bool, reference: tuple[str, ...], **options: Any) -> None:
    """Compare sweeps or runs by setting, with intervals over seeds."""
    from coevo.commands import analysis

    try:
        point = {name: float(value) for name, value in (text.rsplit("=", 1) for text in reference)}
    except ValueError:
        raise BadInput("--reference takes OBJECTIVE=VALUE, such as size=100") from None
    result, as_json = coevo.compare(*folders, reference=point, **_given(options)), as_json or format == "json"
    emit("line", result if as_json else analysis.tabulate(result, format), as_json)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--out", metavar="DIR", help="Default: RUN/figures; for the overlay of several runs, ./figures.")
@click.option("--format", "formats", multiple=True, metavar="png,pdf,svg", callback=_words, help="Default: all.")
@_pool
@_episodes
@shared.workers
@shared.sandbox
def plot(runs: tuple[str, ...], **options: Any) -> None:
    """Draw figures, each with its data as CSV. Several runs, or a sweep, are overlaid."""
    emit("line", "\n".join(map(str, coevo.plot(*runs, **_given(options)))))


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--out", metavar="PATH", help="NAME.html, or a folder. Default: RUN/report.html.")
@click.option("--animate", type=float, metavar="SECONDS", help="For playing episodes; 0 runs no code. Default: 12.")
@shared.workers
@shared.sandbox
def report(runs: tuple[str, ...], **options: Any) -> None:
    """Write a page to explore each run in, which works offline."""
    emit("line", "\n".join(map(str, coevo.report(*runs, **_given(options)))))


COMMANDS = [sweep, compare, plot, report]
