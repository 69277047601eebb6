"""A learner's arms: their learning curves, and their measures at the end."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from coevo import BadInput, Run
from coevo.records import Row
from coevo.search import student_interval

from ..statistics.estimates import SEEDS_FOR_AN_INTERVAL
from ..statistics.names import caption
from ..statistics.runs import is_learner
from ..statistics.text import counted
from .chart import Chart
from .drawing import column, draw_seeds, error_bars, height_with_legend, legend_below
from .palette import BLACK, COLOURS, GREY, series_style

_CURVES = ["pass@1", "reward"]
_SPARE_COLOUR = "#777777"  # for arms beyond the palette


def learner_charts(run: Run) -> Iterator[tuple[str, Chart]]:
    """Every figure of a learner's run, with the stem of its files."""
    for measure in _CURVES:
        yield f"{_stem(measure)}-by-step", curves_chart(run, measure)
    for measure in _measures(run):
        yield f"arms-{_stem(measure)}", arms_chart(run, measure)


def _stem(measure: str) -> str:
    return measure.replace("@", "-at-").replace("_", "-")


def curves_chart(run: Run, measure: str) -> Chart:
    """Each arm's `pass@1` or `reward` by step, as the mean over seeds with its interval."""
    _require_measure(run, measure, _CURVES)
    arms = [row["arm"] for row in run.arms]
    rows = [row for arm in arms for row in _mean_curve(run, arm, measure)]

    def draw(ax: Axes) -> None:
        for index, arm in enumerate(arms):
            _draw_curve(ax, [row for row in rows if row["arm"] == arm], measure, arm, index)
        if any(row["shifted"] for row in rows):
            last_before = max(row["step"] for row in rows if not row["shifted"])
            ax.axvline(last_before, color=GREY, zorder=0, label="the shift")
        ax.set(xlabel=f"steps, of {run.settings['learner']['batch']} evaluations each", ylabel=measure)
        legend_below(ax)

    shown = "means and 95% intervals" if any("low" in row for row in rows) else "means"
    title = f"The policy's {measure}: {shown} over seeds"
    return Chart(title, caption([run]), rows, draw, (6.0, height_with_legend(arms)))


def _mean_curve(run: Run, arm: str, measure: str) -> Iterator[Row]:
    curves = [trial["curve"] for trial in run.trials if trial["arm"] == arm]
    for points in zip(*curves, strict=True):
        estimate = student_interval([float(point[measure]) for point in points])
        row = {"arm": arm, "step": points[0]["step"], "shifted": points[0]["shifted"], measure: estimate["value"]}
        yield row | _bounds(measure, estimate, seeds=len(points))


def _draw_curve(ax: Axes, rows: list[Row], measure: str, arm: str, index: int) -> None:
    style = series_style(index)
    if index >= len(COLOURS):
        style["color"] = _SPARE_COLOUR
    steps = column(rows, "step")
    ax.plot(steps, column(rows, measure), label=arm, markevery=(index % 4, 4), markersize=4, linewidth=1.3, **style)
    ax.fill_between(steps, column(rows, "low"), column(rows, "high"), color=style["color"], alpha=0.12, lw=0)


def arms_chart(run: Run, measure: str) -> Chart:
    """One measure at the end of training: each seed's point, and each arm's mean with its interval."""
    _require_measure(run, measure, _measures(run))
    words = measure.replace("_", " ")
    seeds = [
        {"arm": trial["arm"], "seed": trial["seed"], measure: trial[measure]}
        for trial in run.trials
        if measure in trial
    ]
    means = []
    for arm in run.arms:
        if estimate := arm["measures"].get(measure):
            row = {"arm": arm["arm"], "seeds": arm["seeds"], "value": estimate["value"]}
            means.append(row | _bounds(measure, estimate, arm["seeds"]))

    def draw(ax: Axes) -> None:
        for line, mean in enumerate(means):
            if values := column([row for row in seeds if row["arm"] == mean["arm"]], measure):
                draw_seeds(ax, values, line, markersize=3.5)
        ax.errorbar(
            column(means, "value"),
            np.arange(len(means)) + (0.15 if seeds else 0.0),
            xerr=error_bars(means, "value"),
            fmt="D",
            color=BLACK,
            markersize=4,
            capsize=3,
            label="mean, 95% interval" if any("low" in mean for mean in means) else "mean",
        )
        labels = [f"{mean['arm']}\n{counted(mean['seeds'], 'seed')}" for mean in means]
        ax.set_yticks(range(len(means)), labels, size="small")
        unit = ", in multiples of uniform replay's time" if measure == "overhead" else ""
        ax.set(xlabel=words + unit, ylim=(len(means) - 0.5, -0.5))
        legend_below(ax)

    return Chart(f"Each arm's {words}", caption([run]), seeds + means, draw, (6, 1.9 + 0.4 * len(means)))


def _bounds(measure: str, estimate: Mapping[str, Any], seeds: int) -> Row:
    """An estimate's `low` and `high`, within the values that the measure can take. Too few seeds get neither."""
    if seeds < SEEDS_FOR_AN_INTERVAL or estimate["low"] is None:
        return {}
    least = -math.inf if measure == "reward" else 0.0
    most = 1.0 if measure.startswith("pass@1") else math.inf
    return {"low": float(max(least, estimate["low"])), "high": float(min(most, estimate["high"]))}


def _measures(run: Run) -> list[str]:
    return list(dict.fromkeys(name for arm in run.arms for name in arm["measures"]))


def _require_measure(run: Run, measure: str, known: list[str]) -> None:
    if not is_learner(run):
        raise BadInput(f"this figure is of a [learner], and the run in {run.path} is none")
    if known and measure not in known:
        raise BadInput(f"{measure!r} is not one of the measures {', '.join(known)}")
