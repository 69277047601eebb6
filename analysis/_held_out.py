"""Held-out results as bars with 95% intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from coevo import BadInput, Run

from ._chart import BLACK, COLOURS, Chart, column, legend, plain, tall
from ._pareto import distinct, evenly
from ._runs import caption, is_game, names_of, side
from ._settings import by_setting
from ._statistics import interval, iqm
from ._text import Row

_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx")
_SHOWN = 12  # programs of a task's front


def held_out(runs: Sequence[Run], objective: str | None = None) -> Chart:
    objectives = side(runs, None)[1]
    if is_game(runs[0]):
        if objective:
            raise BadInput("a game's held-out result is success, so it takes no objective")
        if len(runs) > 1:
            return _bars("Held-out success of the meta-policy: interquartile means", runs, _over_seeds(runs), "success")
        rows = [{"group": row["environment"], "bar": row["policy"], **row} for row in runs[0].held_out]
        rows = [{key: row[key] for key in ("group", "bar", "success", "low", "high", "episodes")} for row in rows]
        return _bars("Held-out success, with 95% intervals over episodes", runs, rows, "success")
    if (name := objective or next(iter(objectives))) not in objectives:
        raise BadInput(f"{name!r} is not one of the objectives {', '.join(objectives)}")
    key, names = f"{name} ({objectives[name]})", names_of(runs)
    rows = []
    for run in runs:
        front = {program["id"] for program in run.front} - {"program-seed"}
        shown = {program["id"] for program in evenly(distinct(run.front, objectives), max(1, _SHOWN // len(runs)))}
        rows += [
            {"group": row["program"], "bar": names[run], key: own["value"], "low": own["low"], "high": own["high"]}
            for row in run.held_out
            if (own := row["objectives"].get(name)) and (row["program"] in shown or row["program"] not in front)
        ]
    return _bars("Held-out split, with 95% intervals over evaluations", runs, rows, key)


def _over_seeds(runs: Sequence[Run]) -> list[Row]:
    """The bars, and after each its runs."""
    rows, names = list[Row](), names_of(runs)
    for label, own in by_setting(runs).items():
        results: dict[str, dict[str, float]] = {}
        for run in own:
            for row in (row for row in run.held_out if row["policy"] == "meta"):
                results.setdefault(row["environment"], {})[names[run]] = row["success"]
        for environment, each in results.items():
            place: Row = {"group": environment, "bar": label}
            low, high = interval(list(each.values()))
            rows.append(place | {"success": float(iqm(list(each.values()))), "low": low, "high": high})
            rows += [place | {"run": name, "success": value} for name, value in each.items()]
    return rows


def _bars(title: str, runs: Sequence[Run], rows: list[Row], key: str) -> Chart:
    groups, bars = (list(dict.fromkeys(row[part] for row in rows)) for part in ("group", "bar"))

    def draw(ax: Axes) -> None:
        for at, bar in enumerate(bars):
            own, each = ([row for row in rows if row["bar"] == bar and ("run" in row) == dot] for dot in (False, True))
            offset, values = (at + 0.5) * 0.8 / len(bars) - 0.4, np.array(column(own, key))
            places = [groups.index(row["group"]) + offset for row in own]
            look: Row = {"color": COLOURS[at % 6], "hatch": _HATCHES[at % 5], "edgecolor": "white", "linewidth": 0}
            ax.barh(places, values, 0.76 / len(bars), label=plain(bar) * (len(bars) > 1), **look)
            reach = np.clip([values - column(own, "low"), column(own, "high") - values], 0, None)
            ax.errorbar(values, places, None, reach, "|", color=BLACK, elinewidth=0.8, markersize=4)
            places = [groups.index(row["group"]) + offset for row in each]
            ax.plot(column(each, key), places, "o", mfc="white", mec=BLACK, mew=0.6, markersize=3, clip_on=False)
        ax.set_yticks(range(len(groups)), [plain(group, 36) for group in groups], size="small")
        ax.set(xlabel=plain(key), ylim=(len(groups) - 0.5, -0.5), **({"xlim": (0, 1.02)} if key == "success" else {}))
        legend(ax, share=0.72)

    told = caption(runs) + "; seeds and 95% intervals" * any("run" in row for row in rows)
    return Chart(title, told, rows, draw, (7.0, tall(bars, 1.8 + len(groups) * (0.15 + 0.1 * len(bars)))[1]))
