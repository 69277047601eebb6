"""Pareto fronts: two objectives against each other, every pair of them, or all side by side."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from coevo import Run
from coevo.records import Row
from coevo.search import non_dominated

from ..statistics.arrays import Array
from ..statistics.names import caption, run_names
from ..statistics.pareto import signs
from ..statistics.runs import choose_objective, choose_role, is_game, shared_objectives
from ..statistics.text import counted
from .chart import Chart
from .drawing import (
    MOST_VECTOR_POINTS,
    column,
    height_with_legend,
    inches,
    legend_below,
    open_frame,
    plain,
    whole_numbers,
)
from .front_panel import FrontPanel
from .front_rows import GENERATION, front_rows, objective_columns
from .palette import BLACK, ORANGE, series_of, series_style

_MOST_IN_A_MATRIX = 6  # objectives
_PANEL_GAP = 0.25  # inches


class Fronts:
    """The fronts of one run or several, which can be charted in three ways.

    Args:
        runs: Runs that can be compared.
        role: In a game, the side. By default it is that of the rows.
    """

    def __init__(self, runs: Sequence[Run], role: str | None) -> None:
        self._runs = runs
        self._role = choose_role(runs, role)
        self._objectives = shared_objectives(runs, role)
        self._columns = objective_columns(self._objectives)
        self._series = series_of(runs)
        names = run_names(runs)
        self._rows = [
            {"series": label, "run": names[run], **row}
            for label, group in self._series.items()
            for run in group
            for row in front_rows(run, self._role, self._objectives)
        ]
        self._front = [row for row in self._rows if row["front"]]
        self._labels = {series: self._legend_label(series) for series in self._series}

    def _legend_label(self, series: str) -> str:
        if len(self._runs) > 1:
            return plain(series)
        points = {tuple(row[key] for key in self._columns.values()) for row in self._front}
        return f"front ({counted(len(points), 'point')})"

    def _title(self, detail: str) -> str:
        several = len(self._runs) > 1
        if not is_game(self._runs[0]):
            return f"Pareto fronts{detail}" if several else f"Pareto front{detail}"
        if several:
            return f"{self._role.capitalize()} fronts{detail}, each against its own opponents"
        return f"{self._role.capitalize()} front, last round{detail}"

    def scatter(self, x: str | None = None, y: str | None = None) -> Chart:
        """Two objectives: by default those that show most of the front. A lone one stands against the generation."""
        across, up = self._choose_axes(x, y)
        count = len(self._columns)

        def draw(ax: Axes) -> None:
            shaded = FrontPanel(ax, self._rows, across, up).draw(self._labels, stairs=count == 2)
            if shaded is not None:
                bar = ax.figure.colorbar(shaded, cax=ax.inset_axes((1.03, 0, 0.03, 1)), label="generation")
                whole_numbers(bar.ax.yaxis)
            legend_below(ax)

        title = self._title(f", on 2 of {count} objectives" if count > 2 else "")
        size = (6.0, height_with_legend([*self._series, "knee"], 4.6))
        return Chart(title, caption(self._runs), self._rows, draw, size)

    def _choose_axes(self, x: str | None, y: str | None) -> tuple[str, str]:
        unused = [key for name, key in self._columns.items() if name not in (x, y)]
        if len(self._columns) > 2:
            unused.sort(key=self._is_constant)
            if not (x or y):
                unused = list(max(combinations(unused, 2), key=self._trade_offs))
        defaults = iter(unused)
        up = self._columns[choose_objective(self._objectives, y)] if y else next(defaults, GENERATION)
        across = self._columns[choose_objective(self._objectives, x)] if x else next(defaults, GENERATION)
        return across, up

    def _trade_offs(self, keys: tuple[str, str]) -> int:
        """How many of the front's points also form a front on these two objectives. It is 1 where they agree."""
        sign = dict(zip(self._columns.values(), signs(self._objectives), strict=True))
        points = np.unique([[row[key] * sign[key] for key in keys] for row in self._front], axis=0)
        return int(non_dominated(points).sum()) if self._front else 0

    def _is_constant(self, key: str) -> bool:
        return len({row[key] for row in self._rows if key in row}) == 1

    def matrix(self) -> Chart:
        """A panel for each pair of objectives, in a lower triangle."""
        keys = list(self._columns.values())[:_MOST_IN_A_MATRIX]
        if len(keys) == 1:
            return self.scatter()
        if len(keys) < len(self._columns):
            title = self._title(f", first {len(keys)} of {len(self._columns)} objectives")
        else:
            title = self._title(", pair by pair")
        side = len(keys) - 1
        size = (2.4 + 1.9 * side, height_with_legend(list(self._series), 2.2 + 1.7 * side))
        return Chart(title, caption(self._runs), self._rows, lambda ax: self._draw_matrix(ax, keys), size)

    def _draw_matrix(self, ax: Axes, keys: list[str]) -> None:
        ax.set(xticks=[], yticks=[], frame_on=False)
        side = len(keys) - 1
        width, height = inches(ax)
        panel_size = (1 / side - _PANEL_GAP / width, 1 / side - _PANEL_GAP / height)
        entries = []
        axes_by_key: dict[str, list[Any]] = {key: [] for key in keys}
        for (across, x), (down, y) in combinations(enumerate(keys), 2):
            inset = ax.inset_axes((across / side, 1 - down / side, *panel_size))
            FrontPanel(inset, self._rows, x, y, small=True).draw(self._labels, stairs=len(keys) == 2)
            _label_outer_edges(inset, bottom=down == side, left=across == 0)
            entries += inset.get_legend_handles_labels()[0]
            axes_by_key[x].append(inset.xaxis)
            axes_by_key[y].append(inset.yaxis)
        for axes in axes_by_key.values():  # inner panels have no numbers, so those at the edge must hold for them
            _share_limits(axes)
        legend_below(ax, entries, gap=4.5)

    def parallel(self) -> Chart:
        """Parallel coordinates: a line for each point of the front, with better values higher up."""
        size = (max(6.0, 1.1 * len(self._columns)), height_with_legend(list(self._series)))
        return Chart(self._title(", all objectives"), caption(self._runs), self._front, self._draw_parallel, size)

    def _draw_parallel(self, ax: Axes) -> None:
        keys = list(self._columns.values())
        places = np.arange(len(keys))
        values = np.array([column(self._front, key) for key in keys]).T
        maximised = np.array([direction == "max" for direction in self._objectives.values()])
        worst = np.where(maximised, values.min(axis=0), values.max(axis=0))
        best = np.where(maximised, values.max(axis=0), values.min(axis=0))
        span = abs(best - worst)
        heights = np.where(span > 0, abs(values - worst) / (span + 1e-300), 0.5)

        entries = self._draw_series_lines(ax, heights)
        if len(self._runs) == 1:
            for line in heights[[row["knee"] for row in self._front]]:
                ax.plot(places, line, "*-", color=ORANGE, mec=BLACK, markersize=12, linewidth=2, label="knee")
        ax.vlines(places, 0, 1, color=BLACK, linewidth=0.8)
        for place in range(len(keys)):
            ax.text(place, -0.05, f"{worst[place]:.4g}", ha="center", va="top", size="small")
            ax.text(place, 1.05, f"{best[place]:.4g}", ha="center", va="bottom", size="small")
        ax.set_xticks(places, [plain(key, 14) for key in keys])
        ax.set(xlim=(-0.3, len(keys) - 0.7), ylim=(-0.14, 1.14), yticks=[], ylabel="better →", frame_on=False)
        ax.tick_params(length=0)
        legend_below(ax, entries)

    def _draw_series_lines(self, ax: Axes, heights: Array) -> list[Line2D]:
        """Returns the legend's entries. The more lines there are, the fainter each is."""
        alpha = max(0.1, min(0.8, 12 / len(self._front)))
        entries = []
        for index, (series, label) in enumerate(self._labels.items()):
            style: Row = series_style(index)
            distinct = np.unique(heights[[row["series"] == series for row in self._front]], axis=0)
            lines = [np.column_stack([np.arange(len(line)), line]) for line in distinct]
            dense = len(lines) > MOST_VECTOR_POINTS
            ax.add_collection(
                LineCollection(lines, colors=style["color"], ls=style["ls"], alpha=alpha, rasterized=dense)
            )
            entries.append(Line2D([], [], color=style["color"], ls=style["ls"], label=label))
        return entries


def _label_outer_edges(inset: Axes, bottom: bool, left: bool) -> None:
    open_frame(inset)
    if not bottom:
        inset.set_xlabel("")
    if not left:
        inset.set_ylabel("")
    inset.tick_params(which="both", labelsize="small", labelbottom=bottom, labelleft=left)


def _share_limits(axes: Sequence[Any]) -> None:
    """Widen each of these x or y axes to what any of them shows."""
    ends = [end for axis in axes for end in axis.get_view_interval()]
    for axis in axes:
        axis.axes.set(**{f"{axis.axis_name}lim": (min(ends), max(ends))})
