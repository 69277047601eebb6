"""A search's operators: the built-in ones, done by a model or offline, and the user's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from coevo.config.plugins import label, resolve
from coevo.config.settings import Search
from coevo.errors import BadInput
from coevo.models.calls import Calls
from coevo.protocols import Operator
from coevo.records import Brief
from coevo.search.task import Task
from coevo.variation.llm.prompted import Prompted
from coevo.variation.llm.templates import templates
from coevo.variation.offline.blind import Blind
from coevo.variation.offline.folders import editor
from coevo.variation.offline.typed import TypedEdits

PARENTS = {"initialise": 0, "mutate": 1, "crossover": 2, "explore": 1}  # that each built-in operator takes
STALL = 100  # a model's proposals in a row with nothing to measure, after which more are a waste of money


@dataclass(frozen=True)
class Proposer:
    """All in which a search with a model differs from one without.

    Attributes:
        built_in: The operators by name.
        prompts: The templates, filled in for this search.
        repairs: How often a rejected proposal is sent back.
        patience: The proposals in a row with nothing to measure at which the search gives up.
        abridges: Whether a proposal may leave out parts of its parent that it means to keep.
    """

    built_in: Mapping[str, Operator]
    prompts: Prompted
    repairs: int
    patience: float
    abridges: bool

    @classmethod
    def of(cls, task: Task, calls: Calls) -> "Proposer":
        """The proposer for a task."""
        prompts = Prompted(task.brief, task.objectives, task.situation, task.settings)
        if calls.offline:
            return cls(_built_in(without_model(task.brief)), prompts, 0, math.inf, abridges=False)
        return cls(_built_in(prompts), prompts, task.settings.repairs, STALL, abridges=True)

    def operator(self, name: str) -> Operator:
        """A built-in operator, or the user's `FILE.py:NAME`."""
        found: Operator = resolve(name, self.built_in, "search.operators")
        return found


def without_model(brief: Brief) -> TypedEdits | Blind:
    """What does the built-in operators offline: typed edits where the brief has helpers, and else blind ones."""
    return TypedEdits(brief) if brief.helpers else editor(brief)


def parent_count(name: str) -> int:
    """How many parents an operator takes. A plug-in says so in an attribute `parents`, or gets one."""
    if name in PARENTS:
        return PARENTS[name]
    count = getattr(resolve(name, PARENTS, "search.operators"), "parents", 1)
    if not isinstance(count, int) or count < 0:
        raise BadInput(f"search.operators: the attribute `parents` of {label(name)} must be a count, not {count!r}")
    return count


def operators_in_use(settings: Search) -> list[str]:
    """The operators through which a search may ask a model, apart from its methods'."""
    names = ["repair"] if settings.repairs else []
    if settings.strategy == "memetic":  # its method orders every proposal
        return names
    names += settings.operators
    if settings.initialise:
        names.append("initialise")
    if settings.plateau:
        names.append("explore")
    if "crossover" in settings.operators:  # that of a program with itself is a mutation
        names.append("mutate")
    return names


def check_operators(settings: Search) -> None:
    """Try the user's operators and templates. Raises BadInput."""
    templates(settings.prompts)
    for name in settings.operators:
        parent_count(name)


def _built_in(maker: TypedEdits | Blind | Prompted) -> dict[str, Operator]:
    return {name: getattr(maker, name) for name in PARENTS}
