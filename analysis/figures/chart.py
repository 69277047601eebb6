"""A figure's data apart from its drawing, and the files that it is saved as."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coevo.config import writing
from coevo.records import Row

from ..statistics.text import as_csv
from .drawing import inches, open_frame, plain

FORMATS = ("png", "pdf", "svg")

_DPI = 200
_TITLE_CHARACTERS_PER_INCH = 12
# TrueType fonts, since publishers refuse Type 3; and no dates or random ids, so that a file repeats.
_RC_PARAMS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "coevo"}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Chart:
    """A figure that has been computed, and not yet drawn.

    Attributes:
        title: What it shows.
        caption: Which runs it is of. It stands below the title.
        rows: Its data, which is saved beside it as CSV.
        draw: Draws the rows on the given axes. It is not called if there are none.
        size: Its width and height in inches, as a figure by itself.
    """

    title: str
    caption: str
    rows: list[Row]
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (6.0, 4.4)

    def on(self, ax: Axes | None) -> Axes:
        """Draw it with its title on `ax`, or on new pyplot axes, and return those."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=self.size, layout="constrained").subplots()
        open_frame(ax)
        width, _ = inches(ax)
        line_length = max(24, round(_TITLE_CHARACTERS_PER_INCH * width))
        ax.set_title(f"{plain(self.title, line_length)}\n{plain(self.caption, line_length)}", fontsize="medium")
        if self.rows:
            self.draw(ax)
        else:
            ax.set_axis_off()
            ax.text(0.5, 0.5, "Nothing has been measured yet.", ha="center", transform=ax.transAxes)
        return ax

    @cached_property
    def png(self) -> bytes:
        """Its PNG file. It is kept, since both the figures' folder and the report need it."""
        return self.encode("png")

    def encode(self, format: str) -> bytes:
        """Its file in one of `FORMATS`."""
        file = io.BytesIO()
        with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=self.size, layout="constrained")
            self.on(figure.subplots())
            figure.savefig(file, format=format, dpi=_DPI, metadata=_UNDATED.get(format))
        return file.getvalue()


def save(chart: Chart, stem: Path, formats: Sequence[str] = FORMATS) -> list[Path]:
    """Write a chart in each format and its data as CSV, and return the paths.

    Args:
        chart: What to write.
        stem: The files' path without a suffix. Its folder is made if need be.
        formats: Some of `FORMATS`.
    """
    files = {Path(f"{stem}.{format}"): chart.png if format == "png" else chart.encode(format) for format in formats}
    files[Path(f"{stem}.csv")] = as_csv(chart.rows).encode()
    with writing("the output"):
        stem.parent.mkdir(parents=True, exist_ok=True)
        for path, contents in files.items():
            path.write_bytes(contents)
    return list(files)
