"""The payoff matrix as a heat map, with both sides' mixtures as bars beside it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from coevo import Run
from coevo.records import Row

from ..statistics.names import archive_labels, caption
from ..statistics.roles import usual_range, wording
from .chart import Chart
from .drawing import inches, open_frame
from .palette import BLUE, DARK_BELOW, ORANGE, PAYOFF_COLOUR_MAP

_MOST_WITH_NUMBERS = 24  # rows or columns; beyond that the numbers cannot be read

# Lengths in inches.
_NUMBER_WIDTH = 0.28
_LABEL_WIDTH = 0.36  # of up to four characters
_LABELS_PER_INCH = 6  # down the side
_GAP = 0.08
_TOP_BARS = 0.55
_RIGHT_BARS = 1.4 * _TOP_BARS


def payoff_chart(run: Run) -> Chart:
    """A game's last payoff matrix and its equilibrium."""
    game = run.game
    down, across = run.payoff.shape
    title = f"Payoff matrix: value {wording(run).number(game['value'])}, gap {game['gap']:.1g}"
    size = (float(np.clip(0.42 * across, 3.4, 10.5)) + 2.6, float(np.clip(0.3 * down, 1.8, 8)) + 2)
    return Chart(title, caption([run]), _rows(run), lambda ax: _draw(ax, run), size)


def _rows(run: Run) -> list[Row]:
    game = run.game
    labels = archive_labels(run)
    words = wording(run)
    return [
        {
            words.row: row_id,
            words.column: column_id,
            f"{words.row} label": labels[row_id],
            f"{words.column} label": labels[column_id],
            words.payoff: game["payoff"][row][column],
            f"{words.row} weight": game["policy_weights"][row],
            f"{words.column} weight": game["environment_weights"][column],
        }
        for row, row_id in enumerate(game["policies"])
        for column, column_id in enumerate(game["environments"])
    ]


def _draw(ax: Axes, run: Run) -> None:
    game = run.game
    width, height = inches(ax)
    down, across = run.payoff.shape
    with_numbers = max(down, across) <= _MOST_WITH_NUMBERS and width / across > _NUMBER_WIDTH
    image = _draw_cells(ax, run, with_numbers)

    labels = archive_labels(run)
    longest = max(4, *map(len, labels.values()))
    _set_ticks(ax.xaxis, [labels[id] for id in game["environments"]], room=width / (_LABEL_WIDTH * longest / 4))
    _set_ticks(ax.yaxis, [labels[id] for id in game["policies"]], room=height * _LABELS_PER_INCH)
    words = wording(run)
    ax.set(xlabel=f"{words.column}, by the round it joined", ylabel=f"{words.row}, by the round it joined")

    full = 1 if with_numbers else math.ceil(10 * max(*game["policy_weights"], *game["environment_weights"])) / 10
    right = ax.inset_axes((1 + _GAP / width, 0, _RIGHT_BARS / width, 1))
    _draw_weights(right, game["policy_weights"], BLUE, with_numbers, horizontal=True)
    right.set(ylim=ax.get_ylim(), xlim=(0, 1.6 * full), xticks=[0, full], yticks=[], xlabel="weight")
    top = ax.inset_axes((0, 1 + _GAP / height, 1, _TOP_BARS / height))
    _draw_weights(top, game["environment_weights"], ORANGE, with_numbers, horizontal=False)
    top.set(xlim=ax.get_xlim(), ylim=(0, 1.4 * full), yticks=[0, full], xticks=[], ylabel="weight")

    scale = ax.inset_axes((1 + (0.3 + _RIGHT_BARS) / width, 0, 0.13 / width, 1))
    ax.figure.colorbar(image, cax=scale, label=words.scale, extend=_overflowing_ends(run))
    # The insets move as the axes shrink, so a single pass of the layout can leave the colour bar's label cut.
    if isinstance(ax.figure, Figure) and (layout := ax.figure.get_layout_engine()):
        layout.execute(ax.figure)
    ax.set_title(ax.get_title(), fontsize="medium", y=1 + (0.12 + _TOP_BARS) / height)  # above the bars


def _draw_cells(ax: Axes, run: Run, with_numbers: bool) -> AxesImage:
    lowest, highest = usual_range(run)
    matrix = run.payoff
    words = wording(run)
    image = ax.imshow(matrix, vmin=lowest, vmax=highest, cmap=PAYOFF_COLOUR_MAP, aspect="auto", interpolation="nearest")
    if with_numbers:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if (value - lowest) / (highest - lowest) < DARK_BELOW else "black"
            ax.text(column, row, words.number(value), ha="center", va="center", size=8, color=colour, in_layout=False)
    return image


def _overflowing_ends(run: Run) -> str:
    """The ends of the colour bar that get an arrow, in matplotlib's words."""
    lowest, highest = usual_range(run)
    if run.payoff.min() < lowest:
        return "both" if run.payoff.max() > highest else "min"
    return "max" if run.payoff.max() > highest else "neither"


def _set_ticks(axis: Any, labels: Sequence[str], room: float) -> None:
    """Every label, or every so many if there is `room` for fewer."""
    step = math.ceil(len(labels) / max(1, int(room)))
    axis.set_ticks(range(0, len(labels), step), labels[::step], size="small")


def _draw_weights(panel: Axes, weights: Sequence[float], colour: str, with_numbers: bool, horizontal: bool) -> None:
    draw_bars = panel.barh if horizontal else panel.bar
    bars = draw_bars(range(len(weights)), weights, color=colour, snap=False)
    numbers = [f"{weight:.2f}" if weight and with_numbers else "" for weight in weights]
    panel.bar_label(bars, numbers, size=8, padding=2)
    open_frame(panel)
    panel.tick_params(labelsize="small")
