"""Each figure as a function. It draws on `ax`, or on new pyplot axes, and returns them.

`runs` are runs, sweeps or folders of runs. `role` is a game's side: "policy", the default, or "environment".
"""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

import coevo

from . import _arms, _curriculum, _held_out, _lineage, _payoff, _progress, _rounds, _seeds
from ._compare import compare
from ._fronts import Fronts
from ._pool import EPISODES, POOL
from ._runs import Named, gather, is_game, require_alike
from ._text import Row


def front(
    *runs: Named, ax: Axes | None = None, role: str | None = None, x: str | None = None, y: str | None = None
) -> Axes:
    """Two objectives, with the knee. One run has its dominated points by generation; several are overlaid."""
    return Fronts(gather(runs), role).scatter(x, y).on(ax)


def scatter_matrix(*runs: Named, ax: Axes | None = None, role: str | None = None) -> Axes:
    """Every pair of objectives, as insets."""
    return Fronts(gather(runs), role).matrix().on(ax)


def parallel_coordinates(*runs: Named, ax: Axes | None = None, role: str | None = None) -> Axes:
    """A line for each point of the front, with better values higher up."""
    return Fronts(gather(runs), role).parallel().on(ax)


def hypervolume(
    *runs: Named,
    ax: Axes | None = None,
    spend: str = "evaluations",
    role: str | None = None,
    reference: Mapping[str, float] | None = None,
) -> Axes:
    """The front's hypervolume against evaluations, calls, tokens or usd. Tasks share one reference point."""
    return _progress.hypervolume(gather(runs), spend, role, reference).on(ax)


def fitness(
    *runs: Named,
    ax: Axes | None = None,
    spend: str = "evaluations",
    role: str | None = None,
    objective: str | None = None,
) -> Axes:
    """An objective's best so far, by default the first's, against evaluations, calls, tokens or usd."""
    return _progress.fitness(gather(runs), spend, role, objective).on(ax)


def payoff(run: Named, *, ax: Axes | None = None) -> Axes:
    """The payoff matrix as a heat map, with both mixtures as insets."""
    return _payoff.payoff(coevo.open(run)).on(ax)


def game_value(run: Named, *, ax: Axes | None = None) -> Axes:
    """The game's value by round, and the regret that each new environment found."""
    return _rounds.game_value(_games([coevo.open(run)])[0]).on(ax)


def forgetting(
    *runs: Named,
    ax: Axes | None = None,
    pool: int = POOL,
    episodes: int = EPISODES,
    workers: int | None = None,
    sandbox: bool = True,
) -> Axes:
    """The worst case by round. Several runs are played on a common `pool` of environments, for `episodes` each."""
    return _rounds.forgetting(_games(runs), pool, episodes, workers=workers, sandbox=sandbox, quiet=True).on(ax)


def curriculum(run: Named, *, ax: Axes | None = None) -> Axes:
    """Levels of the archived environments."""
    return _curriculum.curriculum(coevo.open(run)).on(ax)


def held_out(*runs: Named, ax: Axes | None = None, objective: str | None = None) -> Axes:
    """A game's held-out success, or one objective on a task's held-out split, as bars with intervals."""
    return _held_out.held_out(gather(runs), objective).on(ax)


def lineage(run: Named, *, ax: Axes | None = None, role: str | None = None) -> Axes:
    """The ancestors of a task's front, or of a side's archive."""
    return _lineage.lineage(coevo.open(run), role).on(ax)


def learning_curves(run: Named, *, ax: Axes | None = None, measure: str = "pass@1") -> Axes:
    """A learner's `pass@1` or `reward` by step, for each arm."""
    return _arms.curves(coevo.open(run), measure).on(ax)


def arms(run: Named, *, ax: Axes | None = None, measure: str = "pass@1") -> Axes:
    """One of a learner's measures: each seed's point, and each arm's mean with its interval."""
    return _arms.arms(coevo.open(run), measure).on(ax)


def seeds(comparison: Row | Named, *, ax: Axes | None = None, metric: str | None = None) -> Axes:
    """Of a sweep, or of what `coevo.compare` returned: each seed's point, and each setting's interquartile mean."""
    return _seeds.seeds(comparison if isinstance(comparison, dict) else compare(comparison), metric).on(ax)


def _games(named: Sequence[Named]) -> list[coevo.Run]:
    require_alike(runs := gather(named))
    if not is_game(runs[0]):
        raise coevo.BadInput(f"the run in {runs[0].path} is a task, and this figure is of games")
    return runs
