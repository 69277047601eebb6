"""Hypervolume and fitness against what was spent."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from coevo import BadInput, Run
from coevo.records import Generation, Row

from ..statistics.arrays import evenly, values_at
from ..statistics.estimates import iqm
from ..statistics.growth import MOST_EXACT, Curve, as_corner, best_curve, growth_of, hypervolume_curve, reference_point
from ..statistics.names import caption, run_names
from ..statistics.runs import choose_objective, choose_role, is_game, shared_objectives
from ..statistics.spend import UNITS, spent_by_program, total_spent
from .chart import Chart
from .drawing import LOG_SCALE_RATIO, column, height_with_legend, legend_below, plain, whole_numbers
from .palette import series_of, series_style

_OVER_SEEDS = "interquartile mean"  # stands in place of a run's name
_MOST_STEPS = 1000  # of the curve over seeds
_MOST_IN_A_TITLE = 4  # coordinates of the reference point


class _Step(NamedTuple):
    """A curve has this value from this spend on. In a game, each round is a curve of its own."""

    spent: float
    value: float | None
    round: int | None = None


def hypervolume_chart(
    runs: Sequence[Run], unit: str, role: str | None = None, reference: Mapping[str, float] | None = None
) -> Chart:
    """The front's hypervolume. Tasks share one reference point, which `reference` fixes by objective."""
    role = choose_role(runs, role)
    if is_game(runs[0]):
        if reference:
            raise BadInput("a reference point applies to tasks; each round of a game has its own")
        steps = {run: _hypervolume_shares(run, role, unit) for run in runs if run.programs}
        title = f"{role.capitalize()} hypervolume within each round"
        return _chart(title, runs, steps, unit, "share of the round's last")

    objectives = shared_objectives(runs)
    growths = {run: growth_of(run, objectives, unit) for run in runs if run.programs}
    point = reference_point(growths, objectives, reference) if growths else {}
    steps = {
        run: _task_steps(run, unit, hypervolume_curve(growth, as_corner(point, objectives)))
        for run, growth in growths.items()
    }
    title = "Hypervolume (estimated)" if len(objectives) > MOST_EXACT else "Hypervolume"
    if 0 < len(point) <= _MOST_IN_A_TITLE:
        title += f", up to ({', '.join(f'{value:.4g}' for value in point.values())})"
    constants = {f"reference {name}": value for name, value in point.items()}
    return _chart(title, runs, steps, unit, "hypervolume", constants)


def fitness_chart(runs: Sequence[Run], unit: str, role: str | None = None, objective: str | None = None) -> Chart:
    """The best value so far of one objective, by default the first."""
    role = choose_role(runs, role)
    objectives = shared_objectives(runs, role)
    name = choose_objective(objectives, objective)
    key = f"best {name} ({objectives[name]})"
    begun = [run for run in runs if run.programs]
    if is_game(runs[0]):
        steps = {run: _game_steps(run, role, unit, lambda generation: generation["best"][name]) for run in begun}
        return _chart(f"Best {role} so far, against each round's opponents", runs, steps, unit, key)
    steps = {
        run: _task_steps(run, unit, best_curve(growth_of(run, objectives, unit), objectives, name)) for run in begun
    }
    return _chart("Best so far", runs, steps, unit, key, may_be_logarithmic=True)


def _task_steps(run: Run, unit: str, curve: Curve) -> list[_Step]:
    """The curve, carried on to the end of the run's spend."""
    spent, values = curve
    by_spend = dict(zip(spent.tolist(), values.tolist(), strict=True))
    by_spend[total_spent(run, unit)] = values.item(-1)
    return [_Step(amount, value if math.isfinite(value) else None) for amount, value in by_spend.items()]


def _game_steps(run: Run, role: str, unit: str, value_of: Callable[[Generation], float | None]) -> list[_Step]:
    """A step for each of one side's rows of `run.generations`. A round's generation 0 stands where its search began."""
    spent_by: dict[tuple[int, int], float] = {}  # round and generation
    before = 0.0
    for program, spent in zip(run.programs, spent_by_program(run, unit).tolist(), strict=True):
        if program["role"] == role:
            spent_by.setdefault((program["round"], 0), before)
            spent_by[program["round"], program["generation"]] = spent
        before = spent
    return [
        _Step(spent_by[row["round"], row["generation"]], value_of(row), row["round"])
        for row in run.generations
        if row["role"] == role and (row["round"], row["generation"]) in spent_by
    ]


