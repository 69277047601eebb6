"""Which figures a run gets, and which several runs get together. Each goes by the stem of its files' names."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from coevo import Run
from coevo.records import TASK_ROLE

from ..statistics.cross_play import PlayOptions
from ..statistics.exploitability import is_exact
from ..statistics.roles import has_pictures, is_symmetric
from ..statistics.runs import is_game, is_learner, objectives_by_role, shared_objectives
from ..statistics.spend import total_spent
from ..statistics.text import file_name
from .arms import learner_charts
from .chart import Chart
from .curriculum import curriculum_chart
from .exploitability import exploitability_chart
from .forgetting import forgetting_chart
from .fronts import Fronts
from .game_value import game_value_chart
from .held_out import held_out_chart
from .lineage import lineage_chart
from .payoff import payoff_chart
from .progress import fitness_chart, hypervolume_chart
from .support import support_chart
from .trade_off import held_out_trade_off_chart, trade_off_chart

NamedCharts = Iterator[tuple[str, Chart]]

_MOST_OBJECTIVES = 6  # of a task, that get a figure each


@lru_cache(maxsize=1)  # as a run ends, its report shows what has just been drawn
def charts_of(run: Run) -> dict[str, Chart]:
    """The figures of one run, by stem."""
    return _without_empty(learner_charts(run) if is_learner(run) else _search_charts(run))


def overlaid_charts(runs: Sequence[Run]) -> dict[str, Chart]:
    """The figures of several comparable runs that need no playing, by stem."""
    charts = _without_empty(_common_charts(runs))
    if all(run.history and is_exact(run) for run in runs):  # figures against a run's own archive do not compare
        charts["exploitability"] = exploitability_chart(runs)
    return charts


def _without_empty(charts: NamedCharts) -> dict[str, Chart]:
    """A front is kept even if it is empty, so that a run always has a figure."""
    return {stem: chart for stem, chart in charts if chart.rows or stem.endswith("front")}


def _search_charts(run: Run) -> NamedCharts:
    yield from _common_charts([run])
    for role in run.objectives:
        yield _stem(role, "lineage"), lineage_chart(run, role)
    if run.history:
        yield "payoff", payoff_chart(run)
        yield "game-value", game_value_chart(run)
        yield "forgetting", forgetting_chart([run], PlayOptions())
        yield "support", support_chart(run)
        if is_symmetric(run) or is_exact(run):
            yield "exploitability", exploitability_chart([run])
            yield "trade-off", trade_off_chart(run)
            yield "held-out-trade-off", held_out_trade_off_chart(run)
        if has_pictures(run):
            yield "curriculum", curriculum_chart(run)


def _common_charts(runs: Sequence[Run]) -> NamedCharts:
    """The figures that one run or several can have."""
    yield from _front_charts(runs)
    yield from _progress_charts(runs)
    if is_game(runs[0]):
        yield "held-out", held_out_chart(runs)
    elif len(runs) == 1:
        for name in _featured_objectives(runs):
            if _depends_on_the_split(runs[0], name):
                yield f"held-out-{file_name(name)}", held_out_chart(runs, name)


def _front_charts(runs: Sequence[Run]) -> NamedCharts:
    for role in runs[0].objectives:
        objectives = shared_objectives(runs, role)
        if any(objectives_by_role(run)[role] != objectives for run in runs):  # methods may give a side different ones
            continue
        fronts = Fronts(runs, role)
        yield _stem(role, "front"), fronts.scatter()
        if len(objectives) > 2:
            yield _stem(role, "front-matrix"), fronts.matrix()
            yield _stem(role, "front-parallel"), fronts.parallel()


def _progress_charts(runs: Sequence[Run]) -> NamedCharts:
    units = ["evaluations"]
    if all(total_spent(run, "tokens") for run in runs):
        units.append("tokens")
    for unit in units:
        if len(shared_objectives(runs)) > 1:
            yield f"hypervolume-by-{unit}", hypervolume_chart(runs, unit)
        for name in _featured_objectives(runs):
            yield f"fitness-{file_name(name)}-by-{unit}", fitness_chart(runs, unit, objective=name)


def _featured_objectives(runs: Sequence[Run]) -> list[str]:
    most = 1 if is_game(runs[0]) else _MOST_OBJECTIVES
    return list(shared_objectives(runs))[:most]


def _stem(role: str, kind: str) -> str:
    return kind if role == TASK_ROLE else f"{role}-{kind}"


def _depends_on_the_split(run: Run, objective: str) -> bool:
    """Whether any held-out value differs from what search measured. A program's size, for one, does not."""
    measured = {program["id"]: program["objectives"].get(objective) for program in run.programs}
    return any(
        row["objectives"][objective]["value"] != measured[row["program"]]
        for row in run.held_out
        if objective in row["objectives"] and row["program"] in measured
    )
