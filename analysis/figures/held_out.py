"""Held-out results, as bars with 95% intervals.

A row is a bar: `group` is its place on the axis, and `bar` its entry in the legend. A row that also has a `run` is
instead a dot on that bar, for one seed.
"""

from collections.abc import Sequence
from statistics import fmean

from matplotlib.axes import Axes

from coevo import BadInput, Run
from coevo.records import SUCCESS_RANGE, Row

from ..statistics.arrays import evenly
from ..statistics.estimates import interval, iqm
from ..statistics.names import caption, run_names
from ..statistics.pareto import distinct
from ..statistics.roles import TASK_SEED, wording
from ..statistics.runs import Objectives, choose_objective, is_game, shared_objectives
from ..statistics.settings import by_setting
from .chart import Chart
from .drawing import column, error_bars, height_with_legend, legend_below, plain
from .palette import BLACK, COLOURS, series_style

_FILLS = [colour for colour in COLOURS if colour != BLACK]  # the intervals are black
_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx")
_MOST_PROGRAMS = 12  # of the tasks' fronts, in all
_MOST_GROUPS_OF_BARS = 16
_GROUP_HEIGHT = 0.8  # where the groups are 1 apart
_FILLED_HEIGHT = 0.76


def held_out_chart(runs: Sequence[Run], objective: str | None = None) -> Chart:
    """A game's payoff on its held-out suite, or one objective of a task's front on its held-out split."""
    objectives = shared_objectives(runs)
    if not is_game(runs[0]):
        name = choose_objective(objectives, objective)
        key = f"{name} ({objectives[name]})"
        rows = _task_rows(runs, objectives, name, key)
        return _bar_chart("Held-out split, with 95% intervals over evaluations", runs, rows, key)
    words = wording(runs[0])
    key = words.payoff
    if objective:
        raise BadInput(f"a game's held-out result is {key}, so it takes no objective")
    if len(runs) > 1:
        title = f"Held-out {key} of the {words.meta}: interquartile means"
        return _bar_chart(title, runs, _rows_over_seeds(runs, key), key)
    return _bar_chart(f"Held-out {key}, with 95% intervals over episodes", runs, _game_rows(runs[0], key), key)


