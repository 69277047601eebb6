"""One metric of a comparison: each seed's point beside the interquartile mean and its interval."""

import numpy as np
from matplotlib.axes import Axes

from coevo import BadInput

from ._chart import BLACK, BLUE, Chart, column, legend, plain
from ._text import Row, counted


def seeds(comparison: Row, metric: str | None = None) -> Chart:
    known, settings = comparison["metrics"], comparison["settings"]
    if (name := metric or next(iter(known))) not in known:
        raise BadInput(f"{name!r} is not one of the metrics {', '.join(known)}")
    each = [{"setting": run["setting"], "seed": run["seed"], name: run["metrics"][name]} for run in comparison["runs"]]
    middles = [{"setting": row["setting"], **row["metrics"][name]} for row in settings]

    def draw(ax: Axes) -> None:
        for at, middle in enumerate(middles):
            own = column([row for row in each if row["setting"] == middle["setting"]], name)
            heights = at - 0.18 + np.linspace(-0.1, 0.1, len(own) + 2)[1:-1]
            ax.plot(own, heights, "o", color=BLUE, alpha=0.7, markersize=4.5, mew=0, label="a seed")
        values = np.array(column(middles, "iqm"))
        reach = np.clip([values - column(middles, "low"), column(middles, "high") - values], 0, None)
        label = "interquartile mean, 95% interval"
        ax.errorbar(values, np.arange(len(values)) + 0.15, None, reach, "D", color=BLACK, capsize=3, label=label)
        labels = [f"{plain(row['setting'], 32)}\n{counted(row['seeds'], 'seed')}" for row in settings]
        ax.set_yticks(range(len(labels)), labels, size="small")
        better = "higher" if known[name]["direction"] == "max" else "lower"
        ax.set(xlabel=f"{name} ({better} is better)", ylim=(len(labels) - 0.5, -0.5))
        legend(ax)

    spend, meaning = comparison["spend"], known[name]["meaning"]
    told = f"{comparison['caption']}, at {spend['amount']:,.10g} {spend['unit']}"
    return Chart(meaning[0].upper() + meaning[1:], told, each + middles, draw, (6.5, 1.9 + 0.6 * len(settings)))
