"""The command line. Results go to standard output, progress and errors to standard error."""

import gc
import io
import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

import coevo
from coevo.commands.cli import papers, shared
from coevo.commands.cli.command_line import hide_keys
from coevo.commands.cli.interrupts import insistent_interrupts
from coevo.commands.cli.shared import emit
from coevo.config.files import DISK_TROUBLE
from coevo.errors import BadInput, CoevoError

_BESIDE = {"Its figures are in": "figures", "Its report is": "report.html"}


@click.group(commands=papers.COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="coevo")
def commands() -> None:
    """Pareto search and co-evolution of programs. Start with `coevo run maze` or `coevo new my-task`."""


@commands.command()
@click.argument("experiment")
@click.option("--out", metavar="DIR", help="A new folder for the run. Default: runs/EXPERIMENT-SEED.")
@click.option("--seed", type=int, metavar="N", help="The run's seed.")
@shared.model
@shared.base_url
@click.option("--from", "from_", metavar="RUN", help="Start from an earlier run's front.")
@click.option("--dry-run", is_flag=True, help="Show the first prompts and estimate the cost, without calling a model.")
@shared.workers
@shared.cluster
@shared.sandbox
@shared.overrides("Override a setting, as in --set search.generations=3.")
def run(experiment: str, **options: Any) -> None:
    """Run a shipped experiment, a TOML file, or a folder of ours, OpenEvolve's or ShinkaEvolve's."""
    if options["dry_run"]:
        emit("preview", coevo.run(experiment, **options))
    else:
        _conclude(coevo.run(experiment, **options))


@commands.command()
@click.argument("run")
@click.option("--base-url", metavar="URL", help="The server's address, if it has changed.")
@shared.workers
@shared.cluster
@shared.sandbox
@shared.overrides("Raise the budget or the length, as in --set budget.usd=20, or change a setting under [model].")
def resume(run: str, **options: Any) -> None:
    """Go on with a run that was stopped, killed or failed."""
    _conclude(coevo.resume(run, **options))


@commands.command()
@click.argument("run", metavar="RUN_OR_RECORD")
@click.option("--out", metavar="DIR", help="A new folder for the replay.")
@shared.workers
@shared.cluster
@shared.sandbox
def replay(run: str, **options: Any) -> None:
    """Execute a run afresh from its stored replies, and name the first difference."""
    _conclude(coevo.replay(run, **options))


@commands.command()
@click.argument("target", metavar="RUN_OR_RECORD_OR_URL")
@click.option("--key", multiple=True, metavar="VARIABLE", help="What a server may be sent. Default: OPENAI_API_KEY.")
@click.option("--revoke", is_flag=True, help="Take the trust back.")
def trust(target: str, **options: Any) -> None:
    """Let someone else's run or record execute its code unconfined, or let a server be sent a key."""
    emit("line", coevo.trust(target, **options))


def _conclude(run: "coevo.Run") -> None:
    emit("summary", coevo.show(run))
    beside = [f"{name} {run.path / file}" for name, file in _BESIDE.items() if (run.path / file).exists()]
    emit("line", "\n".join(["", f"The run is in {run.path}", *beside]))


@commands.command()
@click.argument("folder", metavar="DIR")
@click.option("--from", "from_", metavar="EXPERIMENT", help="The experiment to copy. Default: a small task.")
def new(folder: str, from_: str | None) -> None:
    """Make a folder with an experiment to edit."""
    emit("line", "\n".join(map(str, coevo.new(folder, from_=from_))))
    click.echo(f"Edit these, then: coevo run {shlex.quote(folder)}", err=True)


@commands.command()
@click.argument("run")
@shared.as_json
def show(run: str, as_json: bool) -> None:
    """Show a run: its front or equilibrium, and its held-out scores."""
    emit("summary", coevo.show(run), as_json)


@commands.command()
@click.argument("target", metavar="RUN_OR_POLICY.py")
@click.option("--domain", metavar="D", help="A policy file's domain, or an experiment that sets one up. Default: maze.")
@click.option("--on", multiple=True, metavar="ENV", help="A gymnasium id or a generator file. Default: held-out suite.")
@click.option("--episodes", type=int, default=100, metavar="N", show_default=True)
@click.option("--seed", type=int, default=0, metavar="S", help="Episode i is reset with seed S + i. Default: 0.")
@click.option("--reference", is_flag=True, help="Step the upstream package instead of our simulator.")
@click.option(
    "--gif",
    is_flag=False,
    flag_value="",
    metavar="[PATH]",
    help="Animate the first episode on each environment, into NAME.gif or a folder. Default: RUN/gifs.",
)
@shared.workers
@shared.sandbox
@shared.overrides("Override limits.seconds or limits.memory_mb.")
@shared.as_json
def evaluate(target: str, gif: str | None, as_json: bool, **options: Any) -> None:
    """Measure success, with 95% intervals."""
    emit("evaluation", {"results": coevo.evaluate(target, gif=gif or gif is not None, **options)}, as_json)


