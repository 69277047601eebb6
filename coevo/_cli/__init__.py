"""The command line. Results go to standard output, progress and errors to standard error."""

import errno
import gc
import io
import json
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import click

import coevo
from coevo._cli.interrupts import insistent_interrupts
from coevo._errors import BadInput, CoevoError

_Command = TypeVar("_Command", bound=Callable[..., Any])
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_workers = click.option("--workers", type=int, metavar="N", help="Worker processes. Default: one a core, up to 8.")
_cluster = click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, whose workers do the measuring.")
_sandbox = click.option(
    "--sandbox",
    type=click.Choice(["on", "off"]),
    default="on",
    callback=lambda _, __, value: value == "on",
    help="off: run generated code with access to your files and the network.",
)


def _set(help: str) -> Callable[[_Command], _Command]:
    def parse(_: object, __: object, texts: tuple[str, ...]) -> dict[str, Any]:
        from coevo._layers import parse_override

        return dict(map(parse_override, texts))

    return click.option("--set", multiple=True, metavar="KEY=VALUE", callback=parse, help=help)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="coevo")
def commands() -> None:
    """Pareto search and co-evolution of programs. Start with `coevo run maze` or `coevo new my-task`."""


@commands.command()
@click.argument("experiment")
@click.option("--out", metavar="DIR", help="A new folder for the run. Default: runs/EXPERIMENT-SEED.")
@click.option("--seed", type=int, metavar="N", help="The run's seed.")
@click.option("--model", metavar="NAME", help="offline (no LLM), manual, local[:FILE or HUB_ID], or a server's model.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible server. Default: OPENAI_BASE_URL.")
@click.option("--from", "from_", metavar="RUN", help="Start from an earlier run's front.")
@click.option("--dry-run", is_flag=True, help="Show the first prompts and estimate the cost, without calling a model.")
@_workers
@_cluster
@_sandbox
@_set("Override a setting, as in --set search.generations=3.")
def run(experiment: str, **options: Any) -> None:
    """Run a shipped experiment, a TOML file, or a folder of ours, OpenEvolve's or ShinkaEvolve's."""
    if options["dry_run"]:
        _print("preview", coevo.run(experiment, **options))
    else:
        _conclude(coevo.run(experiment, **options))


@commands.command()
@click.argument("run")
@click.option("--base-url", metavar="URL", help="The server's address, if it has changed.")
@_workers
@_cluster
@_sandbox
@_set("Raise the budget or the length, as in --set budget.usd=20, or change a setting under [model].")
def resume(run: str, **options: Any) -> None:
    """Go on with a run that was stopped, killed or failed."""
    _conclude(coevo.resume(run, **options))


@commands.command()
@click.argument("run", metavar="RUN_OR_RECORD")
@click.option("--out", metavar="DIR", help="A new folder for the replay.")
@_workers
@_cluster
@_sandbox
def replay(run: str, **options: Any) -> None:
    """Execute a run afresh from its stored replies, and name the first difference.

    Its evaluator and plug-ins run unconfined, so replay only what you trust.
    """
    _conclude(coevo.replay(run, **options))


def _conclude(run: "coevo.Run") -> None:
    _print("summary", coevo.show(run))
    figures = f", and its figures in {run.path / 'figures'}" * (run.path / "figures").exists()
    _print("line", f"\nThe run is in {run.path}{figures}")


@commands.command()
@click.argument("folder", metavar="DIR")
@click.option("--from", "from_", metavar="EXPERIMENT", help="The experiment to copy. Default: a small task.")
def new(folder: str, from_: str | None) -> None:
    """Make a folder with an experiment to edit."""
    _print("line", "\n".join(map(str, coevo.new(folder, from_=from_))))
    click.echo(f"Edit these, then: coevo run {shlex.quote(folder)}", err=True)


@commands.command()
@click.argument("run")
@_json
def show(run: str, as_json: bool) -> None:
    """Show a run: its front or equilibrium, and its held-out scores."""
    _print("summary", coevo.show(run), as_json)


