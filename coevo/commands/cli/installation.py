"""The commands that look at this installation: list and doctor."""

import sys

import click

import coevo
from coevo.commands.cli.terminal import print_dicts


@click.command("list")
def list_() -> None:
    """List the shipped experiments, sweeps and records, and the domains."""
    print_dicts(coevo.list())


@click.command()
@click.argument("experiment", required=False)
def doctor(experiment: str | None) -> None:
    """Check this machine, and an experiment, without calling a model."""
    checks = coevo.doctor(experiment)
    print_dicts(checks)
    if any(check["status"] == "problem" for check in checks):
        sys.exit(1)


COMMANDS = [list_, doctor]
