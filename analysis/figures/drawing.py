"""Steps that many figures take with matplotlib: safe text and numbers, legends, axes and error bars."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from coevo.records import Row

from ..statistics.arrays import Array
from ..statistics.text import visible
from .palette import BLUE

MOST_VECTOR_POINTS = 2000  # more go into a vector file as one picture
LOG_SCALE_RATIO = 30  # of the largest value to the smallest, beyond which an axis is logarithmic
_MOST_MARKERS = 25  # on a line
_LARGEST = 1e150  # matplotlib overflows near the largest float, which evaluators use as a penalty

# The legend's measures, in inches.
_LEGEND_WIDTH = 5.0
_ENTRY_HEIGHT = 0.2
_HANDLE_WIDTH = 0.5
_CHARACTER_WIDTH = 0.06


def plain(text: object, width: int = 70) -> str:
    """Text wrapped to `width` characters, which matplotlib takes neither for mathematics nor for something to hide."""
    wrapped = textwrap.fill(visible(text), width, max_lines=3, placeholder="…").replace("$", r"\$")
    return f" {wrapped}" if wrapped.startswith("_") else wrapped  # a legend leaves out such labels


def column(rows: Sequence[Row], key: str) -> list[float]:
    """The rows' values as matplotlib can draw them: NaN where one is missing, and none too large."""
    values = (row.get(key) for row in rows)
    return [math.nan if value is None else max(-_LARGEST, min(value, _LARGEST)) for value in values]


def error_bars(rows: Sequence[Row], key: str) -> Array:
    """How far each row's `low` lies below its value under `key`, and how far its `high` lies above."""
    values = np.array(column(rows, key))
    return np.array([values - column(rows, "low"), column(rows, "high") - values]).clip(0)


def draw_seeds(ax: Axes, values: Sequence[float], line: int, markersize: float) -> None:
    """Draw a dot for each seed just above the tick `line`, at slightly different heights so that equal ones show."""
    heights = line - 0.18 + np.linspace(-0.1, 0.1, len(values) + 2)[1:-1]
    ax.plot(values, heights, "o", color=BLUE, alpha=0.7, markersize=markersize, mew=0, label="a seed")


def inches(ax: Axes) -> tuple[float, float]:
    """The axes' width and height."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def open_frame(ax: Axes) -> None:
    """Hide the top and the right of the axes' frame."""
    ax.spines[["top", "right"]].set_visible(False)


def padded(bounds: tuple[float, float], including: Sequence[float] = ()) -> tuple[float, float]:
    """An axis' limits that show the bounds and some further values, with room for markers at either end."""
    margin = 0.04 * (bounds[1] - bounds[0])
    return min(*bounds, *including) - margin, max(*bounds, *including) + margin


def marker_step(points: int) -> int:
    """At every how many points a line gets a marker, so that those do not run together."""
    return math.ceil(points / _MOST_MARKERS) or 1


def whole_numbers(axis: Any) -> None:
    """Put an axis' ticks on whole numbers only."""
    axis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def legend_below(ax: Axes, extra: Sequence[Any] = (), gap: float = 4.2, width_share: float = 1.0) -> None:
    """Put the legend below the axes, where it covers nothing. Equal labels get one entry.

    Args:
        ax: The axes, whose labelled artists are the entries.
        extra: Further labelled artists.
        gap: Its distance from the axes, in font sizes.
        width_share: What long tick labels will leave of the axes' width.
    """
    handles, _ = ax.get_legend_handles_labels()
    entries = {str(handle.get_label()): handle for handle in (*handles, *extra)}
    if not entries:
        return
    width, _ = inches(ax)
    ax.legend(
        handles=list(entries.values()),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=gap,
        ncols=_legend_columns(list(entries), width_share * width),
        columnspacing=1.2,
        frameon=False,
        fontsize="small",
    )


def height_with_legend(labels: Sequence[str], height: float = 4.2) -> float:
    """A figure's height in inches, once it has room for a legend of these labels."""
    rows = math.ceil(len(labels) / _legend_columns(labels, _LEGEND_WIDTH))
    return height + _ENTRY_HEIGHT * rows


def _legend_columns(labels: Sequence[str], width: float) -> int:
    """As many as fit into `width` inches, with none nearly empty."""
    lengths = [max(map(len, label.split("\n"))) for label in labels]
    for rows in range(1, len(labels)):
        columns = math.ceil(len(labels) / rows)
        longest = [int(part.max()) for part in np.array_split(lengths, columns)]
        if sum(_HANDLE_WIDTH + _CHARACTER_WIDTH * length for length in longest) <= width:
            return columns
    return 1
