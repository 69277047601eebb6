"""Levels of each archived environment, in the order that they joined; where it can, ones that were then lost."""

import numpy as np
from matplotlib.axes import Axes

from coevo import Run

from ._chart import Chart, inches
from ._pareto import evenly
from ._rounds import newcomers, success
from ._runs import caption, short_names

_PER_ROW, _LEVELS, _MAX_SHOWN = 7, 2, 42
_TITLE = 0.42  # of a picture's side, above each environment's pictures


def curriculum(run: Run) -> Chart:
    names, game = short_names(run), run.game
    before = {row["environment"]: row["success"] for row in newcomers(run)}
    rows = [
        {
            "environment": id,
            "label": names[id],
            "success before": before.get(id, run.history[0]["payoff"][0][0]),
            "success at the end": float(after),
            "one level only": id in game["same_level"],
        }
        for id, after in zip(game["environments"], success(game, run.mixtures()["meta"]), strict=True)
    ]
    shown = evenly(rows, _MAX_SHOWN)
    down = -(-len(shown) // _PER_ROW)
    across = -(-len(shown) // down)
    pictures = [run.pictures(row["environment"])[:_LEVELS] for row in shown]
    tallest = max(min(1.0, picture.shape[0] / picture.shape[1]) for own in pictures for picture in own)
    pitch = _TITLE + max(map(len, pictures)) * (tallest + 0.05)

    def draw(ax: Axes) -> None:
        size = float(np.clip(6.3 * inches(ax)[0] / across, 4, 9))
        for at, (row, own) in enumerate(zip(shown, pictures, strict=True)):
            x, y = 1.08 * (at % across), pitch * (at // across) + _TITLE
            words = f"{row['label']}: {row['success before']:.2f} → {row['success at the end']:.2f}"
            words += "\n" + ("one level only" if row["one level only"] else row["environment"])
            ax.text(x + 0.5, y - 0.04, words, ha="center", va="bottom", size=size)
            for picture in own:
                height, width = np.array(picture.shape[:2]) / max(picture.shape[:2])
                ax.imshow(picture, extent=(x + (1 - width) / 2, x + (1 + width) / 2, y + height, y))
                y += height + 0.05
        ax.set(xlim=(-0.04, 1.08 * across - 0.04), ylim=(pitch * down, 0))
        ax.set_axis_off()

    title = "Curriculum: success before each joined → at the end"
    return Chart(title, caption([run]), rows, draw, (max(6.0, 1.5 * across), 0.7 + 1.4 * pitch * down))
