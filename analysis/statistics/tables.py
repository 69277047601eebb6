"""A comparison as tables, for a terminal, Markdown or LaTeX."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from coevo import BadInput
from coevo.records import SUCCESS_RANGE, ComparedRun, Comparison, PairTest, SettingSummary

from .roles import Wording, wording_for
from .table_formats import FORMATS, Table
from .text import plural


def tabulate(comparison: Comparison, format: str = "text") -> str:
    """Lay out a comparison as tables.

    Args:
        comparison: What `coevo.compare` returned.
        format: `text`, `markdown`, or `latex`, which needs the package booktabs.

    Raises:
        BadInput: There is no such format.
    """
    if format not in FORMATS:
        raise BadInput(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    return FORMATS[format](list(_introduction(comparison)), list(_tables(comparison)), comparison["notes"])


def comparison_caption(comparison: Comparison) -> str:
    """Which runs a comparison is of, and at what spend."""
    spend = comparison["spend"]
    return f"{comparison['caption']}, at {spend['amount']:,.10g} {spend['unit']}"


def _introduction(comparison: Comparison) -> Iterator[str]:
    opening = f"{comparison_caption(comparison)}."
    if comparison["reference"]:
        point = ", ".join(f"{name} {value:.6g}" for name, value in comparison["reference"].items())
        opening += f" Reference point: {point}."
    yield opening
    for name, metric in comparison["metrics"].items():
        remark = " (lower is better)" if metric["direction"] == "min" else ""
        yield f"{name}: {metric['meaning']}{remark}."


def _tables(comparison: Comparison) -> Iterator[Table]:
    runs = comparison["runs"]
    specs = {name: _format_spec([run["metrics"][name] for run in runs]) for name in comparison["metrics"]}
    yield _settings_table(comparison["settings"], specs)
    if comparison["pairs"]:
        yield _pairs_table(comparison["pairs"])
    if comparison["cross_play"] and len(runs) > 1:
        words = wording_for(comparison["sides"], comparison["payoff_range"] or SUCCESS_RANGE)
        yield _cross_play_table(comparison["cross_play"], [run["setting"] for run in runs], words)
    yield _seeds_table(runs, specs)


def _settings_table(settings: Sequence[SettingSummary], specs: Mapping[str, str]) -> Table:
    rows = []
    for setting in settings:
        cells = [_with_interval(summary["iqm"], summary, specs[name]) for name, summary in setting["metrics"].items()]
        rows.append([setting["setting"], str(setting["seeds"]), *cells])
    return Table("Interquartile mean over seeds, with its 95% interval", ["setting", "seeds", *specs], rows)


def _pairs_table(pairs: Sequence[PairTest]) -> Table:
    rows = []
    for pair in pairs:
        probability = _with_interval(pair["probability_of_improvement"], pair, ".2f")
        rows.append([pair["metric"], pair["first"], pair["second"], probability, f"{pair['p']:.2g}", pair["verdict"]])
    title = "Probability of improvement: that a run of the first beats a run of the second"
    return Table(title, ["metric", "first", "second", "probability", "p (Holm)", "verdict"], rows)


def _cross_play_table(matrix: Sequence[Sequence[float | None]], setting_of_run: Sequence[str], words: Wording) -> Table:
    """The runs' matrix averaged by setting, without each run's payoff against its own columns."""
    by_settings: dict[tuple[str, str], list[float]] = {}
    for row, payoffs in enumerate(matrix):
        for column, payoff in enumerate(payoffs):
            if row != column and payoff is not None:
                by_settings.setdefault((setting_of_run[row], setting_of_run[column]), []).append(payoff)
    means = {pair: f"{fmean(values):z.{words.decimals + 1}f}" for pair, values in by_settings.items()}
    settings = list(dict.fromkeys(setting_of_run))
    rows = [[player, *(means.get((player, owner), "-") for owner in settings)] for player in settings]
    title = f"Cross-play: {plural(words.meta)} (rows) {words.on} other runs' {words.columns} (columns)"
    return Table(title, ["setting", *settings], rows)


def _seeds_table(runs: Sequence[ComparedRun], specs: Mapping[str, str]) -> Table:
    rows = []
    for run in runs:
        cells = [format(run["metrics"][name], spec) for name, spec in specs.items()]
        rows.append([run["setting"], str(run["seed"]), *cells])
    return Table("Each seed", ["setting", "seed", *specs], rows)


def _with_interval(value: float, bounds: Mapping[str, Any], spec: str) -> str:
    if bounds["low"] is None:
        return f"{value:{spec}}"
    return f"{value:{spec}} [{bounds['low']:{spec}}, {bounds['high']:{spec}}]"


def _format_spec(values: Sequence[float]) -> str:
    """A format with enough digits to tell the values apart, however close they lie, up to twelve."""
    size = max(map(abs, values))
    if not size:
        return ".3f"
    half_range = max(values) / 2 - min(values) / 2  # the whole range could overflow
    # A digit is given by its power of ten.
    first_digit = math.floor(math.log10(size))
    usual_digits = 3 if first_digit < 0 else 4
    last_usual = first_digit - usual_digits + 1
    last_needed = math.floor(math.log10(half_range or size)) - 1
    last_digit = max(first_digit - 11, min(last_usual, last_needed))
    if -4 < first_digit < 7:
        return f".{max(0, -last_digit)}f"
    return f".{first_digit - last_digit}e"