@commands.command()
@click.argument("table", metavar="PAYOFF.csv")
@shared.as_json
def solve(table: str, as_json: bool) -> None:
    """Solve a zero-sum game. Rows are policies and maximise."""
    emit("equilibrium", coevo.solve(table), as_json)


@commands.command()
@click.argument("run")
@click.option("--program", metavar="ID", help="Only this program; without --out it is printed.")
@click.option("--out", metavar="PATH", help="Default: RUN/export. Of a game, NAME.py is the meta-policy alone.")
@click.option("--record", is_flag=True, help="One JSON file from which the run can be replayed.")
@click.option("--capsule", is_flag=True, help="An archive of the champion, or of --program, named by its SHA-256.")
def export(run: str, program: str | None, record: bool, capsule: bool, out: str | None) -> None:
    """Write the front as files, with tables; of a game, also the archives and the meta-policy."""
    from coevo.commands.export import source_of

    if program is None or out is not None or record or capsule:
        emit("line", "\n".join(map(str, coevo.export(run, program=program, record=record, capsule=capsule, out=out))))
    elif sys.stdout.isatty():
        emit("line", source_of(coevo.open(run), program).rstrip("\n"))
    else:
        sys.stdout.buffer.write(source_of(coevo.open(run), program).encode())


@commands.command()
@click.argument("run", metavar="RUN")
@click.option("--to", metavar="PATH", help="The live file or folder. Default: the run's seed.")
@click.option("--program", metavar="ID", help="In place of the champion.")
@click.option("--undo", is_flag=True, help="Take the last promotion back. The live path may stand for RUN.")
@click.option("--dry-run", is_flag=True, help="Give the verdict, and change nothing.")
@shared.workers
@shared.sandbox
@shared.overrides("For an evaluator that asks the model: a setting under [budget] or [model].")
@shared.as_json
def promote(run: str, as_json: bool, **options: Any) -> None:
    """Replace the live program with the champion, if that beats it on held-out cases. Exits with 1 if not."""
    emit("promotion", result := coevo.promote(run, **options), as_json)
    if result["status"] == "refused":
        sys.exit(1)


@commands.command()
@click.argument("words", nargs=-1, metavar="[list | search WORDS... | forget ID...]")
@click.option("--file", metavar="PATH", help="Default: runs/memory.sqlite.")
@click.option("--task", metavar="NAME", help="Only this task's. With forget: all that this task has added.")
@click.option("--limit", type=int, metavar="N", help="Show at most this many. Default: 50; with --json, all.")
@shared.as_json
def memory(words: tuple[str, ...], file: str | None, task: str | None, limit: int | None, as_json: bool) -> None:
    """List, search or forget the ideas and tactics that runs have passed on."""
    options: dict[str, Any] = {"task": task, "limit": limit if as_json or limit is not None else 50}
    match words:
        case () | ("list",):
            pass
        case ("search", _, *_):
            options["search"] = " ".join(words[1:])
        case ("forget", *ids) if (ids or task) and all(id.isdecimal() for id in ids):
            options = {"forget": list(map(int, ids)), "forget_task": task, "limit": limit}
        case _:
            raise BadInput(f"memory takes list, search WORDS, forget IDS or forget --task NAME, not {' '.join(words)}")
    emit("ideas", {"forgotten" if "forget" in options else "ideas": coevo.memory(file, **options)}, as_json)


@commands.command("list")
def list_() -> None:
    """List the shipped experiments, sweeps and records, and the domains."""
    emit("rows", coevo.list())


@commands.command()
@click.argument("experiment", required=False)
def doctor(experiment: str | None) -> None:
    """Check this machine, and an experiment, without calling a model."""
    emit("rows", checks := coevo.doctor(experiment))
    if any(check["status"] == "problem" for check in checks):
        sys.exit(1)


def _fail(message: str, code: int, notes: Sequence[str] = ()) -> NoReturn:
    from coevo.runs.progress import printable

    click.echo(f"coevo: {printable(' '.join(message.splitlines()) if code == 2 else message)}", err=True)
    for note in notes:  # the user's own traceback
        click.echo(printable(note), err=True)
    sys.exit(code)


def main() -> None:
    if os.name != "posix":
        _fail("the sandbox needs Linux or macOS; on Windows, use WSL", 1)
    hide_keys()
    gc.set_threshold(50_000, 20, 100)  # collecting would take a third of the time that imports do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack characters that a model wrote
    try:
        with insistent_interrupts():
            commands.main(prog_name="coevo", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.NoSuchOption as error:
        takes_settings = error.ctx and any("--set" in option.opts for option in error.ctx.command.params)
        _fail(error.format_message() + " Settings go in --set, as in --set limits.seconds=5." * bool(takes_settings), 2)
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", 130)
    except OSError as error:
        if error.filename is None and error.errno not in DISK_TROUBLE:
            raise
        _fail(f"{error.strerror}: {error.filename or 'cannot write'}", 1 if error.errno in DISK_TROUBLE else 2)
    except CoevoError as error:
        _fail(str(error), 2 if isinstance(error, BadInput) else 1, getattr(error, "__notes__", ()))
    finally:
        gc.freeze()  # or leaving would take a second, spent on collecting the libraries' classes
