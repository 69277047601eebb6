"""Notes on settings that have no effect, since an ablation that changes nothing must not pass in silence."""

from coevo.config.layers import Layer, table
from coevo.config.settings import GameSettings, Memory, Search, Settings

# For each table under [search], the setting that must name it.
_SWITCHES = {"memetic": "strategy", "elitist": "strategy", "primitives": "methods", "judge": "methods"}
_NOT_FOR_MEMETIC = {"population", "operators", "initialise", "adapt", "plateau", "similarity"}


def on_shadowed_overrides(settings: GameSettings, given: Layer) -> list[str]:
    """A note for each override of [search] that does not reach a side."""
    notes = []
    for role in settings.game.turns:
        side = settings.game.side(role)
        for key in table(given, "search"):
            if key in ("strategy", "population") and side.parents != "population":
                notes.append(f"Note: search.{key} does not apply where game.{role}.parents = {side.parents!r}.")
            elif getattr(side.search, key) != getattr(settings.search, key):
                notes.append(f"Note: game.{role}.search.{key} has a value of its own, which wins over search.{key}.")
    return notes


def on_idle_settings(settings: Settings, given: Layer) -> list[str]:
    """A note for each setting of something that is switched off."""
    searches = settings.search_tables()
    notes = []
    for name, switch in _SWITCHES.items():
        is_changed = any(getattr(search, name) != Search.model_fields[name].default for search in searches)
        is_on = any(name in (search.strategy, *search.methods) for search in searches)
        if is_changed and not is_on:
            notes.append(f"Note: [search.{name}] does not apply, since search.{switch} does not name {name}.")
    if settings.memory != Memory() and not settings.remembers:
        notes.append("Note: [memory] does not apply, since search.methods names neither ideas nor tactics.")
    if all(search.strategy == "memetic" for search in searches):
        idle = table(given, "search").keys() & _NOT_FOR_MEMETIC
        notes += [f"Note: search.{key} does not apply to memetic search." for key in sorted(idle)]
    return notes
