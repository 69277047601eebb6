"""Published ways to make search learn, each a plug-in on `Method`. docs/methods.md has their sources."""

from collections.abc import Sequence

from coevo.config.plugins import is_plugin, resolve
from coevo.config.settings import Search, Settings
from coevo.errors import BadInput
from coevo.methods.behaviour import Behaviour
from coevo.methods.ideas import Ideas
from coevo.methods.judge import Judge
from coevo.methods.own import Own
from coevo.methods.primitives import Primitives
from coevo.methods.profile import Profile
from coevo.methods.prose import Prose
from coevo.methods.tactics import Tactics
from coevo.records import Brief, Directions, Role
from coevo.search.method import Method

# In the order that they act: those that choose operators and parents come before those that advise on a parent.
METHODS = {kind.name: kind for kind in (Primitives, Prose, Behaviour, Judge, Profile, Ideas, Tactics)}


def methods_of(
    settings: Settings, search: Search, role: Role, brief: Brief, objectives: Directions
) -> Sequence[Method]:
    """Made and checked."""
    kinds = {name: resolve(name, METHODS, "search.methods") for name in search.methods}
    wanted = {*kinds, *["behaviour"] * ("prose" in kinds)}
    made: list[Method] = [kind(settings, search, role) for name, kind in METHODS.items() if name in wanted]
    made += [Own(name, kind, settings, search, role) for name, kind in kinds.items() if is_plugin(name)]
    if role != "program" and "diversity" in objectives and "behaviour" not in wanted:
        raise BadInput(f'game.{role}.objectives: diversity needs "behaviour" or "prose" in search.methods')
    for method in made:
        if method.needs_model and settings.model.offline:
            free = ", ".join(name for name, kind in METHODS.items() if not kind.needs_model)
            raise BadInput(f"search.methods: {method.name} needs a model, so pass --model. These need none: {free}")
        method.check(brief, objectives)
    return made
