"""Which programs the meta-policy is made of, round by round."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from coevo import Run
from coevo.records import Row

from ..statistics.names import archive_labels, caption
from ..statistics.roles import wording
from ..statistics.rounds import last_moves, support
from .chart import Chart
from .drawing import inches, whole_numbers

_LABELS_PER_INCH = 5


def support_chart(run: Run) -> Chart:
    """A lane for each program that has had weight, in the order that they joined, coloured by that weight."""
    labels = archive_labels(run)
    by_round = {round: support(run.mixtures(move)["meta"]) for round, move in last_moves(run).items()}
    rows: list[Row] = [
        {"round": round, "id": id, "label": labels[id], "weight": weight}
        for round, weights in by_round.items()
        for id, weight in weights.items()
    ]
    weighted = {row["id"] for row in rows}
    lanes = [id for id in run.game["policies"] if id in weighted]
    words = wording(run)

    def draw(ax: Axes) -> None:
        grid = np.array([[weights.get(id, math.nan) for weights in by_round.values()] for id in lanes])
        extent = (-0.5, len(by_round) - 0.5, -0.5, len(lanes) - 0.5)
        scale = PowerNorm(0.5, 0, 1)  # most weights in a large mixture are small
        image = ax.imshow(grid, "viridis_r", scale, aspect="auto", interpolation="none", origin="lower", extent=extent)
        step = math.ceil(len(lanes) / max(1, _LABELS_PER_INCH * inches(ax)[1]))
        ax.set_yticks(range(0, len(lanes), step), [labels[id] for id in lanes[::step]], size="small")
        ax.set(xlabel="round", ylabel=f"{words.row}, by the round it joined")
        whole_numbers(ax.xaxis)
        ax.figure.colorbar(image, ax=ax, label="weight", ticks=[0, 0.05, 0.2, 0.5, 1])

    last = by_round[max(by_round)]
    title = f"Support of the {words.meta}: {len(last)} of {len(run.game['policies'])} at the end"
    return Chart(title, caption([run]), rows, draw)
