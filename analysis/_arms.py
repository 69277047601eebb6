"""A learner's arms: their curves, and their measures at the end."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from coevo import BadInput, Run

from ._chart import BLACK, BLUE, GREY, Chart, column, legend, style, tall
from ._runs import caption, is_learner
from ._text import Row, counted, file_name

_CURVES = ("pass@1", "reward")
_FEWEST = 3  # seeds for an interval; that of two is so wide that it would flatten the figure


def charts(run: Run) -> Iterator[tuple[str, Chart]]:
    for name in _CURVES:
        yield f"{file_name(name.replace('@', '-at-'))}-by-step", curves(run, name)
    for name in _measures(run):
        yield f"arms-{name.replace('@', '-at-').replace('_', '-')}", arms(run, name)


def curves(run: Run, name: str) -> Chart:
    from scipy.special import stdtrit

    _require(run, name, list(_CURVES))
    rows: list[Row] = []
    for arm in (row["arm"] for row in run.arms):
        for points in zip(*(trial["curve"] for trial in run.trials if trial["arm"] == arm), strict=True):
            values = np.array([point[name] for point in points])
            mean, bounds = float(values.mean()), {}
            if len(values) >= _FEWEST:
                half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5
                bounds = _bounded(name, mean - half, mean + half)
            rows.append({"arm": arm, "step": points[0]["step"], "shifted": points[0]["shifted"], name: mean, **bounds})

    def draw(ax: Axes) -> None:
        for at, arm in enumerate(row["arm"] for row in run.arms):
            own, look = [row for row in rows if row["arm"] == arm], style(at)
            steps, look["color"] = column(own, "step"), "#777777" if at > 6 else look["color"]
            ax.plot(steps, column(own, name), label=arm, markevery=(at % 4, 4), markersize=4, linewidth=1.3, **look)
            ax.fill_between(steps, column(own, "low"), column(own, "high"), color=look["color"], alpha=0.12, lw=0)
        if any(row["shifted"] for row in rows):
            ax.axvline(max(row["step"] for row in rows if not row["shifted"]), color=GREY, zorder=0, label="the shift")
        ax.set(xlabel=f"steps, of {run.settings['learner']['batch']} evaluations each", ylabel=name)
        legend(ax)

    title = f"The policy's {name}: means{' and 95% intervals' * any('low' in row for row in rows)} over seeds"
    return Chart(title, caption([run]), rows, draw, tall([row["arm"] for row in run.arms]))


def arms(run: Run, name: str) -> Chart:
    _require(run, name, _measures(run))
    each = [{"arm": trial["arm"], "seed": trial["seed"], name: trial[name]} for trial in run.trials if name in trial]
    means = [
        {"arm": row["arm"], "seeds": row["seeds"], "value": own["value"]}
        | (_bounded(name, own["low"], own["high"]) if row["seeds"] >= _FEWEST and own["low"] is not None else {})
        for row in run.arms
        if (own := row["measures"].get(name))
    ]

    def draw(ax: Axes) -> None:
        for at, mean in enumerate(means):
            if own := column([row for row in each if row["arm"] == mean["arm"]], name):
                heights = at - 0.18 + np.linspace(-0.1, 0.1, len(own) + 2)[1:-1]
                ax.plot(own, heights, "o", color=BLUE, alpha=0.7, markersize=3.5, mew=0, label="a seed")
        values = np.array(column(means, "value"))
        reach = np.clip([values - column(means, "low"), column(means, "high") - values], 0, None)
        places, label = (
            np.arange(len(means)) + 0.15 * bool(each),
            "mean" + ", 95% interval" * any("low" in m for m in means),
        )
        ax.errorbar(values, places, None, reach, "D", color=BLACK, markersize=4, capsize=3, label=label)
        ax.set_yticks(range(len(means)), [f"{m['arm']}\n{counted(m['seeds'], 'seed')}" for m in means], size="small")
        unit = ", in multiples of uniform replay's time" * (name == "overhead")
        ax.set(xlabel=name.replace("_", " ") + unit, ylim=(len(means) - 0.5, -0.5))
        legend(ax)

    return Chart(
        f"Each arm's {name.replace('_', ' ')}", caption([run]), each + means, draw, (6, 1.9 + 0.4 * len(means))
    )


def _bounded(name: str, low: float, high: float) -> Row:
    """An interval, within the values that the measure can take."""
    least, most = -np.inf if name == "reward" else 0.0, 1.0 if name.startswith("pass@1") else np.inf
    return {"low": float(max(least, low)), "high": float(min(most, high))}


def _measures(run: Run) -> list[str]:
    return list(dict.fromkeys(name for row in run.arms for name in row["measures"]))


def _require(run: Run, name: str, known: list[str]) -> None:
    if not is_learner(run):
        raise BadInput(f"this figure is of a [learner], and the run in {run.path} is none")
    if known and name not in known:
        raise BadInput(f"{name!r} is not one of the measures {', '.join(known)}")
