"""Each figure as a function that draws on the user's axes. All raise BadInput for runs that cannot have the figure."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

import coevo
from coevo import BadInput, Run
from coevo.records import Comparison

from ..statistics.comparison import compare_settings, line_up
from ..statistics.cross_play import EPISODES, POOL_SIZE, PlayOptions
from ..statistics.exploitability import is_exact
from ..statistics.runs import RunSource, gather, is_game, require_alike
from .arms import arms_chart, curves_chart
from .curriculum import curriculum_chart
from .exploitability import exploitability_chart
from .forgetting import forgetting_chart
from .fronts import Fronts
from .game_value import game_value_chart
from .held_out import held_out_chart
from .lineage import lineage_chart
from .payoff import payoff_chart
from .progress import fitness_chart, hypervolume_chart
from .seeds import seeds_chart
from .support import support_chart
from .trade_off import held_out_trade_off_chart, trade_off_chart


def front(
    *runs: RunSource, ax: Axes | None = None, role: str | None = None, x: str | None = None, y: str | None = None
) -> Axes:
    """Draw two objectives, with the knee. One run also shows its dominated points; several are overlaid.

    Args:
        runs: Runs, sweeps or folders of runs.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        role: In a game, one of `run.sides`; by default the first.
        x: The objective that goes across, by default the second that varies.
        y: The objective that goes up, by default the first that varies.
    """
    return Fronts(gather(runs), role).scatter(x, y).on(ax)


def scatter_matrix(*runs: RunSource, ax: Axes | None = None, role: str | None = None) -> Axes:
    """Draw every pair of objectives, as insets.

    Args:
        runs: Runs, sweeps or folders of runs.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        role: In a game, one of `run.sides`; by default the first.
    """
    return Fronts(gather(runs), role).matrix().on(ax)


def parallel_coordinates(*runs: RunSource, ax: Axes | None = None, role: str | None = None) -> Axes:
    """Draw a line for each point of the front, with better values higher up.

    Args:
        runs: Runs, sweeps or folders of runs.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        role: In a game, one of `run.sides`; by default the first.
    """
    return Fronts(gather(runs), role).parallel().on(ax)


def hypervolume(
    *runs: RunSource,
    ax: Axes | None = None,
    spend: str = "evaluations",
    role: str | None = None,
    reference: Mapping[str, float] | None = None,
) -> Axes:
    """Draw the front's hypervolume against what was spent.

    Args:
        runs: Runs, sweeps or folders of runs.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        spend: What goes across: evaluations, calls, tokens or usd.
        role: In a game, one of `run.sides`; by default the first.
        reference: For tasks, the reference point that all the runs share, by objective.
    """
    return hypervolume_chart(gather(runs), spend, role, reference).on(ax)


def fitness(
    *runs: RunSource,
    ax: Axes | None = None,
    spend: str = "evaluations",
    role: str | None = None,
    objective: str | None = None,
) -> Axes:
    """Draw an objective's best value so far against what was spent.

    Args:
        runs: Runs, sweeps or folders of runs.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        spend: What goes across: evaluations, calls, tokens or usd.
        role: In a game, one of `run.sides`; by default the first.
        objective: By default the first.
    """
    return fitness_chart(gather(runs), spend, role, objective).on(ax)


def payoff(run: RunSource, *, ax: Axes | None = None) -> Axes:
    """Draw the payoff matrix as a heat map, with both mixtures as insets.

    Args:
        run: A game's run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
    """
    return payoff_chart(coevo.open(run)).on(ax)


def game_value(run: RunSource, *, ax: Axes | None = None) -> Axes:
    """Draw the game's value by round, and the regret that each new environment found.

    Args:
        run: A game's run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
    """
    [game] = _games([coevo.open(run)])
    return game_value_chart(game).on(ax)


def exploitability(*runs: RunSource, ax: Axes | None = None) -> Axes:
    """Draw exploitability by round: of one run's policies, or of several runs' meta-policies.

    Args:
        runs: Runs, sweeps or folders of runs. Several need exact figures.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
    """
    games = _games(runs)
    if len(games) > 1 and not all(map(is_exact, games)):
        raise BadInput(
            "these runs' exploitability is by their own archives, and does not compare; draw them one by one"
        )
    return exploitability_chart(games).on(ax)


def support(run: RunSource, *, ax: Axes | None = None) -> Axes:
    """Draw the weights of the meta-policy's members by round.

    Args:
        run: A game's run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
    """
    return support_chart(coevo.open(run)).on(ax)


def trade_off(run: RunSource, *, ax: Axes | None = None, held_out: bool = False) -> Axes:
    """Draw return against exploitability, with the front marked.

    Args:
        run: A game's run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        held_out: Draw the policies against a held-out population, as `rrps` has, in place of the archive.
    """
    game = coevo.open(run)
    if held_out and not any("population_return" in row for row in game.summary):
        raise BadInput(f"the run in {game.path} has no population return")
    return (held_out_trade_off_chart if held_out else trade_off_chart)(game).on(ax)


def forgetting(
    *runs: RunSource,
    ax: Axes | None = None,
    pool: int = POOL_SIZE,
    episodes: int = EPISODES,
    workers: int | None = None,
    sandbox: bool = True,
) -> Axes:
    """Draw the worst case by round. Several runs are played on a common pool of their environments.

    Args:
        runs: Runs, sweeps or folders of runs.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        pool: The most environments in the common pool.
        episodes: How many are played on each of those.
        workers: How many processes play.
        sandbox: Whether the programs are confined.
    """
    options = PlayOptions(pool, episodes, workers, sandbox, quiet=True)
    return forgetting_chart(_games(runs), options).on(ax)


def curriculum(run: RunSource, *, ax: Axes | None = None) -> Axes:
    """Draw levels of the archived environments.

    Args:
        run: A game's run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
    """
    return curriculum_chart(coevo.open(run)).on(ax)


def held_out(*runs: RunSource, ax: Axes | None = None, objective: str | None = None) -> Axes:
    """Draw a game's held-out payoff, or one objective on a task's held-out split, as bars with intervals.

    Args:
        runs: Runs, sweeps or folders of runs.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        objective: For a task; by default the first.
    """
    return held_out_chart(gather(runs), objective).on(ax)


def lineage(run: RunSource, *, ax: Axes | None = None, role: str | None = None) -> Axes:
    """Draw the ancestors of a task's front, or of a side's archive.

    Args:
        run: A run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        role: In a game, one of `run.sides`; by default the first.
    """
    return lineage_chart(coevo.open(run), role).on(ax)


def learning_curves(run: RunSource, *, ax: Axes | None = None, measure: str = "pass@1") -> Axes:
    """Draw a learning curve for each of a learner's arms.

    Args:
        run: A learner's run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        measure: `pass@1` or `reward`.
    """
    return curves_chart(coevo.open(run), measure).on(ax)


def arms(run: RunSource, *, ax: Axes | None = None, measure: str = "pass@1") -> Axes:
    """Draw how a learner's arms ended: each seed's point, and each arm's mean with its interval.

    Args:
        run: A learner's run, or its folder.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        measure: One of those in `run.arms`.
    """
    return arms_chart(coevo.open(run), measure).on(ax)


def seeds(comparison: Comparison | RunSource, *, ax: Axes | None = None, metric: str | None = None) -> Axes:
    """Draw each seed's score, and each setting's interquartile mean with its interval.

    Args:
        comparison: What `coevo.compare` returned, or a sweep to compare now.
        ax: The axes to draw on, which are returned. By default they are new pyplot axes.
        metric: One of the comparison's, by default the first.
    """
    if not isinstance(comparison, dict):
        comparison = compare_settings(line_up([comparison]), None, PlayOptions())
    return seeds_chart(comparison, metric).on(ax)


def _games(sources: Sequence[RunSource]) -> list[Run]:
    runs = gather(sources)
    require_alike(runs)
    if not is_game(runs[0]):
        raise BadInput(f"the run in {runs[0].path} is a task, and this figure is of games")
    return runs
