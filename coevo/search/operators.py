"""Finding and checking the operators and the strategy that a search's settings name."""

from collections.abc import Sequence

from coevo.config.plugins import blame, label, require, resolve
from coevo.config.settings import Search
from coevo.errors import BadInput
from coevo.records import Brief, Directions
from coevo.search.elitist import Elitist
from coevo.search.memetic import Memetic
from coevo.search.method import Method
from coevo.search.strategies import FixedParent, Strategy
from coevo.variation.llm.templates import templates
from coevo.variation.offline.blind import Blind
from coevo.variation.offline.folders import editor
from coevo.variation.offline.typed import Offline

STRATEGIES = {"nsga2": None, "elitist": Elitist, "memetic": Memetic, "seed-only": FixedParent}
PARENTS = {"initialise": 0, "mutate": 1, "crossover": 2, "explore": 1}  # the built-in operators


def without_model(brief: Brief) -> Offline | Blind:
    return Offline(brief) if brief.helpers else editor(brief)


def parent_count(name: str) -> int:
    """How many parents an operator takes. The user's own says so in an attribute `parents`, or gets one."""
    found = resolve(name, PARENTS, "search.operators")
    count = found if name in PARENTS else getattr(found, "parents", 1)
    if not isinstance(count, int) or count < 0:
        raise BadInput(f"search.operators: the attribute `parents` of {label(name)} must be a count, not {count!r}")
    return count


def in_use(settings: Search, methods: Sequence[Method]) -> list[str]:
    """Every operator that a search may ask a model through."""
    extras = {"initialise": settings.initialise, "explore": settings.plateau, "repair": settings.repairs}
    extras["mutate"] = "crossover" in settings.operators  # of a program with itself
    own = [*settings.operators, *(name for name, used in extras.items() if used)]
    if settings.strategy == "memetic":
        own = [*Memetic.operators, *["repair"] * bool(settings.repairs)]
    return [*own, *(name for method in methods for name in method.operators)]


def new_strategy(settings: Search, objectives: Directions, timings: Sequence[str] = ("cpu_seconds",)) -> Strategy:
    kind = resolve(settings.strategy, STRATEGIES, "search.strategy")
    if kind is None:
        from coevo.search.nsga2 import NSGA2

        return NSGA2(objectives, settings.population, thin=settings.similarity < 1)
    if kind is Elitist:
        return Elitist(objectives, settings, timings)
    with blame(settings.strategy):
        strategy: Strategy = kind(dict(objectives), settings.population)
    require(strategy, ("ask", "tell", "population"), "search.strategy", settings.strategy)
    return strategy


def check(settings: Search, objectives: Directions, timings: Sequence[str] = ("cpu_seconds",)) -> None:
    """Try the user's plug-ins and templates."""
    new_strategy(settings, objectives, timings)
    templates(settings.prompts)
    for name in settings.operators:
        parent_count(name)
