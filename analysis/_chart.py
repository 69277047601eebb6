"""What every figure shares: its data apart from its drawing, its colours, and its files."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coevo import Run

from ._output import writing
from ._runs import names_of
from ._settings import by_setting
from ._text import Row, as_csv, visible

FORMATS = ("png", "pdf", "svg")
# Okabe and Ito's colour-blind safe palette, without its yellow. Markers and dashes repeat what colour says, for print.
COLOURS = BLUE, ORANGE, GREEN, PINK, AMBER, SKY, BLACK = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
)
GREY = "#BBBBBB"
MANY = 2000  # points, beyond which they go into a vector file as one picture
_MARKERS, _DASHES = "os^DvPX<>", ("-", "--", "-.", ":")
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    rows: list[Row]
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (6.0, 4.4)  # inches

    def on(self, ax: Axes | None) -> Axes:
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=self.size, layout="constrained").subplots()
        ax.spines[["top", "right"]].set_visible(False)
        width = max(24, round(12 * inches(ax)[0]))
        ax.set_title(plain(self.title, width) + "\n" + plain(self.caption, width), fontsize="medium")
        if self.rows:
            self.draw(ax)
        else:
            ax.set_axis_off()
            ax.text(0.5, 0.5, "Nothing has been measured yet.", ha="center", transform=ax.transAxes)
        return ax

    @cached_property
    def png(self) -> bytes:
        return self.encode("png")

    def encode(self, format: str) -> bytes:
        # TrueType fonts, since publishers refuse Type 3; and no dates or random ids, so that a file repeats.
        with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "coevo"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=self.size, layout="constrained")
            self.on(figure.subplots())
            figure.savefig(data := io.BytesIO(), format=format, dpi=200, metadata=_UNDATED.get(format))
        return data.getvalue()


def save(chart: Chart, stem: Path, formats: Sequence[str]) -> list[Path]:
    files = {format: chart.png if format == "png" else chart.encode(format) for format in formats}
    paths = {Path(f"{stem}.{suffix}"): data for suffix, data in (files | {"csv": as_csv(chart.rows).encode()}).items()}
    with writing():
        stem.parent.mkdir(parents=True, exist_ok=True)
        for path, data in paths.items():
            path.write_bytes(data)
    return list(paths)


def series(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """What gets a colour of its own: each setting, or each of a few runs of one setting."""
    groups = by_setting(runs)
    if len(groups) == 1 and len(runs) <= len(COLOURS):
        return {name: [run] for run, name in names_of(runs).items()}
    return groups


def style(at: int) -> Row:
    return {"color": COLOURS[at % len(COLOURS)], "marker": _MARKERS[at % len(_MARKERS)], "ls": _DASHES[at % 4]}


def tall(labels: Sequence[str], height: float = 4.2) -> tuple[float, float]:
    """A size with room for a legend of these."""
    return 6.0, height + 0.2 * math.ceil(len(labels) / _columns(labels, 5.0))


def legend(ax: Axes, more: Sequence[Any] = (), gap: float = 4.2, share: float = 1.0) -> None:
    """Below the axes, where it covers nothing. `share` is what long tick labels will leave of their width."""
    entries = {entry.get_label(): entry for entry in (*ax.get_legend_handles_labels()[0], *more)}
    if entries:
        columns = _columns(list(map(str, entries)), share * inches(ax)[0])
        place: Row = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": gap, "ncols": columns}
        ax.legend(handles=list(entries.values()), frameon=False, fontsize="small", columnspacing=1.2, **place)


def _columns(labels: Sequence[str], width: float) -> int:
    """As many as fit, with none nearly empty."""
    lengths = [max(map(len, label.split("\n"))) for label in labels]
    for rows in range(1, len(labels)):
        count = math.ceil(len(labels) / rows)
        if sum(0.5 + 0.06 * int(part.max()) for part in np.array_split(lengths, count)) <= width:
            return count
    return 1


def inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def plain(text: object, width: int = 70) -> str:
    """Text that matplotlib takes neither for mathematics nor, in a legend, for something to hide."""
    wrapped = textwrap.fill(visible(text), width, max_lines=3, placeholder="…").replace("$", r"\$")
    return " " * wrapped.startswith("_") + wrapped


def drawable(value: float | None) -> float:
    """Matplotlib overflows near the largest float, which evaluators use as a penalty."""
    return math.nan if value is None else max(-1e150, min(value, 1e150))


def column(rows: Sequence[Row], key: str) -> list[float]:
    return [drawable(row.get(key)) for row in rows]


def whole_numbers(axis: Any) -> None:
    axis.get_major_locator().set_params(integer=True, min_n_ticks=1)
