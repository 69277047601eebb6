"""Finding a strategy by its name."""

from collections.abc import Callable, Sequence

from coevo.config import Search, blame, require, resolve
from coevo.protocols import Strategy
from coevo.records import Directions
from coevo.search.strategies.elitist import Elitist
from coevo.search.strategies.single import BestParent, FixedParent


def _nsga2(objectives: Directions, settings: Search, timings: Sequence[str]) -> Strategy:
    from coevo.search.strategies.nsga2 import NSGA2  # pymoo takes half a second to import

    return NSGA2(objectives, settings.population, thin=settings.similarity < 1)


STRATEGIES: dict[str, Callable[[Directions, Search, Sequence[str]], Strategy]] = {
    "nsga2": _nsga2,
    "elitist": lambda objectives, settings, timings: Elitist(
        objectives, settings.population, settings.elitist, timings
    ),
    "memetic": lambda objectives, *_: BestParent(objectives),
    "seed-only": lambda *_: FixedParent(),
}


def new_strategy(settings: Search, objectives: Directions, timings: Sequence[str] = ("cpu_seconds",)) -> Strategy:
    """The strategy that `search.strategy` names, for one search.

    Args:
        settings: The search's.
        objectives: Their directions by name.
        timings: The objectives that are times.
    """
    if settings.strategy in STRATEGIES:
        return STRATEGIES[settings.strategy](objectives, settings, timings)
    kind = resolve(settings.strategy, STRATEGIES, "search.strategy")
    with blame(settings.strategy):
        strategy: Strategy = kind(dict(objectives), settings.population)
    require(strategy, ("ask", "tell", "population"), "search.strategy", settings.strategy)
    return strategy
