"""The commands that read or use results: show, evaluate, solve, export, promote and memory."""

import sys
from pathlib import Path
from typing import Any

import click

import coevo
from coevo.commands.cli import options
from coevo.commands.cli.layouts import print_cards, print_equilibrium, print_evaluation, print_promotion
from coevo.commands.cli.terminal import print_json, print_line, print_paths
from coevo.errors import BadInput

_CARDS_SHOWN = 50


@click.command()
@click.argument("run")
@options.as_json
def show(run: str, as_json: bool) -> None:
    """Show a run: its front or equilibrium, and its held-out scores."""
    from coevo.commands.cli.run_summary import print_summary

    if as_json:
        print_json(coevo.show(run))
    else:
        print_summary(coevo.open(run))


@click.command()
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
@options.workers
@options.sandbox
@options.overrides("Override limits.seconds or limits.memory_mb.")
@options.as_json
def evaluate(target: str, gif: str | None, as_json: bool, **arguments: Any) -> None:
    """Measure success or the mean payoff, with 95% intervals."""
    from coevo.commands.evaluate import opponents_side

    run_or_file = coevo.open(target) if Path(target).is_dir() else target
    gif_place = True if gif == "" else gif  # a bare --gif gives the empty text
    results = coevo.evaluate(run_or_file, gif=gif_place or False, **arguments)
    if as_json:
        print_json({"results": results, "summary": results.summary})
    else:
        print_evaluation(results, results.summary, opponents_side(run_or_file, arguments["domain"]))


@click.command()
@click.argument("table", metavar="PAYOFF.csv")
@options.as_json
def solve(table: str, as_json: bool) -> None:
    """Solve a zero-sum game. Rows are policies and maximise."""
    equilibrium = coevo.solve(table)
    if as_json:
        print_json(equilibrium)
    else:
        print_equilibrium(equilibrium)


@click.command()
@click.argument("run")
@click.option("--program", metavar="ID", help="Only this program; without --out it is printed.")
@click.option("--out", metavar="PATH", help="Default: RUN/export. Of a game, NAME.py is the meta-policy alone.")
@click.option("--record", is_flag=True, help="One JSON file from which the run can be replayed.")
@click.option("--capsule", is_flag=True, help="An archive of the champion, or of --program, named by its SHA-256.")
def export(run: str, program: str | None, record: bool, capsule: bool, out: str | None) -> None:
    """Write the front as files, with tables; of a game, also the archives and the meta-policy."""
    from coevo.commands.export import source_of

    if program is None or out is not None or record or capsule:
        print_paths(coevo.export(run, program=program, record=record, capsule=capsule, out=out))
        return
    source = source_of(coevo.open(run), program)
    if sys.stdout.isatty():
        print_line(source.rstrip("\n"))
    else:
        sys.stdout.buffer.write(source.encode())  # a file or a pipe gets the exact text


@click.command()
@click.argument("run", metavar="RUN")
@click.option("--to", metavar="PATH", help="The live file or folder. Default: the run's seed.")
@click.option("--program", metavar="ID", help="In place of the champion.")
@click.option("--undo", is_flag=True, help="Take the last promotion back. The live path may stand for RUN.")
@click.option("--dry-run", is_flag=True, help="Give the verdict, and change nothing.")
@options.workers
@options.sandbox
@options.overrides("For an evaluator that asks the model: a setting under [budget] or [model].")
@options.as_json
def promote(run: str, as_json: bool, **arguments: Any) -> None:
    """Replace the live program with the champion, if that beats it on held-out cases. Exits with 1 if not."""
    result = coevo.promote(run, **arguments)
    if as_json:
        print_json(result)
    else:
        print_promotion(result)
    if result["status"] == "refused":
        sys.exit(1)


@click.command()
@click.argument("words", nargs=-1, metavar="[list | search WORDS... | forget ID...]")
@click.option("--file", metavar="PATH", help="Default: runs/memory.sqlite.")
@click.option("--task", metavar="NAME", help="Only this task's. With forget: all that this task has added.")
@click.option("--limit", type=int, metavar="N", help="Show at most this many. Default: 50; with --json, all.")
@options.as_json
def memory(words: tuple[str, ...], file: str | None, task: str | None, limit: int | None, as_json: bool) -> None:
    """List, search or forget the ideas and tactics that runs have passed on."""
    forgetting = words[:1] == ("forget",)
    if limit is None and not (as_json or forgetting):
        limit = _CARDS_SHOWN
    match words:
        case () | ("list",):
            cards = coevo.memory(file, task=task, limit=limit)
        case ("search", *wanted) if wanted:
            cards = coevo.memory(file, search=" ".join(wanted), task=task, limit=limit)
        case ("forget", *ids) if (ids or task) and all(id.isdecimal() for id in ids):
            cards = coevo.memory(file, forget=[int(id) for id in ids], forget_task=task, limit=limit)
        case _:
            raise BadInput(f"memory takes list, search WORDS, forget IDS or forget --task NAME, not {' '.join(words)}")
    if as_json:
        print_json({"forgotten" if forgetting else "ideas": cards})
    else:
        print_cards(cards)
        print_line(f"{'Forgotten' if forgetting else 'Shown'}: {len(cards)}")


COMMANDS = [show, evaluate, solve, export, promote, memory]
