"""Pictures of each archived environment's levels, in the order that the environments joined."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from coevo import BadInput, Run
from coevo.records import Row

from ..statistics.arrays import evenly
from ..statistics.names import archive_labels, caption
from ..statistics.roles import Wording, has_pictures, wording
from ..statistics.rounds import mixture_payoffs, new_columns
from .chart import Chart
from .drawing import inches

_MOST_ENVIRONMENTS = 42
_MOST_COLUMNS = 7
_LEVELS = 2  # pictures of each environment

# Lengths, where a picture's longer side is 1.
_HEADING = 0.42  # above an environment's pictures
_GAP = 0.05  # below each picture
_COLUMN_WIDTH = 1.08


def curriculum_chart(run: Run) -> Chart:
    """A grid of the archived environments, each with the meta-policy's payoff before it joined and at the end."""
    rows = _rows(run)
    words = wording(run)
    if not has_pictures(run):
        raise BadInput(f"the run in {run.path} has no pictures of its {words.columns}, so it has no curriculum to draw")
    shown = evenly(rows, _MOST_ENVIRONMENTS)
    down = math.ceil(len(shown) / _MOST_COLUMNS)
    across = math.ceil(len(shown) / down)
    pictures = [run.pictures(row["environment"])[:_LEVELS] for row in shown]
    tallest = max(min(1.0, picture.shape[0] / picture.shape[1]) for levels in pictures for picture in levels)
    row_height = _HEADING + max(map(len, pictures)) * (tallest + _GAP)

    def draw(ax: Axes) -> None:
        width, _ = inches(ax)
        font_size = float(np.clip(6.3 * width / across, 4, 9))
        for index, (row, levels) in enumerate(zip(shown, pictures, strict=True)):
            left = _COLUMN_WIDTH * (index % across)
            top = row_height * (index // across) + _HEADING
            ax.text(left + 0.5, top - 0.04, _heading(row, words), ha="center", va="bottom", size=font_size)
            _draw_levels(ax, levels, left, top)
        ax.set(xlim=(-0.04, _COLUMN_WIDTH * across - 0.04), ylim=(row_height * down, 0))
        ax.set_axis_off()

    title = f"Curriculum: {words.payoff} before each joined → at the end"
    return Chart(title, caption([run]), rows, draw, (max(6.0, 1.5 * across), 0.7 + 1.4 * row_height * down))


def _rows(run: Run) -> list[Row]:
    game = run.game
    words = wording(run)
    labels = archive_labels(run)
    before = {row["id"]: row["payoff"] for row in new_columns(run)}
    seeds_payoff = run.history[0]["payoff"][0][0]
    at_the_end = mixture_payoffs(game, run.mixtures()["meta"])
    return [
        {
            "environment": id,
            "label": labels[id],
            f"{words.payoff} before": before.get(id, seeds_payoff),
            f"{words.payoff} at the end": float(payoff),
            "one level only": id in game["same_level"],
        }
        for id, payoff in zip(game["environments"], at_the_end, strict=True)
    ]


def _heading(row: Row, words: Wording) -> str:
    before = words.number(row[f"{words.payoff} before"])
    at_the_end = words.number(row[f"{words.payoff} at the end"])
    change = f"{row['label']}: {before} → {at_the_end}"
    remark = "one level only" if row["one level only"] else row["environment"]
    return f"{change}\n{remark}"


def _draw_levels(ax: Axes, levels: Sequence[NDArray[np.uint8]], left: float, top: float) -> None:
    """One below the other, each centred in a width of 1."""
    for picture in levels:
        height, width = np.array(picture.shape[:2]) / max(picture.shape[:2])
        ax.imshow(picture, extent=(left + (1 - width) / 2, left + (1 + width) / 2, top + height, top))
        top += height + _GAP
