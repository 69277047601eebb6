"""Two objectives of one front or several, on one pair of axes. It draws the rows of `Fronts`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ._chart import AMBER, BLACK, GREY, MANY, ORANGE, column, plain, style, whole_numbers
from ._pareto import Array, evenly
from ._text import Row

_KNEE: Row = {"marker": "*", "mec": BLACK, "mew": 0.7, "ls": "", "zorder": 5}
_RETESTED = 30  # points whose intervals are drawn


def panel(
    ax: Axes, rows: Sequence[Row], x: str, y: str, labels: Mapping[str, str], stairs: bool, small: bool = False
) -> Any:
    """`labels` are the legend's, by series. Returns the dominated points, if their colours say their generations."""
    programs = [row for row in rows if row["kind"] != "baseline"]
    alone, beaten, cloud = len({row["run"] for row in rows}) == 1, [row for row in programs if not row["front"]], None
    if alone and beaten:
        shaded = not (small or "generation" in (x, y))
        shade: Row = {"c": column(beaten, "generation"), "vmin": 0, "vmax": max(1, *column(programs, "generation"))}
        shade = shade | {"cmap": "viridis", "alpha": 0.6} if shaded else {"color": GREY}
        dots = ax.scatter(column(beaten, x), column(beaten, y), 12, lw=0, rasterized=len(beaten) > MANY, **shade)
        [entry] = ax.plot([], [], "o", color=shade.get("color", "#6CB5B3"), markersize=3.5)
        cloud = dots if shaded else None
    for at, (series, label) in enumerate(labels.items()):
        for run in dict.fromkeys(row["run"] for row in programs if row["series"] == series):
            best = [row for row in programs if row["front"] and row["run"] == run]
            _front(ax, best, x, y, None if alone else style(at), label, stairs)
    if any(row["knee"] for row in programs):
        ax.plot([], [], **_KNEE, markersize=11, color=AMBER if alone else "white", label="knee")
    if seeds := [row for row in programs if row["kind"] == "seed"]:
        ax.plot(column(seeds, x), column(seeds, y), "o", mfc="none", mec=BLACK, markersize=11, label="seed program")
    kept = [row for row in programs if row["front"] or row["kind"] == "seed"]
    drawn = programs if alone else kept
    for key, axis, more in zip((x, y), "xy", _fresh(ax, rows, x, y) if alone else ([], []), strict=True):
        _frame(ax, axis, column(kept, key) + more if key != "generation" else [], column(drawn, key))
        ax.set(**{f"{axis}label": plain(key, 24 if small else 50)})
    if alone and beaten:
        view = ax.viewLim.frozen()
        hidden = sum(not view.contains(*point) for point in zip(column(beaten, x), column(beaten, y), strict=True))
        entry.set_label(f"dominated ({len(beaten):,}{f'; {hidden:,} out of view' * bool(hidden and not small)})")
    return cloud


def _front(ax: Axes, best: list[Row], x: str, y: str, look: Row | None, label: str, stairs: bool) -> None:
    """A run that is drawn alone has no `look` of its series."""
    best, few = sorted(best, key=lambda row: row[x]), len(best) < 200
    xs, ys, colour = column(best, x), column(best, y), look["color"] if look else ORANGE
    if stairs and "generation" not in (x, y):  # the edge of what the front dominates
        steps = "steps-post" if x.endswith("(min)") else "steps-pre"
        ax.plot(xs, ys, color=colour, linewidth=0.8, alpha=0.7, drawstyle=steps)
    marks: Row = {"markersize": 6 if few else 3, "mec": "white", "mew": 0.5 * few, "zorder": 3}
    marks |= {"fillstyle": "none", "mec": colour, "mew": 0.9} if look else {}  # so that no run hides another
    ax.plot(xs, ys, look["marker"] if look else "o", color=colour, label=label, rasterized=len(best) > MANY, **marks)
    bend = [row for row in best if row["knee"]]
    ax.plot(column(bend, x), column(bend, y), **_KNEE, markersize=11 if look else 15, color=colour if look else AMBER)


def _fresh(ax: Axes, rows: Sequence[Row], x: str, y: str) -> tuple[list[float], list[float]]:
    """The front on fresh seeds where that differs, and the baselines. Returns how far they reach."""
    reach: tuple[list[float], list[float]] = [], []
    again = {(row[x], row[y]): row for row in reversed(rows) if row["front"] and _has_moved(row, x, y)}
    baselines = [row for row in rows if row["kind"] == "baseline"]
    sets = [(evenly([again[at] for at in sorted(again)], _RETESTED), "D", "fresh seeds, 95% interval")]
    sets += [([row], "s^v<>"[at % 5], plain(f"baseline {row['id']}")) for at, row in enumerate(baselines)]
    for own, marker, label in sets:
        (xs, *across), (ys, *up) = (_estimates(own, key) for key in (x, y))
        if x == "generation" and marker != "D" and not np.isnan(ys[0]):
            ax.axhline(ys[0], color=BLACK, linewidth=0.8, linestyle="--", label=label)
            reach[1].extend(ys)
        elif own and not np.isnan([xs, ys]).any():
            look: Row = {"markersize": 3 if marker == "D" else 7, "elinewidth": 0.6, "fillstyle": "none", "zorder": 4}
            if marker == "D":  # each is joined to the point that search measured
                ax.plot(
                    np.vstack([column(own, x), xs]),
                    np.vstack([column(own, y), ys]),
                    ":",
                    color=BLACK,
                    linewidth=0.6,
                    zorder=2,
                )
            ax.errorbar(xs, ys, up, across, marker, color=BLACK, label=label, **look)
            reach[0].extend([*(xs - across[0]), *(xs + across[1])])
            reach[1].extend([*(ys - up[0]), *(ys + up[1])])
    return reach


def _has_moved(row: Row, *keys: str) -> bool:
    return any(row.get(f"{key} fresh {part}") not in (None, row[key]) for key in keys for part in ("value", "low"))


def _estimates(rows: Sequence[Row], key: str) -> list[Array]:
    """Values, and how far their intervals reach below and above. What was not scored again stays where it is."""
    value, low, high = (np.array(column(rows, f"{key} fresh {part}")) for part in ("value", "low", "high"))
    value = np.where(np.isnan(value), column(rows, key), value)
    return [value, np.nan_to_num(value - low).clip(0), np.nan_to_num(high - value).clip(0)]


def _frame(ax: Axes, axis: str, kept: list[float], others: list[float]) -> None:
    """Look at the front: a few far worse programs would otherwise squeeze it into a line."""
    low, high = min(kept, default=0), max(kept, default=0)
    if low > 0 and high > 30 * low and not (low > 0.005 and high <= 1):  # rates read best as they are
        ax.set(**{f"{axis}scale": "log", f"{axis}lim": (low / 1.5, high * 3)})
        return
    if (span := high - low) > 1e-9 * max(abs(low), abs(high)):
        low, high = max(min(low, *others), low - span / 2), min(max(high, *others), high + span / 2)
        ax.set(**{f"{axis}lim": (low - span / 15, high + span / 15)})
    if all(value == round(value) for value in (*kept, *others)):
        whole_numbers(getattr(ax, f"{axis}axis"))