@commands.command()
@click.argument("target", metavar="RUN_OR_POLICY.py")
@click.option("--domain", metavar="D", help="A policy file's domain, or an experiment that sets one up. Default: maze.")
@click.option("--on", multiple=True, metavar="ENV", help="A gymnasium id or a generator file. Default: held-out suite.")
@click.option("--episodes", type=int, default=100, metavar="N", show_default=True)
@click.option("--seed", type=int, default=0, metavar="S", help="Episode i is reset with seed S + i. Default: 0.")
@click.option("--reference", is_flag=True, help="Step the upstream package instead of our simulator.")
@_workers
@_sandbox
@_set("Override limits.seconds or limits.memory_mb.")
@_json
def evaluate(target: str, as_json: bool, **options: Any) -> None:
    """Measure success, with 95% intervals."""
    _print("evaluation", {"results": coevo.evaluate(target, **options)}, as_json)


@commands.command()
@click.argument("table", metavar="PAYOFF.csv")
@_json
def solve(table: str, as_json: bool) -> None:
    """Solve a zero-sum game. Rows are policies and maximise."""
    _print("equilibrium", coevo.solve(table), as_json)


@commands.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--out", metavar="DIR", help="Default: RUN/figures.")
def plot(runs: tuple[str, ...], out: str | None) -> None:
    """Draw a task's front and progress, or a game's fronts, payoffs and curriculum."""
    _print("line", "\n".join(map(str, coevo.plot(*runs, out=out))))


@commands.command()
@click.argument("run")
@click.option("--program", metavar="ID", help="Only this program; without --out it is printed.")
@click.option("--out", metavar="PATH", help="Default: RUN/export.")
@click.option("--record", is_flag=True, help="One JSON file from which the run can be replayed.")
def export(run: str, program: str | None, record: bool, out: str | None) -> None:
    """Write the front as files, with tables; of a game, also the archives."""
    from coevo._api.exporting import source_of

    if program is None or out is not None or record:
        _print("line", "\n".join(map(str, coevo.export(run, program=program, record=record, out=out))))
    elif sys.stdout.isatty():
        _print("line", source_of(coevo.open(run), program).rstrip("\n"))
    else:
        sys.stdout.buffer.write(source_of(coevo.open(run), program).encode())


@commands.command("list")
def list_() -> None:
    """List the shipped experiments and the domains."""
    _print("rows", coevo.list())


@commands.command()
@click.argument("experiment", required=False)
def doctor(experiment: str | None) -> None:
    """Check this machine, and an experiment, without calling a model."""
    _print("rows", checks := coevo.doctor(experiment))
    if any(check["status"] == "problem" for check in checks):
        sys.exit(1)


def _print(layout: str, result: Any, as_json: bool = False) -> None:
    if as_json:
        click.echo(json.dumps(result, allow_nan=False))
    else:
        from coevo._cli import tables

        getattr(tables, layout)(result)


def _fail(message: str, code: int, notes: Sequence[str] = ()) -> NoReturn:
    from coevo._api.progress import printable

    click.echo(f"coevo: {printable(' '.join(message.splitlines()) if code == 2 else message)}", err=True)
    for note in notes:  # the user's own traceback
        click.echo(printable(note), err=True)
    sys.exit(code)


def main() -> None:
    if os.name != "posix":
        _fail("the sandbox needs Linux or macOS; on Windows, use WSL", 1)
    gc.set_threshold(50_000, 20, 100)  # collecting would take a third of the time that imports do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack characters that a model wrote
    try:
        with insistent_interrupts():
            commands.main(prog_name="coevo", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", 130)
    except OSError as error:
        if error.filename is None:
            raise
        _fail(f"{error.strerror}: {error.filename}", 1 if error.errno in (errno.ENOSPC, errno.EIO) else 2)
    except CoevoError as error:
        _fail(str(error), 2 if isinstance(error, BadInput) else 1, getattr(error, "__notes__", ()))
    finally:
        gc.freeze()  # or leaving would take a second, spent on collecting the libraries' classes