def _hypervolume_shares(run: Run, role: str, unit: str) -> list[_Step]:
    """Each round has other opponents and another reference point, so its hypervolume compares only with itself."""
    steps = _game_steps(run, role, unit, lambda generation: generation["hypervolume"])
    last = {step.round: step.value for step in steps}
    return [_Step(spent, (value or 0) / (last[round] or 1), round) for spent, value, round in steps]


def _chart(
    title: str,
    runs: Sequence[Run],
    steps: Mapping[Run, list[_Step]],
    unit: str,
    key: str,
    constants: Row | None = None,
    may_be_logarithmic: bool = False,
) -> Chart:
    """`key` is the values' column, and `constants` are further cells for each row."""
    groups = series_of(runs)
    names = run_names(runs)
    game = is_game(runs[0])
    rows = []
    for series, group in groups.items():
        for run in group:
            for step in steps.get(run, []):
                row: Row = {"series": series, "run": names[run]}
                if game:
                    row["round"] = step.round
                rows.append(row | {unit: step.spent, key: step.value} | (constants or {}))
    means = [] if game else [row for series in groups for row in _over_seeds(rows, series, unit, key)]

    def draw(ax: Axes) -> None:
        for index, (series, group) in enumerate(groups.items()):
            style = series_style(index) | {"linewidth": 1.0 if game and len(runs) > 1 else 1.8}
            if len(runs) > 1:
                style["label"] = plain(series)
            series_rows = [row for row in rows + means if row["series"] == series]
            _draw_series(ax, series_rows, unit, key, style, faint_runs=len(group) > 1 and not game)
        values = [value for value in column(rows, key) if not math.isnan(value)]
        if may_be_logarithmic and values and 0 < LOG_SCALE_RATIO * min(values) < max(values):
            ax.set_yscale("log")
        ax.set(xlabel=UNITS[unit], ylabel=plain(key, 40))
        if unit != "usd":
            whole_numbers(ax.xaxis)
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        legend_below(ax)

    subtitle = caption(runs)
    if means:
        subtitle += f"; thick: {_OVER_SEEDS}"
    height = height_with_legend(list(groups) if len(runs) > 1 else [], 3.8)
    return Chart(title, subtitle, rows + means, draw, (6.0, height))


def _lines(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """The rows of each run, and in a game of each of its rounds."""
    for _, line in groupby(rows, lambda row: (row["run"], row.get("round"))):
        yield list(line)


def _draw_series(ax: Axes, rows: list[Row], unit: str, key: str, style: Row, faint_runs: bool) -> None:
    has_mean = any(row["run"] == _OVER_SEEDS for row in rows)
    for line in _lines(rows):
        look: Row = style | {"marker": "o" if len(line) == 1 else "", "markersize": 3}
        if faint_runs and line[0]["run"] != _OVER_SEEDS:
            look |= {"linewidth": 0.6, "alpha": 0.35, "ls": "-"}
            if has_mean:  # which then stands for the series in the legend
                del look["label"]
        ax.plot(column(line, unit), column(line, key), drawstyle="steps-post", **look)


def _over_seeds(rows: Sequence[Row], series: str, unit: str, key: str) -> list[Row]:
    """The interquartile mean of a series' runs, as far as all of them go."""
    lines = list(_lines([row for row in rows if row["series"] == series]))
    if len(lines) < 2:
        return []
    end = min(line[-1][unit] for line in lines)
    spends = evenly(sorted({row[unit] for line in lines for row in line if row[unit] <= end}), _MOST_STEPS)
    values = np.transpose([values_at(column(line, unit), column(line, key), spends) for line in lines])
    return [
        {"series": series, "run": _OVER_SEEDS, unit: spent, key: mean}
        for spent, mean in zip(spends, iqm(values).tolist(), strict=True)
    ]
