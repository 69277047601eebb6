"""Colours, markers and dashes, and which runs share them."""

from collections.abc import Sequence

from coevo import Run
from coevo.records import Row

from ..statistics.names import run_names
from ..statistics.settings import by_setting

# Okabe and Ito's colour-blind safe palette, without its yellow.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PINK = "#CC79A7"
AMBER = "#E69F00"
SKY = "#56B4E9"
BLACK = "#000000"
COLOURS = (BLUE, ORANGE, GREEN, PINK, AMBER, SKY, BLACK)
GREY = "#BBBBBB"

PAYOFF_COLOUR_MAP = "cividis"
DARK_BELOW = 0.55  # the share of the way up that map below which text on it must be white

# Markers and dashes repeat what colour says, for print.
_MARKERS = "os^DvPX<>"
_DASHES = ("-", "--", "-.", ":")


def series_style(index: int) -> Row:
    """The `color`, `marker` and line style `ls` of a series, as arguments for `Axes.plot`."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "ls": _DASHES[index % len(_DASHES)],
    }


def series_of(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The runs that share a style, by label: each setting's, or each run alone if a few have one setting."""
    groups = by_setting(runs)
    if len(groups) == 1 and len(runs) <= len(COLOURS):
        return {name: [run] for run, name in run_names(runs).items()}
    return groups
