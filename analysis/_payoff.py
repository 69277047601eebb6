"""The payoff matrix, with both mixtures."""

import numpy as np
from matplotlib.axes import Axes

from coevo import Run

from ._chart import BLUE, ORANGE, Chart, inches
from ._runs import caption, short_names

_MAX_WRITTEN = 24  # rows or columns; beyond that the numbers cannot be read
_BARS = 0.55  # inches


def payoff(run: Run) -> Chart:
    game, matrix, names = run.game, run.payoff, short_names(run)
    rows = [
        {
            "policy": policy,
            "environment": environment,
            "policy label": names[policy],
            "environment label": names[environment],
            "success": success,
            "policy weight": down,
            "environment weight": across,
        }
        for policy, down, own in zip(game["policies"], game["policy_weights"], game["payoff"], strict=True)
        for environment, across, success in zip(game["environments"], game["environment_weights"], own, strict=True)
    ]

    def draw(ax: Axes) -> None:
        (width, height), (count, columns) = inches(ax), matrix.shape
        written = max(count, columns) <= _MAX_WRITTEN and width / columns > 0.28
        image = ax.imshow(matrix, vmin=0, vmax=1, cmap="cividis", aspect="auto", interpolation="nearest")
        for (row, column), value in np.ndenumerate(matrix if written else np.zeros((0, 0))):
            colour = "white" if value < 0.55 else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, color=colour, in_layout=False)
        for axis, ids, room in (
            (ax.xaxis, game["environments"], width / 0.36),
            (ax.yaxis, game["policies"], height * 6),
        ):
            every = -(-len(ids) // max(1, int(room)))
            axis.set_ticks(range(0, len(ids), every), [names[id] for id in ids[::every]], size="small")
        ax.set(xlabel="environment, by the round it joined", ylabel="policy, by the round it joined")
        right = ax.inset_axes((1 + 0.08 / width, 0, 1.4 * _BARS / width, 1))
        top = ax.inset_axes((0, 1 + 0.08 / height, 1, _BARS / height))
        for panel, bar, weights, colour in (
            (right, right.barh, game["policy_weights"], BLUE),
            (top, top.bar, game["environment_weights"], ORANGE),
        ):
            labels = [f"{weight:.2f}" if weight and written else "" for weight in weights]
            panel.bar_label(bar(range(len(weights)), weights, color=colour), labels, size=8, padding=2)
            panel.spines[["top", "right"]].set_visible(False)
            panel.tick_params(labelsize="small")
        right.set(ylim=ax.get_ylim(), xlim=(0, 1.6), xticks=[0, 1], yticks=[], xlabel="weight")
        top.set(xlim=ax.get_xlim(), ylim=(0, 1.4), yticks=[0, 1], xticks=[], ylabel="weight")
        scale = ax.inset_axes((1 + (0.3 + 1.4 * _BARS) / width, 0, 0.13 / width, 1))
        ax.figure.colorbar(image, cax=scale, label="success rate")
        ax.set_title(ax.get_title(), fontsize="medium", y=1 + (0.12 + _BARS) / height)

    size = (float(np.clip(0.42 * matrix.shape[1], 3.4, 10.5)) + 2.6, float(np.clip(0.3 * len(matrix), 1.8, 8)) + 2)
    return Chart(f"Payoff matrix: value {game['value']:.2f}, gap {game['gap']:.1g}", caption([run]), rows, draw, size)
