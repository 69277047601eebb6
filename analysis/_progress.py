"""Hypervolume and fitness against what was spent."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from coevo import BadInput, Run

from . import _pareto
from ._chart import Chart, column, legend, plain, series, style, tall, whole_numbers
from ._runs import caption, is_game, names_of, side
from ._spend import UNITS, spend, total
from ._statistics import at, iqm
from ._text import Row

Points = list[tuple[int, float, float | None]]  # round, spend, value


def hypervolume(
    runs: Sequence[Run], unit: str, role: str | None = None, reference: Mapping[str, float] | None = None
) -> Chart:
    role, objectives = side(runs, role)
    if is_game(runs[0]):
        if reference:
            raise BadInput("a reference point applies to tasks; each round of a game has its own")
        title = f"{role.capitalize()} hypervolume within each round"
        return _chart(runs, title, unit, "share of the round's last", lambda run: _shares(run, role, unit))
    grown = {run: _pareto.growth(run, objectives, unit) for run in runs if run.programs}
    point = _pareto.reference(list(grown), list(grown.values()), objectives, reference) if grown else {}
    title = "Hypervolume" + " (estimated)" * (len(objectives) > _pareto.EXACT)
    title += f", up to ({', '.join(f'{value:.4g}' for value in point.values())})" * (0 < len(point) < 5)

    def curve(run: Run) -> Points:
        return _to_the_end(run, unit, *_pareto.volumes(grown[run], _pareto.signs(objectives) * list(point.values())))

    return _chart(runs, title, unit, "hypervolume", curve, {f"reference {name}": v for name, v in point.items()})


def fitness(runs: Sequence[Run], unit: str, role: str | None = None, objective: str | None = None) -> Chart:
    role, objectives = side(runs, role)
    if (name := objective or next(iter(objectives), "")) not in objectives:
        raise BadInput(f"{name!r} is not one of the objectives {', '.join(objectives)}")
    key = f"best {name} ({objectives[name]})"
    if is_game(runs[0]):
        title = f"Best {role} so far, against each round's opponents"
        return _chart(runs, title, unit, key, lambda run: _rounds(run, role, unit, "best", name))

    def curve(run: Run) -> Points:
        return _to_the_end(run, unit, *_pareto.bests(_pareto.growth(run, objectives, unit), objectives, name))

    return _chart(runs, "Best so far", unit, key, curve)


def _to_the_end(run: Run, unit: str, spent: _pareto.Array, values: _pareto.Array) -> Points:
    steps = dict(zip(spent.tolist(), values.tolist(), strict=True)) | {total(run, unit): values.item(-1)}
    return [(1, amount, value if math.isfinite(value) else None) for amount, value in steps.items()]


def _rounds(run: Run, role: str, unit: str, key: str, name: str = "") -> Points:
    """A round's generation 0 stands where its search began."""
    spent, after = spend(run, unit).tolist(), dict[tuple[int, int], float]()
    for program, before, amount in zip(run.programs, [0.0, *spent], spent, strict=False):
        if program["role"] == role:
            after.setdefault((program["round"], 0), before)
            after[program["round"], program["generation"]] = amount
    return [
        (row["round"], after[row["round"], row["generation"]], row[key][name] if name else row[key])
        for row in run.generations
        if row["role"] == role and (row["round"], row["generation"]) in after
    ]


def _shares(run: Run, role: str, unit: str) -> Points:
    """Each round has its own opponents and reference point, so its hypervolume compares only with itself."""
    points = _rounds(run, role, unit, "hypervolume")
    last = {round: value for round, _, value in points}
    return [(round, spent, (value or 0) / (last[round] or 1)) for round, spent, value in points]


def _chart(
    runs: Sequence[Run], title: str, unit: str, key: str, curve: Callable[[Run], Points], more: Row | None = None
) -> Chart:
    groups, names, game = series(runs), names_of(runs), is_game(runs[0])
    rows = [
        {
            "series": label,
            "run": names[run],
            **({"round": round} if game else {}),
            unit: spent,
            key: value,
            **(more or {}),
        }
        for label, own in groups.items()
        for run in own
        for round, spent, value in (curve(run) if run.programs else ())
    ]
    middles = [] if game else [row for label in groups for row in _middle(rows, label, unit, key)]

    def draw(ax: Axes) -> None:
        for place, (label, own) in enumerate(groups.items()):
            lines = groupby(
                (row for row in rows + middles if row["series"] == label), lambda row: (row["run"], row.get("round"))
            )
            for (name, _), points in ((which, list(points)) for which, points in lines):
                thin = len(own) > 1 and name != "interquartile mean" and not game
                look: Row = style(place) | {
                    "marker": "o" * (len(points) == 1),
                    "markersize": 3,
                    "linewidth": 1.0 if game and len(runs) > 1 else 1.8,
                }
                look |= {"linewidth": 0.6, "alpha": 0.35, "ls": "-"} if thin else {}
                if len(runs) > 1 and not (thin and any(row["series"] == label for row in middles)):
                    look["label"] = plain(label)
                ax.plot(column(points, unit), column(points, key), drawstyle="steps-post", **look)
        values = [value for value in column(rows, key) if not math.isnan(value)]
        if key != "hypervolume" and not game and values and 0 < 30 * min(values) < max(values):
            ax.set_yscale("log")
        ax.set(xlabel=UNITS[unit], ylabel=plain(key, 40))
        if unit != "usd":
            whole_numbers(ax.xaxis)
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        legend(ax)

    told = caption(runs) + "; thick: interquartile mean" * bool(middles)
    return Chart(title, told, rows + middles, draw, tall(list(groups) if len(runs) > 1 else [], 3.8))


def _middle(rows: Sequence[Row], label: str, unit: str, key: str) -> list[Row]:
    """Over a series' runs, as far as all of them go."""
    curves = [list(own) for _, own in groupby((row for row in rows if row["series"] == label), lambda row: row["run"])]
    if len(curves) < 2:
        return []
    end = min(curve[-1][unit] for curve in curves)
    when = _pareto.evenly(sorted({row[unit] for curve in curves for row in curve if row[unit] <= end}), 1000)
    values = iqm(np.transpose([at(column(curve, unit), column(curve, key), when) for curve in curves])).tolist()
    return [{"series": label, "run": "interquartile mean", unit: x, key: y} for x, y in zip(when, values, strict=True)]