def _task_rows(runs: Sequence[Run], objectives: Objectives, name: str, key: str) -> list[Row]:
    """Evenly spaced programs of each front; also the seed programs and the baselines."""
    rows: list[Row] = []
    for run, run_name in run_names(runs).items():
        shown = evenly(distinct(run.front, objectives), max(1, _MOST_PROGRAMS // len(runs)))
        skipped = {program["id"] for program in run.front} - {program["id"] for program in shown} - {TASK_SEED}
        for result in run.held_out:
            estimate = result["objectives"].get(name)
            if estimate and result["program"] not in skipped:
                place: Row = {"group": result["program"], "bar": run_name}
                rows.append(place | {key: estimate["value"], "low": estimate["low"], "high": estimate["high"]})
    return rows


def _game_rows(run: Run, key: str) -> list[Row]:
    return [
        {
            "group": result["environment"],
            "bar": result["policy"],
            key: result["payoff"],
            "low": result["low"],
            "high": result["high"],
            "episodes": result["episodes"],
        }
        for result in run.held_out
    ]


def _rows_over_seeds(runs: Sequence[Run], key: str) -> list[Row]:
    """A bar for each setting and environment, each followed by the dots of its runs."""
    names = run_names(runs)
    rows: list[Row] = []
    for setting, group in by_setting(runs).items():
        by_environment: dict[str, dict[str, float]] = {}
        for run in group:
            for result in run.held_out:
                if result["policy"] == "meta":
                    by_environment.setdefault(result["environment"], {})[names[run]] = result["payoff"]
        for environment, by_run in by_environment.items():
            place: Row = {"group": environment, "bar": setting}
            payoffs = list(by_run.values())
            low, high = interval(payoffs)
            rows.append(place | {key: float(iqm(payoffs)), "low": low, "high": high})
            rows += [place | {"run": name, key: payoff} for name, payoff in by_run.items()]
    return rows


def _bar_chart(title: str, runs: Sequence[Run], rows: list[Row], key: str) -> Chart:
    groups = list(dict.fromkeys(row["group"] for row in rows))
    labels = list(dict.fromkeys(row["bar"] for row in rows))
    lowest, highest = runs[0].payoff_range
    base = lowest if is_game(runs[0]) and not lowest <= 0 < highest else 0  # where bars begin, which must be in view

    crowded = len(groups) > _MOST_GROUPS_OF_BARS and is_game(runs[0])
    if crowded:  # a line for each opponent, from the easiest to the hardest
        groups.sort(key=lambda group: -fmean(row[key] for row in rows if row["group"] == group))

    def draw(ax: Axes) -> None:
        for index in range(len(labels)):
            if crowded:
                _draw_points(ax, rows, key, groups, labels, index)
            else:
                _draw_bars(ax, rows, key, groups, labels, index, base)
        ax.set_yticks(range(len(groups)), [plain(group, 36) for group in groups], size="small")
        ax.set(xlabel=plain(key), ylim=(len(groups) - 0.5, -0.5))
        if is_game(runs[0]) and runs[0].payoff_range == SUCCESS_RANGE:  # other payoffs may fill a sliver of theirs
            ax.set_xlim(lowest, highest + 0.02 * (highest - lowest))
        legend_below(ax, width_share=0.72)

    subtitle = caption(runs)
    if any("run" in row for row in rows) and not crowded:
        subtitle += "; seeds and 95% intervals"
    group_height = 0.19 if crowded else 0.15 + 0.1 * len(labels)
    height = height_with_legend(labels, 1.8 + len(groups) * group_height)
    return Chart(title, subtitle, rows, draw, (7.0, height))


def _draw_points(ax: Axes, rows: list[Row], key: str, groups: list[str], labels: list[str], index: int) -> None:
    """The legend's entry `index` as a marker with its interval, in place of bars that would fill pages."""
    points = [row for row in rows if row["bar"] == labels[index] and "run" not in row]
    offset = ((index + 0.5) / len(labels) - 0.5) * _GROUP_HEIGHT / 2
    heights = [groups.index(row["group"]) + offset for row in points]
    style: Row = series_style(index) | {"ls": "", "markersize": 4, "fillstyle": "none", "elinewidth": 0.6}
    ax.errorbar(column(points, key), heights, xerr=error_bars(points, key), label=plain(labels[index]), **style)
    ax.grid(color="#EEEEEE")


def _draw_bars(
    ax: Axes, rows: list[Row], key: str, groups: list[str], labels: list[str], index: int, base: float
) -> None:
    """The bars and dots of the legend's entry `index`, one bar in each group."""
    bars = [row for row in rows if row["bar"] == labels[index] and "run" not in row]
    dots = [row for row in rows if row["bar"] == labels[index] and "run" in row]
    offset = (index + 0.5) * _GROUP_HEIGHT / len(labels) - _GROUP_HEIGHT / 2
    values = column(bars, key)
    heights = [groups.index(row["group"]) + offset for row in bars]
    ax.barh(
        heights,
        [value - base for value in values],
        _FILLED_HEIGHT / len(labels),
        left=base,
        label=plain(labels[index]) if len(labels) > 1 else "",
        color=_FILLS[index % len(_FILLS)],
        hatch=_HATCHES[index % len(_HATCHES)],
        edgecolor="white",
        linewidth=0,
    )
    ax.errorbar(values, heights, xerr=error_bars(bars, key), fmt="|", color=BLACK, elinewidth=0.8, markersize=4)
    dot_heights = [groups.index(row["group"]) + offset for row in dots]
    ax.plot(column(dots, key), dot_heights, "o", mfc="white", mec=BLACK, mew=0.6, markersize=3, clip_on=False)
