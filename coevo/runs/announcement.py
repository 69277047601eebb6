"""What a run says and stores about itself as it begins."""

import math
import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from urllib.parse import urlsplit

from coevo.config.settings import AnySettings, GameSettings, StudySettings, TaskSettings
from coevo.runs.plans import Plan
from coevo.search.hooks import with_all_hooks

_PACKAGES = (
    "coevo numpy scipy pymoo moocore nashpy gymnasium minigrid highway-env mujoco openai pygments pycparser nono-py"
)


@cache
def packages() -> dict[str, str]:
    """The versions that a result may depend on."""
    found = {"python": platform.python_version()}
    for name in _PACKAGES.split():
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def extra_calls(settings: AnySettings, work: Plan) -> int:
    """The most calls that the methods add."""
    count = 0
    for method, named in with_all_hooks(work.methods):
        planned = [search.planned for role, search in settings.searches() if role == named.setup.role]
        a_generation = 1 if named.setup.search.strategy == "memetic" else named.setup.search.offspring
        count += method.most_calls(sum(planned), sum(math.ceil(proposals / a_generation) for proposals in planned))
    return count


def announcement(name: str, settings: AnySettings, folder: Path | None, work: Plan) -> str:
    if isinstance(settings, StudySettings):
        text = f"{name}: {settings.describe()} (no LLM)"
    else:
        text = name + _search(settings, work)
    text += f". Writing to {folder}" if folder else "."
    if lacking := [name for name in ("files", "network", "processes", "memory") if not work.protections[name]]:
        text += f"\nWarning: generated code is not confined in its use of {', '.join(lacking)}."
    if not work.protections["imports"]:
        text += "\nThis system has no Landlock, so programs can open no file, and import only preloaded modules."
    if isinstance(settings, TaskSettings) and not settings.task.isolate:
        text += "\nWith task.isolate = false the evaluator shares its process, so your machine is protected, "
        text += "but a candidate could forge its own score."
    return "\n".join([text, *work.notes])


def _search(settings: GameSettings | TaskSettings, work: Plan) -> str:
    if isinstance(settings, GameSettings):
        text = f" ({settings.game.method}): {settings.game.rounds} round{'s' * (settings.game.rounds != 1)},"
    else:
        text = f" ({', '.join(f'{name} {way}' for name, way in settings.task.objectives.items())}):"
    text += f" {work.proposals:,} proposal{'s' * (work.proposals != 1)}"
    if settings.model.offline:
        text += " by offline search (no LLM)"
    else:
        repairs = max((search.repairs * (search.proposals is None) for _, search in settings.searches()), default=0)
        text += " in manual mode" if settings.model.label() == "manual" else f" from {settings.model.label()}"
        places = {urlsplit(model.base_url).hostname for model, _ in settings.model.members() if model.base_url}
        text += f" at {', '.join(sorted(map(str, places)))}" if places else ""
        text += f", each with up to {repairs} more to repair it" if repairs else ""
    if names := dict.fromkeys(method.name for method in work.methods):
        extra = 0 if settings.model.offline else extra_calls(settings, work)
        text += f", with {', '.join(names)}" + f" (about {extra:,} further calls at most)" * bool(extra)
    limits = {
        unit: limit
        for unit, limit in settings.budget
        if limit is not None and (unit == "minutes" or not settings.model.offline)
    }
    text += f", within a budget of {', '.join(f'{limit:,} {unit}' for unit, limit in limits.items())}" if limits else ""
    return text
