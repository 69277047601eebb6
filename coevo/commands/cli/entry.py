"""The program `coevo`: it gathers the commands, and turns their errors into one line and an exit code."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from coevo.commands.cli import comparing, installation, results, running
from coevo.commands.cli.hidden_keys import hide_keys
from coevo.commands.cli.interrupts import insistent_interrupts
from coevo.config.files import DISK_TROUBLE
from coevo.errors import BadInput, CoevoError
from coevo.runs.printable import printable

_FAILED = 1
_BAD_INPUT = 2
_INTERRUPTED = 130


@click.group(
    commands=[*running.COMMANDS, *results.COMMANDS, *comparing.COMMANDS, *installation.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="coevo")
def commands() -> None:
    """Pareto search and co-evolution of programs. Start with `coevo run maze` or `coevo new my-task`."""


def main() -> None:
    """Carry out the command in `sys.argv`."""
    if os.name != "posix":
        _fail("the sandbox needs Linux or macOS; on Windows, use WSL", _FAILED)
    hide_keys()
    gc.set_threshold(50_000, 20, 100)  # collecting would take a third of the time that imports do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack characters that a model wrote
    try:
        with insistent_interrupts():
            commands.main(prog_name="coevo", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(_usage_message(error), _BAD_INPUT)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", _INTERRUPTED)
    except OSError as error:
        is_the_disks = error.errno in DISK_TROUBLE
        if error.filename is None and not is_the_disks:
            raise
        _fail(f"{error.strerror}: {error.filename or 'cannot write'}", _FAILED if is_the_disks else _BAD_INPUT)
    except CoevoError as error:
        code = _BAD_INPUT if isinstance(error, BadInput) else _FAILED
        _fail(str(error), code, getattr(error, "__notes__", ()))
    finally:
        gc.freeze()  # or leaving would take a second, spent on collecting the libraries' classes


def _usage_message(error: click.ClickException) -> str:
    message = error.format_message()
    if isinstance(error, click.NoSuchOption) and error.ctx:
        takes_settings = any("--set" in option.opts for option in error.ctx.command.params)
        if takes_settings:
            message += " Settings go in --set, as in --set limits.seconds=5."
    return message


def _fail(message: str, code: int, notes: Sequence[str] = ()) -> NoReturn:
    if code == _BAD_INPUT:
        message = " ".join(message.splitlines())
    click.echo(f"coevo: {printable(message)}", err=True)
    for note in notes:  # the user's own traceback
        click.echo(printable(note), err=True)
    sys.exit(code)
