"""Two objectives of one front or several, on one pair of axes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D

from coevo.records import Row

from ..statistics.arrays import Array, evenly
from .drawing import LOG_SCALE_RATIO, MOST_VECTOR_POINTS, column, plain, whole_numbers
from .front_rows import GENERATION, fresh_column
from .palette import AMBER, BLACK, GREY, ORANGE, series_style

_KNEE: Row = {"marker": "*", "mec": BLACK, "mew": 0.7, "ls": "", "zorder": 5}
_MIDDLE_OF_VIRIDIS = "#6CB5B3"  # stands for the shaded points in the legend
_BASELINE_MARKERS = "s^v<>"
_MOST_RETESTED = 30  # points whose intervals are drawn
_CROWDED = 200  # points on a front, from which on they are drawn small


class _Estimates(NamedTuple):
    """One objective on fresh seeds: its values, and how far their intervals reach below and above them."""

    values: Array
    below: Array
    above: Array


class FrontPanel:
    """Draws the rows of `front_rows.py`. A run that is alone also shows its dominated points and its retests.

    Args:
        ax: The axes to draw on.
        rows: Those of all the runs.
        x: The column that goes across.
        y: The column that goes up.
        small: Whether the axes are one panel of a matrix.
    """

    def __init__(self, ax: Axes, rows: Sequence[Row], x: str, y: str, small: bool = False) -> None:
        self._ax = ax
        self._x = x
        self._y = y
        self._small = small
        self._programs = [row for row in rows if row["kind"] != "baseline"]
        self._baselines = [row for row in rows if row["kind"] == "baseline"]
        self._alone = len({row["run"] for row in rows}) == 1
        self._both_objectives = GENERATION not in (x, y)
        self._must_show: dict[str, list[float]] = {"x": [], "y": []}  # besides the fronts and the seed programs

    def draw(self, labels: Mapping[str, str], stairs: bool) -> PathCollection | None:
        """Draw the panel.

        Args:
            labels: The legend's text for each series.
            stairs: Whether to draw the edge of what a front dominates. It is true only of a front on two objectives.

        Returns:
            The dominated points, if they are shaded by generation and so need a colour bar.
        """
        dominated = [row for row in self._programs if not row["front"]] if self._alone else []
        shaded = None
        entry = None
        if dominated:
            shaded, entry = self._draw_dominated(dominated)
        self._draw_fronts(labels, stairs)
        self._draw_seed_programs()
        if self._alone:
            self._draw_retests()
            self._draw_baselines()
        self._set_axis("x", self._x)
        self._set_axis("y", self._y)
        if entry is not None:
            entry.set_label(self._dominated_label(dominated))
        return shaded

    def _points(self, rows: Sequence[Row]) -> tuple[list[float], list[float]]:
        return column(rows, self._x), column(rows, self._y)

    def _draw_dominated(self, rows: list[Row]) -> tuple[PathCollection | None, Line2D]:
        """Returns the points if they are shaded, and their entry in the legend."""
        xs, ys = self._points(rows)
        style: Row = {"s": 12, "lw": 0, "rasterized": len(rows) > MOST_VECTOR_POINTS}
        shaded = None
        if self._both_objectives and not self._small:
            newest = max(1, *column(self._programs, GENERATION))
            shades = column(rows, GENERATION)
            shaded = self._ax.scatter(xs, ys, c=shades, vmin=0, vmax=newest, cmap="viridis", alpha=0.6, **style)
        else:
            self._ax.scatter(xs, ys, color=GREY, **style)
        [entry] = self._ax.plot([], [], "o", color=GREY if shaded is None else _MIDDLE_OF_VIRIDIS, markersize=3.5)
        return shaded, entry

    def _dominated_label(self, rows: list[Row]) -> str:
        view = self._ax.viewLim.frozen()
        hidden = sum(not view.contains(x, y) for x, y in zip(*self._points(rows), strict=True))
        if hidden and not self._small:
            return f"dominated ({len(rows):,}; {hidden:,} out of view)"
        return f"dominated ({len(rows):,})"

    def _draw_fronts(self, labels: Mapping[str, str], stairs: bool) -> None:
        for index, (series, label) in enumerate(labels.items()):
            for run in dict.fromkeys(row["run"] for row in self._programs if row["series"] == series):
                front = [row for row in self._programs if row["front"] and row["run"] == run]
                self._draw_front(front, series_style(index), label, stairs)
        if any(row["knee"] for row in self._programs):
            self._ax.plot([], [], **_KNEE, markersize=11, color=AMBER if self._alone else "white", label="knee")

    def _draw_front(self, front: list[Row], series: Row, label: str, stairs: bool) -> None:
        front = sorted(front, key=lambda row: row[self._x])
        xs, ys = self._points(front)
        crowded = len(front) >= _CROWDED
        marks: Row
        knee: Row
        if self._alone:
            colour = ORANGE
            marks = {"marker": "o", "mec": "white", "mew": 0.0 if crowded else 0.5}
            knee = {"markersize": 15, "color": AMBER}
        else:
            colour = series["color"]
            marks = {"marker": series["marker"], "fillstyle": "none", "mec": colour, "mew": 0.9}  # none hides another
            knee = {"markersize": 11, "color": colour}
        if stairs and self._both_objectives:
            steps = "steps-post" if self._x.endswith("(min)") else "steps-pre"
            self._ax.plot(xs, ys, color=colour, linewidth=0.8, alpha=0.7, drawstyle=steps)
        marks |= {"markersize": 3 if crowded else 6, "rasterized": len(front) > MOST_VECTOR_POINTS}
        self._ax.plot(xs, ys, ls="", color=colour, label=label, zorder=3, **marks)
        self._ax.plot(*self._points([row for row in front if row["knee"]]), **_KNEE, **knee)

    def _draw_seed_programs(self) -> None:
        if seeds := [row for row in self._programs if row["kind"] == "seed"]:
            self._ax.plot(*self._points(seeds), "o", mfc="none", mec=BLACK, markersize=11, label="seed program")

    def _draw_retests(self) -> None:
        """The front on fresh seeds where that differs, each point joined to the one that search measured."""
        moved: dict[tuple[float, float], Row] = {}
        for row in self._programs:
            if row["front"] and (_has_moved(row, self._x) or _has_moved(row, self._y)):
                moved.setdefault((row[self._x], row[self._y]), row)
        rows = evenly([moved[point] for point in sorted(moved)], _MOST_RETESTED)
        across = _estimates(rows, self._x)
        up = _estimates(rows, self._y)
        if rows and not np.isnan([across.values, up.values]).any():
            xs, ys = self._points(rows)
            joins = np.vstack([xs, across.values]), np.vstack([ys, up.values])
            self._ax.plot(*joins, ":", color=BLACK, linewidth=0.6, zorder=2)
            self._draw_estimates(across, up, "D", 3, "fresh seeds, 95% interval")

    def _draw_baselines(self) -> None:
        for index, row in enumerate(self._baselines):
            label = plain(f"baseline {row['id']}")
            across = _estimates([row], self._x)
            up = _estimates([row], self._y)
            if np.isnan(up.values[0]):
                continue
            if self._x == GENERATION:  # a baseline has none, so it is a line across them all
                self._ax.axhline(up.values[0], color=BLACK, linewidth=0.8, linestyle="--", label=label)
                self._must_show["y"] += up.values.tolist()
            elif not np.isnan(across.values[0]):
                self._draw_estimates(across, up, _BASELINE_MARKERS[index % len(_BASELINE_MARKERS)], 7, label)

    def _draw_estimates(self, across: _Estimates, up: _Estimates, marker: str, size: float, label: str) -> None:
        self._ax.errorbar(
            across.values,
            up.values,
            xerr=[across.below, across.above],
            yerr=[up.below, up.above],
            fmt=marker,
            markersize=size,
            fillstyle="none",
            color=BLACK,
            elinewidth=0.6,
            zorder=4,
            label=label,
        )
        for axis, (values, below, above) in (("x", across), ("y", up)):
            self._must_show[axis] += [*(values - below), *(values + above)]

    def _set_axis(self, axis: str, key: str) -> None:
        prominent = [row for row in self._programs if row["front"] or row["kind"] == "seed"]
        drawn = self._programs if self._alone else prominent
        focus = [] if key == GENERATION else column(prominent, key) + self._must_show[axis]
        _focus_axis(self._ax, axis, focus, column(drawn, key))
        self._ax.set(**{f"{axis}label": plain(key, 24 if self._small else 50)})


def _has_moved(row: Row, key: str) -> bool:
    """Whether fresh seeds gave another value than search measured, or an interval of some width."""
    return any(row.get(fresh_column(key, part)) not in (None, row[key]) for part in ("value", "low"))


def _estimates(rows: Sequence[Row], key: str) -> _Estimates:
    """What was not scored again stays where search measured it."""
    fresh, low, high = (np.array(column(rows, fresh_column(key, part))) for part in ("value", "low", "high"))
    values = np.where(np.isnan(fresh), column(rows, key), fresh)
    return _Estimates(values, np.nan_to_num(values - low).clip(0), np.nan_to_num(high - values).clip(0))


def _focus_axis(ax: Axes, axis: str, focus: list[float], drawn: list[float]) -> None:
    """Show `focus` and what lies near it: a few far worse programs would otherwise squeeze the front into a line."""
    low = min(focus, default=0)
    high = max(focus, default=0)
    are_rates = low > 0.005 and high <= 1  # which read best on a linear scale
    if low > 0 and high > LOG_SCALE_RATIO * low and not are_rates:
        ax.set(**{f"{axis}scale": "log", f"{axis}lim": (low / 1.5, high * 3)})
        return
    span = high - low
    if span > 1e-9 * max(abs(low), abs(high)):
        start = max(min(low, *drawn), low - span / 2)
        end = min(max(high, *drawn), high + span / 2)
        margin = span / 15
        ax.set(**{f"{axis}lim": (start - margin, end + margin)})
    if all(value == round(value) for value in (*focus, *drawn)):
        whole_numbers(getattr(ax, f"{axis}axis"))
