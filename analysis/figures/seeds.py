"""One metric of a comparison: each seed's point, beside the interquartile mean and its interval."""

import numpy as np
from matplotlib.axes import Axes

from coevo import BadInput
from coevo.records import Comparison

from ..statistics.tables import comparison_caption
from ..statistics.text import counted
from .chart import Chart
from .drawing import column, draw_seeds, error_bars, legend_below, plain
from .palette import BLACK


def seeds_chart(comparison: Comparison, metric: str | None = None) -> Chart:
    """A line for each setting.

    Args:
        comparison: What `coevo.compare` returned.
        metric: One of its metrics, by default the first.

    Raises:
        BadInput: It has no such metric.
    """
    metrics = comparison["metrics"]
    settings = comparison["settings"]
    name = metric or next(iter(metrics))
    if name not in metrics:
        raise BadInput(f"{name!r} is not one of the metrics {', '.join(metrics)}")
    seeds = [{"setting": run["setting"], "seed": run["seed"], name: run["metrics"][name]} for run in comparison["runs"]]
    means = [{"setting": row["setting"], **row["metrics"][name]} for row in settings]

    def draw(ax: Axes) -> None:
        for line, mean in enumerate(means):
            values = column([row for row in seeds if row["setting"] == mean["setting"]], name)
            draw_seeds(ax, values, line, markersize=4.5)
        ax.errorbar(
            column(means, "iqm"),
            np.arange(len(means)) + 0.15,
            xerr=error_bars(means, "iqm"),
            fmt="D",
            color=BLACK,
            capsize=3,
            label="interquartile mean, 95% interval",
        )
        labels = [f"{plain(row['setting'], 32)}\n{counted(row['seeds'], 'seed')}" for row in settings]
        ax.set_yticks(range(len(labels)), labels, size="small")
        better = "higher" if metrics[name]["direction"] == "max" else "lower"
        ax.set(xlabel=f"{name} ({better} is better)", ylim=(len(labels) - 0.5, -0.5))
        legend_below(ax)

    meaning = metrics[name]["meaning"]
    title = meaning[0].upper() + meaning[1:]
    return Chart(title, comparison_caption(comparison), seeds + means, draw, (6.5, 1.9 + 0.6 * len(settings)))
