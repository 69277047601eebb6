"""Pareto fronts: two objectives against each other, every pair, or all side by side."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from coevo import BadInput, Run

from ._chart import (
    BLACK,
    MANY,
    ORANGE,
    Chart,
    column,
    inches,
    legend,
    plain,
    series,
    style,
    tall,
    whole_numbers,
)
from ._panel import panel
from ._pareto import knee
from ._runs import caption, is_game, names_of, side
from ._text import Row, counted

_MOST = 6  # objectives in a scatter matrix


def measured(run: Run, role: str) -> list[Row]:
    """The valid programs that the front was chosen from: in a game, those that the side's last round scored."""
    own = [program for program in run.programs if program["role"] == role]
    last = max((program["scored_in"] for program in own), default=0)
    return [p for p in own if p["valid"] and p["objectives"] and p["scored_in"] == last]


class Fronts:
    """A row for each valid program, and for each baseline. An objective's column is named with its direction."""

    def __init__(self, runs: Sequence[Run], role: str | None) -> None:
        self._runs, (self._role, self._objectives) = runs, side(runs, role)
        self._keys = {name: f"{name} ({way})" for name, way in self._objectives.items()}
        self._series, names = series(runs), names_of(runs)
        self._rows = [
            {"series": label, "run": names[run], **row}
            for label, own in self._series.items()
            for run in own
            for row in self._rows_of(run)
        ]
        points = {tuple(row[key] for key in self._keys.values()) for row in self._rows if row["front"]}
        alone = f"front ({counted(len(points), 'point')})" * (len(runs) == 1)
        self._labels = {label: alone or plain(label) for label in self._series}

    def scatter(self, x: str | None = None, y: str | None = None) -> Chart:
        """By default the first two objectives that vary; a lone one, against the generation."""
        for name in (x, y):
            if name is not None and name not in self._keys:
                raise BadInput(f"{name!r} is not one of the objectives {', '.join(self._keys)}")
        free = [key for name, key in self._keys.items() if name not in (x, y)]
        constant = {key for key in free if len({row[key] for row in self._rows if key in row}) == 1}
        rest = iter(sorted(free, key=lambda key: key in constant and len(self._keys) > 2))
        up = self._keys[y] if y else next(rest, "generation")
        across = self._keys[x] if x else next(rest, "generation")

        def draw(ax: Axes) -> None:
            if (
                cloud := panel(ax, self._rows, across, up, self._labels, len(self._keys) == 2)
            ) is not None and across != "generation":
                bar = ax.figure.colorbar(cloud, cax=ax.inset_axes((1.03, 0, 0.03, 1)), label="generation")
                whole_numbers(bar.ax.yaxis)
            legend(ax)

        return self._chart(
            f", on 2 of {len(self._keys)} objectives" * (len(self._keys) > 2), draw, tall([*self._series, "knee"], 4.6)
        )

    def matrix(self) -> Chart:
        keys = list(self._keys.values())[:_MOST]
        count = len(keys) - 1
        if not count:
            return self.scatter()

        def draw(ax: Axes) -> None:
            ax.set(xticks=[], yticks=[], frame_on=False)
            (gap_x, gap_y), panels, views = (0.25 / length for length in inches(ax)), [], list[Any]()
            for (left, x), (row, y) in combinations(enumerate(keys), 2):
                box = (left / count, 1 - row / count, 1 / count - gap_x, 1 / count - gap_y)
                panels.append(inset := ax.inset_axes(box))
                panel(inset, self._rows, x, y, self._labels, len(keys) == 2, small=True)
                inset.spines[["top", "right"]].set_visible(False)
                inset.set(**({} if row == count else {"xlabel": ""}), **({"ylabel": ""} if left else {}))
                inset.tick_params(which="both", labelsize="small", labelbottom=row == count, labelleft=not left)
                views += [(x, inset.xaxis), (y, inset.yaxis)]
            for key, axis in views:  # inner panels have no numbers of their own
                ends = [end for other, each in views if other == key for end in each.get_view_interval()]
                axis.axes.set(**{f"{axis.axis_name}lim": (min(ends), max(ends))})
            legend(ax, [entry for inset in panels for entry in inset.get_legend_handles_labels()[0]], 4.5)

        words = f", first {_MOST} of {len(self._keys)} objectives" if len(self._keys) > _MOST else ", pair by pair"
        return self._chart(words, draw, (2.4 + 1.9 * count, tall(list(self._series), 2.2 + 1.7 * count)[1]))

    def parallel(self) -> Chart:
        keys, best = list(self._keys.values()), [row for row in self._rows if row["front"]]

        def draw(ax: Axes) -> None:
            values = np.array([column(best, key) for key in keys]).T
            low, high = values.min(axis=0), values.max(axis=0)
            rising = np.array([way == "max" for way in self._objectives.values()])
            heights = np.where(high > low, np.where(rising, values - low, high - values) / (high - low + 1e-300), 0.5)
            places, entries = np.arange(len(keys)), []
            for at, label in enumerate(self._series):
                own = np.unique(heights[[row["series"] == label for row in best]], axis=0)
                lines = [np.column_stack([places, line]) for line in own]
                colour, dashes, faint = style(at)["color"], style(at)["ls"], max(0.1, min(0.8, 12 / (len(best) or 1)))
                ax.add_collection(
                    LineCollection(lines, colors=colour, ls=dashes, alpha=faint, rasterized=len(own) > MANY)
                )
                entries.append(Line2D([], [], color=colour, ls=dashes, label=self._labels[label]))
            for line in heights[[row["knee"] and len(self._runs) == 1 for row in best]]:
                ax.plot(places, line, "*-", color=ORANGE, mec=BLACK, markersize=12, linewidth=2, label="knee")
            ax.vlines(places, 0, 1, color=BLACK, linewidth=0.8)
            for at, ends in enumerate(zip(np.where(rising, low, high), np.where(rising, high, low), strict=True)):
                for value, height, edge in zip(ends, (-0.05, 1.05), ("top", "bottom"), strict=True):
                    ax.text(at, height, f"{value:.4g}", ha="center", va=edge, size="small")
            ax.set_xticks(places, [plain(key, 14) for key in keys])
            ax.set(xlim=(-0.3, len(keys) - 0.7), ylim=(-0.14, 1.14), yticks=[], ylabel="better →", frame_on=False)
            ax.tick_params(length=0)
            legend(ax, entries)

        size = (max(6.0, 1.1 * len(keys)), tall(list(self._series))[1])
        return self._chart(", all objectives", draw, size, best)

    def _chart(
        self, words: str, draw: Callable[[Axes], None], size: tuple[float, float], rows: list[Row] | None = None
    ) -> Chart:
        title = "Pareto front" + "s" * (len(self._runs) > 1)
        if is_game(self._runs[0]):
            title = f"{self._role.capitalize()} front" + (", last round" if len(self._runs) == 1 else "s")
            words += ", each against its own opponents" * (len(self._runs) > 1)
        return Chart(title + words, caption(self._runs), self._rows if rows is None else rows, draw, size)

    def _rows_of(self, run: Run) -> list[Row]:
        front = [program for program in run.front if program["role"] == self._role]
        best, bend = {program["id"] for program in front}, knee(front, self._objectives)
        rows = [
            {
                "id": p["id"],
                "kind": "seed" if p["operator"] == "seed" else "program",
                "generation": p["generation"] if p["round"] == p["scored_in"] else 0,
                **{key: p["objectives"][name] for name, key in self._keys.items()},
                "front": p["id"] in best,
                "knee": p["id"] == bend,
                **self._fresh(p["retest"] or {}),
            }
            for p in measured(run, self._role)
        ]
        ids = {row["id"] for row in rows}
        return rows + [
            {"id": row["program"], "kind": "baseline", "front": False, "knee": False, **self._fresh(row["objectives"])}
            for row in run.fresh
            if row["program"] not in ids and row["objectives"]
        ]

    def _fresh(self, estimates: Mapping[str, Row]) -> Row:
        return {
            f"{key} fresh {part}": value
            for name, key in self._keys.items()
            for part, value in estimates.get(name, {}).items()
        }
