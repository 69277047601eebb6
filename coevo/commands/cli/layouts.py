"""The results of the smaller commands, laid out for a terminal. `run_summary` has that of a whole run."""

from __future__ import annotations

import shlex
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from coevo.commands.cli.terminal import print_bold, print_line, print_table

if TYPE_CHECKING:  # the module imports numpy
    from coevo.records import Card, DryRun, Equilibrium, Evaluation, Interval, Promotion, Summary, SweptRun

_CELL_WIDTH = len("0.50 0.40-0.60")  # of a success rate with its interval
_CARD_WIDTH = 100


def format_interval(interval: Interval | None, digits: int = 5) -> str:
    """Such as `0.53 ± 0.02`. A value without a spread gets two more digits."""
    if interval is None:
        return "-"
    value = interval["value"]
    spread = 0 if interval["high"] is None else interval["high"] - value
    if not spread:
        return f"{value:.{digits + 2}g}"
    return f"{value:.{digits}g} ± {spread:.2g}"


def print_equilibrium(game: Equilibrium) -> None:
    """Print the result of `solve`."""
    print_line(f"Game value {game['value']:.6g}, gap {game['gap']:.2g}")
    _print_weights("policy", game["policies"], game["policy_weights"])
    _print_weights("environment", game["environments"], game["environment_weights"])


def print_evaluation(results: Sequence[Evaluation], summary: Sequence[Summary], side: str) -> None:
    """Print a row for each opponent and a column for each policy. `side` is the domain's name for the opponents."""
    measure = "Success and its 95% Wilson" if "success" in results[0] else "Mean payoff and its 95%"
    counts = dict.fromkeys(str(row["episodes"]) for row in results)
    print_line(f"{measure} interval; episodes each: {' or '.join(counts)}")
    _print_payoffs(results, side)
    _print_measures(results, side)
    _print_summary(summary)
    constant = [row["environment"] for row in results if row["levels"] == 1 and row["episodes"] > 1]
    for name in dict.fromkeys(constant):
        print_line(f"{name} gives the same level for every seed, so its episodes count as one.")
    for row in results:
        if row["faults"]:
            lost = f"lost {row['faults']} episodes of {row['environment']}"
            print_line(f"{row['policy']} {lost} to faults: {row['first_fault']}")
    for path in dict.fromkeys(row["gif"] for row in results if "gif" in row):
        print_line(f"Animation: {path}")


def print_sweep(runs: Sequence[SweptRun]) -> None:
    """Print a row for each run, with the kinds of spend that any has had."""
    spends = [key for key in ("calls", "tokens", "usd") if any(run.get(key) for run in runs)]
    keys = ["setting", "seed", "status", *spends, "path"]
    print_table(keys, ([run.get(key) for key in keys] for run in runs))


def print_cards(cards: Sequence[Card]) -> None:
    """Print a memory's cards, each under a line that says where it came from and how it has fared."""
    for card in cards:
        first, *others = card["sources"]
        heading = f"{card['id']}  {card['kind']} from {first['task']} ({first['program']}, gain {first['gain']:+.3f})"
        if others:
            heading += f" and {len(others)} more"
        heading += f"; uses: {card['uses']}"
        if card["uses"]:
            heading += f", mean gain {card['credit']:+.3f}"
        print_bold(heading)
        print_line(textwrap.fill(card["text"], _CARD_WIDTH, initial_indent="    ", subsequent_indent="    "))


def print_promotion(result: Promotion) -> None:
    """Print the result of `promote`."""
    if contrasts := result.get("held_out"):
        print_line(f"On held-out cases: means over {result['seeds']} seeds, with 95% intervals")
        rows = []
        for name, contrast in contrasts.items():
            intervals = [contrast["live"], contrast["champion"], contrast["difference"]]
            rows.append([name, *(format_interval(interval, digits=4) for interval in intervals)])
        print_table(["", "live", result["program"], "difference"], rows)
    print_line(f"{result['status'].capitalize()}: {result['reason']}.")
    if result.get("changes") and result["status"] != "refused":
        print_line("Files: " + ", ".join(f"{name} ({change})" for name, change in result["changes"].items()))
    if result["kept"]:
        text = f"The version that was live is in {result['kept']}"
        if result["status"] == "promoted":
            text += f"; to go back: coevo promote {shlex.quote(result['live'])} --undo"
        print_line(text)


def print_dry_run(result: DryRun) -> None:
    """Print the first prompts and the estimate."""
    for prompt in result["prompts"]:
        print_line(f"===== {prompt['slot']}, {prompt['operator']} =====\n\n{prompt['prompt']}")
    estimate = result["estimate"]
    if not estimate:
        print_line(f"{result['proposals']:,} proposals by offline search (no LLM): no prompts, no calls and no cost.")
        return
    print_line("===== Estimate =====\n")
    print_line("Calls: {:,} to {:,}".format(*estimate["calls"]))
    print_line("Tokens: {:,} to {:,}".format(*estimate["tokens"]))
    if estimate["usd"]:
        print_line("Cost: ${:.2f} to ${:.2f}".format(*estimate["usd"]))
    else:
        print_line("Cost: unknown without model.prices")
    small, large = estimate["tokens_a_call"]
    print_line("The low end is {:,} tokens a prompt, {:,} a reply and no repairs.".format(*small))
    print_line(
        "The high end is {:,} a prompt, {:,} a reply, every repair and every call of a method's own.".format(*large)
    )


def _print_weights(side: str, names: Sequence[str], weights: Sequence[float]) -> None:
    print_line()
    print_table([side, "weight"], ([name, f"{weight:.4f}"] for name, weight in zip(names, weights, strict=True)))


def _print_summary(summary: Sequence[Summary]) -> None:
    figures = [key for key in summary[0] if key != "policy"]
    print_line()
    print_table(
        ["policy", *figures], ([row["policy"], *(f"{row.get(key):z.3f}" for key in figures)] for row in summary)
    )


def _print_measures(results: Sequence[Evaluation], side: str) -> None:
    """A table for each of the domain's own measures."""
    from coevo.records import measures_of

    policies = list(dict.fromkeys(row["policy"] for row in results))
    for name in measures_of(results[0]):
        cells: dict[str, list[str]] = {}
        for row in results:
            cells.setdefault(row["environment"], []).append(f"{measures_of(row)[name]:.4g}")
        print_line(name.replace("_", " ").capitalize())
        print_table([side, *policies], ([opponent, *values] for opponent, values in cells.items()))


def _print_payoffs(results: Sequence[Evaluation], side: str) -> None:
    """In a terminal that is too narrow for the table, each opponent's name gets a line of its own."""
    bounds = "{:.2f}-{:.2f}" if "success" in results[0] else "({:z.2f} to {:z.2f})"  # a payoff may be negative
    cells: dict[str, list[str]] = {}
    for row in results:
        cells.setdefault(row["environment"], []).append(
            f"{row['payoff']:z.2f} {bounds.format(row['low'], row['high'])}"
        )
    policies = [row["policy"] for row in results if row["environment"] == results[0]["environment"]]
    width = max(map(len, cells)) + (_CELL_WIDTH + 2) * len(policies)
    if sys.stdout.isatty() and shutil.get_terminal_size().columns < width:
        print_bold("  ".join(policy.ljust(_CELL_WIDTH) for policy in policies))
        for opponent, payoffs in cells.items():
            print_line(f"{opponent}\n{'  '.join(payoffs)}")
    else:
        print_table([side, *policies], ([opponent, *payoffs] for opponent, payoffs in cells.items()))
