"""Making the methods that a search's settings name."""

from typing import Any

from coevo.config import blame, is_plugin, label, require, resolve
from coevo.errors import BadInput
from coevo.methods.behaviour import Behaviour
from coevo.methods.elitist import ElitistGuide
from coevo.methods.ideas import Ideas
from coevo.methods.judge import Judge
from coevo.methods.memetic import MemeticCycle
from coevo.methods.primitives import Primitives
from coevo.methods.profile import Profile
from coevo.methods.prose import Prose
from coevo.methods.tactics import Tactics
from coevo.protocols import BaseMethod, MethodSetup
from coevo.records import TASK_ROLE
from coevo.search import NamedMethod

# In the order that they act: those that choose operators and parents come before those that advise on a parent.
METHODS = {kind.name: kind for kind in (Primitives, Prose, Behaviour, Judge, Profile, Ideas, Tactics)}
# Two papers prescribe more than selection, so a method comes with their strategy. It acts first.
_OF_STRATEGY = {kind.name: kind for kind in (ElitistGuide, MemeticCycle)}


def make_methods(setup: MethodSetup) -> list[NamedMethod]:
    """The methods of a task or a side, in the order that they act. Raises BadInput if one cannot work there."""
    named = {name: resolve(name, METHODS, "search.methods") for name in setup.search.methods}
    if "prose" in named:  # its paper reports how far a child's behaviour is from its parent's
        named["behaviour"] = Behaviour
    if setup.role != TASK_ROLE and "diversity" in setup.objectives and "behaviour" not in named:
        raise BadInput(f'game.{setup.role}.objectives: diversity needs "behaviour" or "prose" in search.methods')
    kinds: dict[str, Any] = {name: kind for name, kind in _OF_STRATEGY.items() if name == setup.search.strategy}
    kinds |= {name: kind for name, kind in METHODS.items() if name in named}
    kinds |= {name: kind for name, kind in named.items() if is_plugin(name)}
    return [_make(origin, kind, setup) for origin, kind in kinds.items()]


def _make(origin: str, kind: Any, setup: MethodSetup) -> NamedMethod:
    has_all_hooks = isinstance(kind, type) and issubclass(kind, BaseMethod)
    name = kind.name if has_all_hooks and kind.name else label(origin)
    if setup.settings.model.offline and (kind.needs_model if has_all_hooks else True):
        free = ", ".join(name for name, kind in METHODS.items() if not kind.needs_model)
        raise BadInput(f"search.methods: {name} needs a model, so pass --model. These need none: {free}")
    with blame(origin):
        method = kind(setup) if has_all_hooks else kind()
    require(method, ("advise", "learn"), "search.methods", origin)
    return NamedMethod(method, name, origin, setup)
