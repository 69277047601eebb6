"""The commands that make runs: new, run, resume and replay; and trust, which lets those of others be made again."""

import shlex
from typing import Any

import click

import coevo
from coevo.commands.cli import options
from coevo.commands.cli.layouts import print_dry_run
from coevo.commands.cli.terminal import print_line, print_paths


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--from", "from_", metavar="EXPERIMENT", help="The experiment to copy. Default: a small task.")
def new(folder: str, from_: str | None) -> None:
    """Make a folder with an experiment to edit."""
    print_paths(coevo.new(folder, from_=from_))
    click.echo(f"Edit these, then: coevo run {shlex.quote(folder)}", err=True)


@click.command()
@click.argument("experiment")
@click.option("--out", metavar="DIR", help="A new folder for the run. Default: runs/EXPERIMENT-SEED.")
@click.option("--seed", type=int, metavar="N", help="The run's seed.")
@options.model
@options.base_url
@click.option("--from", "from_", metavar="RUN", help="Start from an earlier run's front.")
@click.option("--dry-run", is_flag=True, help="Show the first prompts and estimate the cost, without calling a model.")
@options.workers
@options.cluster
@options.sandbox
@options.overrides("Override a setting, as in --set search.generations=3.")
def run(experiment: str, dry_run: bool, **arguments: Any) -> None:
    """Run a shipped experiment, a TOML file, or a folder of ours, OpenEvolve's or ShinkaEvolve's."""
    if dry_run:
        print_dry_run(coevo.run(experiment, dry_run=True, **arguments))
    else:
        _print_outcome(coevo.run(experiment, dry_run=False, **arguments))


@click.command()
@click.argument("run")
@click.option("--base-url", metavar="URL", help="The server's address, if it has changed.")
@options.workers
@options.cluster
@options.sandbox
@options.overrides("Raise the budget or the length, as in --set budget.usd=20, or change a setting under [model].")
def resume(run: str, **arguments: Any) -> None:
    """Go on with a run that was stopped, killed or failed."""
    _print_outcome(coevo.resume(run, **arguments))


@click.command()
@click.argument("run", metavar="RUN_OR_RECORD")
@click.option("--out", metavar="DIR", help="A new folder for the replay.")
@options.workers
@options.cluster
@options.sandbox
def replay(run: str, **arguments: Any) -> None:
    """Execute a run afresh from its stored replies, and name the first difference."""
    _print_outcome(coevo.replay(run, **arguments))


@click.command()
@click.argument("target", metavar="RUN_OR_RECORD_OR_URL")
@click.option("--key", multiple=True, metavar="VARIABLE", help="What a server may be sent. Default: OPENAI_API_KEY.")
@click.option("--revoke", is_flag=True, help="Take the trust back.")
def trust(target: str, **arguments: Any) -> None:
    """Let someone else's run or record execute its code unconfined, or let a server be sent a key."""
    print_line(coevo.trust(target, **arguments))


def _print_outcome(run: "coevo.Run") -> None:
    from coevo.commands.cli.run_summary import print_summary

    print_summary(run)
    print_line(f"\nThe run is in {run.path}")
    if (run.path / "figures").exists():
        print_line(f"Its figures are in {run.path / 'figures'}")
    if (run.path / "report.html").exists():
        print_line(f"Its report is {run.path / 'report.html'}")


COMMANDS = [new, run, resume, replay, trust]
