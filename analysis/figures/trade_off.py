"""Return against exploitability: what a policy wins on average, and what it risks for that."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from coevo import Run
from coevo.records import Row
from coevo.search import non_dominated

from ..statistics.exploitability import measure_of, of_policies, of_programs
from ..statistics.names import caption
from ..statistics.roles import wording
from ..statistics.rounds import mixture_payoffs
from .chart import Chart
from .drawing import column, height_with_legend, legend_below, padded, plain
from .palette import BLACK, GREY, series_style

_POLICIES = ("meta", "newest", "uniform", "best-single", "balanced", "seed")  # in the order of their styles


def trade_off_chart(run: Run) -> Chart:
    """A point for each archived row, with the front among them, and a mark for each policy."""
    pairs = zip(run.payoff.mean(axis=1).tolist(), of_programs(run).tolist(), strict=True)
    programs = _with_front([_point(id, *pair) for id, pair in zip(run.game["policies"], pairs, strict=True)])
    [exploitability] = of_policies(run, [-1])
    policies = [
        _point(name, float(mixture_payoffs(run.game, weights).mean()), exploitability[name])
        for name, weights in run.mixtures().items()
    ]
    words = wording(run)
    labels = (measure_of(run), f"mean {words.payoff} {words.on} the archive")
    return _chart("Return against exploitability", run, programs, policies, labels)


def held_out_trade_off_chart(run: Run) -> Chart:
    """The same for the policies alone, where a held-out population defines both figures."""
    policies = [
        _point(row["policy"], row["population_return"], row["exploitability"])
        for row in run.summary
        if "population_return" in row
    ]
    labels = ("exploitability by the held-out population", "population return")
    return _chart("Held-out return against exploitability", run, [], _with_front(policies), labels)


def _point(name: str, payoff: float, exploitability: float) -> Row:
    return {"name": name, "return": payoff, "exploitability": exploitability}


def _with_front(points: Sequence[Row]) -> list[Row]:
    on_front = non_dominated([(-point["return"], point["exploitability"]) for point in points])
    return [point | {"front": bool(flag)} for point, flag in zip(points, on_front, strict=True)]


def _chart(title: str, run: Run, programs: list[Row], policies: list[Row], labels: tuple[str, str]) -> Chart:
    rows = [*programs, *policies]
    front = sorted((row for row in rows if row.get("front")), key=lambda row: (row["exploitability"], row["return"]))

    def draw(ax: Axes) -> None:
        if dominated := [row for row in programs if not row["front"]]:
            ax.plot(*_places(dominated), ".", color=GREY, label=f"archived {wording(run).rows}")
        ax.plot(
            *_places(front),
            ".-",
            color=BLACK,
            linewidth=1,
            drawstyle="steps-post",
            label="their front" if programs else "front",
        )
        for row in policies:
            marks: Row = {"ls": "", "markersize": 10, "fillstyle": "none", "mew": 1.8, "label": row["name"]}
            ax.plot(*_places([row]), **series_style(_POLICIES.index(row["name"])) | marks)
        _keep_in_view(ax, [*front, *(row for row in policies if row["name"] != "seed")], rows)
        ax.set(xlabel=plain(labels[0]), ylabel=plain(labels[1], 34))
        legend_below(ax)

    return Chart(title, caption([run]), rows, draw, (6.0, height_with_legend(["archived policies"] * 8)))


def _keep_in_view(ax: Axes, wanted: Sequence[Row], rows: Sequence[Row]) -> None:
    """Show these points and as far again beyond them, so that a few hopeless programs do not squeeze the rest."""
    across, up = _places(wanted)
    right = 2 * max(across) - min(across)
    bottom = 2 * min(up) - max(up)
    hidden = sum(row["exploitability"] > right or row["return"] < bottom for row in rows)
    if hidden and right > min(across) and bottom < max(up):
        ax.set(xlim=padded((min(across), right)), ylim=padded((bottom, max(up))))
        ax.text(1, 0.01, f"{hidden} out of view", transform=ax.transAxes, ha="right", size="small")


def _places(rows: Sequence[Row]) -> tuple[list[float], list[float]]:
    return column(rows, "exploitability"), column(rows, "return")
