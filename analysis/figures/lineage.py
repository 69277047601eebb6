"""Where a task's front or a side's archive came from: a tree of parents, along the evaluations spent."""

from collections import Counter
from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from coevo import Run
from coevo.records import TASK_ROLE, Row

from ..statistics.ancestry import ancestors
from ..statistics.arrays import evenly
from ..statistics.names import archive_labels, caption
from ..statistics.pareto import distinct
from ..statistics.roles import archive, several
from ..statistics.runs import choose_role, is_game, shared_objectives
from ..statistics.spend import UNITS, spent_by_program
from .chart import Chart
from .drawing import MOST_VECTOR_POINTS, column, legend_below, plain, whole_numbers
from .palette import BLACK, GREY, series_style

# The most programs whose ancestors are drawn.
_MOST_OF_A_FRONT = 16
_MOST_OF_AN_ARCHIVE = 32
_CROWDED = 150  # programs, from which on they are drawn small


def lineage_chart(run: Run, role: str | None = None) -> Chart:
    """The ancestors of a task's front or of a side's archive, each marked with the operator that made it."""
    role = choose_role([run], role)
    labels = _result_labels(run, role)
    related = set(ancestors(run, labels))
    programs = {p["id"]: p for p in run.programs if p["id"] in related and p["role"] == role}
    spent = dict(zip((p["id"] for p in run.programs), spent_by_program(run, "evaluations").tolist(), strict=True))
    parents = {id: [parent for parent in program["parents"] if parent in programs] for id, program in programs.items()}
    lanes = _lanes(parents)
    rows: list[Row] = [
        {
            "id": id,
            "label": labels.get(id),
            "lane": lanes[id],
            "parents": " ".join(parents[id]),
            "evaluations": spent[id],
            "round": program["round"],
            "generation": program["generation"],
            "operator": program["operator"],
        }
        for id, program in programs.items()
    ]

    def draw(ax: Axes) -> None:
        entries = _draw_descent(ax, rows, parents)
        _draw_programs(ax, rows)
        _mark_results(ax, [row for row in rows if row["label"]], "archived" if is_game(run) else "on the front")
        ax.set(xlabel=UNITS["evaluations"], yticks=[], ylim=(max(lanes.values()) + 1, -1), xmargin=0.07)
        ax.spines["left"].set_visible(False)
        whole_numbers(ax.xaxis)
        legend_below(ax, entries)

    title = f"Lineage of the archived {several(role)}" if is_game(run) else "Lineage of the front"
    height = min(9, 2.6 + 0.17 * len(set(lanes.values())))
    return Chart(title, caption([run]), rows, draw, (7.0, height))


def _result_labels(run: Run, role: str) -> dict[str, str]:
    """The programs whose ancestors are drawn, with their labels."""
    if is_game(run):
        labels = archive_labels(run)
        return {id: labels[id] for id in evenly(archive(run, role), _MOST_OF_AN_ARCHIVE)}
    shown = evenly(distinct(run.front, shared_objectives([run])), _MOST_OF_A_FRONT)
    return {program["id"]: program["id"].removeprefix(f"{TASK_ROLE}-") for program in shown}


def _lanes(parents: Mapping[str, list[str]]) -> dict[str, int]:
    """Each program's height in the tree of first parents. It shares its newest child's, so no two branches cross."""
    roots = []
    children: dict[str, list[str]] = {}
    for id, its_parents in parents.items():
        if its_parents:
            children.setdefault(its_parents[0], []).append(id)
        else:
            roots.append(id)
    lanes = {}
    lane = 0
    stack = roots[::-1]
    while stack:
        id = stack.pop()
        lanes[id] = lane
        if id in children:
            stack += children[id]
        else:
            lane += 1
    return lanes


def _draw_descent(ax: Axes, rows: list[Row], parents: Mapping[str, list[str]]) -> list[Line2D]:
    """An elbow from each first parent, and a dashed line from any other. Returns the legend's entries for them."""
    places = {row["id"]: (row["evaluations"], row["lane"]) for row in rows}
    elbows = []
    dashes = []
    for id, its_parents in parents.items():
        if its_parents:
            start = places[its_parents[0]]
            end = places[id]
            elbows.append([start, (start[0], end[1]), end])
            dashes += [[places[other], end] for other in its_parents[1:]]
    dense = len(rows) > MOST_VECTOR_POINTS
    ax.add_collection(LineCollection(elbows, colors="#666666", linewidths=0.7, rasterized=dense))
    ax.add_collection(LineCollection(dashes, colors=GREY, linewidths=0.7, linestyles="--", rasterized=dense))
    return [Line2D([], [], color=GREY, ls="--", label="second parent")] if dashes else []


def _draw_programs(ax: Axes, rows: list[Row]) -> None:
    marks: Row = {
        "ls": "",
        "markersize": 4.5 if len(rows) < _CROWDED else 3,
        "rasterized": len(rows) > MOST_VECTOR_POINTS,
    }
    operators = dict.fromkeys(row["operator"] for row in rows)
    for index, operator in enumerate(operators, start=-1):  # the seed comes first, and takes the last colour: black
        made = [row for row in rows if row["operator"] == operator]
        ax.plot(column(made, "evaluations"), column(made, "lane"), label=plain(operator), **series_style(index) | marks)


def _mark_results(ax: Axes, rows: list[Row], meaning: str) -> None:
    """A ring and a label for each. Labels that share a lane go above and below it by turns."""
    ax.plot(column(rows, "evaluations"), column(rows, "lane"), "o", mfc="none", mec=BLACK, markersize=9, label=meaning)
    in_lane = Counter(row["lane"] for row in rows)
    for index, row in enumerate(sorted(rows, key=lambda row: (row["lane"], row["evaluations"]))):
        if in_lane[row["lane"]] > 1:
            offset = (0, -13) if index % 2 else (0, 7)
            alignment = "center"
        else:
            offset = (7, 2)
            alignment = "left"
        place = (row["evaluations"], row["lane"])
        ax.annotate(row["label"], place, offset, textcoords="offset points", size=7, ha=alignment)
