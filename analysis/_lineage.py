"""Where a task's front or a side's archive came from."""

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from coevo import Run

from ._chart import BLACK, GREY, MANY, Chart, column, legend, plain, style, whole_numbers
from ._pareto import distinct, evenly
from ._runs import caption, is_game, short_names, side
from ._spend import UNITS, spend
from ._text import Row

_SHOWN = 16  # programs whose ancestors are drawn


def ancestors(run: Run, ids: list[str]) -> list[str]:
    """Those programs, and then their parents and so on, nearest first."""
    parents, found = {program["id"]: program["parents"] for program in run.programs}, dict.fromkeys(ids)
    for id in (queue := list(found)):
        new = [parent for parent in parents[id] if parent in parents and parent not in found]
        found |= dict.fromkeys(new)
        queue += new
    return list(found)


def lineage(run: Run, role: str | None = None) -> Chart:
    role, objectives = side([run], role)
    if is_game(run):
        archive = run.game["policies" if role == "policy" else "environments"] if run.history else []
        labels = {id: name for id, name in short_names(run).items() if id in evenly(archive, 2 * _SHOWN)}
    else:
        labels = {p["id"]: p["id"].removeprefix("program-") for p in evenly(distinct(run.front, objectives), _SHOWN)}
    kept = set(ancestors(run, list(labels)))
    programs = {
        program["id"]: program | {"evaluations": spent}
        for program, spent in zip(run.programs, spend(run, "evaluations").tolist(), strict=True)
        if program["id"] in kept and program["role"] == role
    }
    parents = {id: [parent for parent in program["parents"] if parent in programs] for id, program in programs.items()}
    lanes = _lanes(parents)
    rows = [
        {"id": id, "label": labels.get(id), "lane": lanes[id], "parents": " ".join(parents[id])}
        | {key: program[key] for key in ("evaluations", "round", "generation", "operator")}
        for id, program in programs.items()
    ]

    def draw(ax: Axes) -> None:
        where = {row["id"]: (row["evaluations"], row["lane"]) for row in rows}
        first = [[where[own[0]], (where[own[0]][0], where[id][1]), where[id]] for id, own in parents.items() if own]
        second = [[where[parent], where[id]] for id, own in parents.items() for parent in own[1:]]
        dense = len(rows) > MANY
        ax.add_collection(LineCollection(first, colors="#666666", linewidths=0.7, rasterized=dense))
        ax.add_collection(LineCollection(second, colors=GREY, linewidths=0.7, linestyles="--", rasterized=dense))
        for at, operator in enumerate(dict.fromkeys(row["operator"] for row in rows)):
            own = [row for row in rows if row["operator"] == operator]
            look: Row = style(at - 1) | {"ls": "", "markersize": 4.5 if len(rows) < 150 else 3, "rasterized": dense}
            ax.plot(column(own, "evaluations"), column(own, "lane"), label=plain(operator), **look)
        marked = [row for row in rows if row["label"]]
        ring: Row = {
            "mfc": "none",
            "mec": BLACK,
            "markersize": 9,
            "label": "archived" if is_game(run) else "on the front",
        }
        ax.plot(column(marked, "evaluations"), column(marked, "lane"), "o", **ring)
        for at, row in enumerate(sorted(marked, key=lambda row: (row["lane"], row["evaluations"]))):
            crowded = sum(other["lane"] == row["lane"] for other in marked) > 1
            offset = (0, -13 if at % 2 else 7) if crowded else (7, 2)
            ax.annotate(
                row["label"],
                where[row["id"]],
                offset,
                textcoords="offset points",
                size=7,
                ha="center" if crowded else "left",
            )
        ax.set(xlabel=UNITS["evaluations"], yticks=[], ylim=(max(lanes.values()) + 1, -1), xmargin=0.07)
        ax.spines["left"].set_visible(False)
        whole_numbers(ax.xaxis)
        legend(ax, [Line2D([], [], color=GREY, ls="--", label="second parent")] * bool(second))

    title = f"Lineage of the archived {role.replace('y', 'ie')}s" if is_game(run) else "Lineage of the front"
    return Chart(title, caption([run]), rows, draw, (7.0, min(9, 2.6 + 0.17 * len(set(lanes.values())))))


def _lanes(parents: dict[str, list[str]]) -> dict[str, int]:
    """The tree of first parents, with each program in the lane of its newest child, so that no two branches cross."""
    children: dict[str | None, list[str]] = {}
    for id, own in parents.items():
        children.setdefault(own[0] if own else None, []).append(id)
    lanes, lane, stack = {}, 0, children.get(None, [])[::-1]
    while stack:
        lanes[id := stack.pop()] = lane
        stack += children.get(id, [])
        lane += id not in children
    return lanes
