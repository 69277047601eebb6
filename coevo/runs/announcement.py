"""What a run says about itself as it begins."""

import math
from pathlib import Path
from urllib.parse import urlsplit

from coevo.config.settings import AnySettings, GameSettings, StudySettings, TaskSettings
from coevo.runs.plans import Plan
from coevo.search.hooks import with_all_hooks

Searching = GameSettings | TaskSettings


def announcement(name: str, settings: AnySettings, folder: Path | None, plan: Plan) -> str:
    """A line that says what will be done, followed by any warnings and the plan's notes.

    Args:
        name: The experiment's.
        settings: The experiment's.
        folder: Where the run is written. A dry run has none.
        plan: The experiment's.
    """
    if isinstance(settings, StudySettings):
        headline = f"{name}: {settings.describe()} (no LLM)"
    else:
        clauses = [f"{name} {_size(settings, plan)} {_proposer(settings)}"]
        clauses += filter(None, [_repairs(settings), _methods(settings, plan), _budget(settings)])
        headline = ", ".join(clauses)
    headline += f". Writing to {folder}" if folder else "."
    return "\n".join([headline, *_warnings(settings, plan), *_capped_concurrency(settings), *plan.notes])


def methods_calls(settings: AnySettings, plan: Plan) -> int:
    """The most model calls that the plan's methods add to those of its proposals."""
    count = 0
    for method, named in with_all_hooks(plan.methods):
        proposals = [search.planned for role, search in settings.searches() if role == named.setup.role]
        per_generation = 1 if named.setup.search.strategy == "memetic" else named.setup.search.offspring
        generations = [math.ceil(planned / per_generation) for planned in proposals]
        count += method.most_calls(sum(proposals), sum(generations))
    return count


def _size(settings: Searching, plan: Plan) -> str:
    proposals = _counted(plan.proposals, "proposal")
    if isinstance(settings, GameSettings):
        return f"({settings.game.method}): {_counted(settings.game.rounds, 'round')}, {proposals}"
    objectives = ", ".join(f"{name} {direction}" for name, direction in settings.task.objectives.items())
    return f"({objectives}): {proposals}"


def _proposer(settings: Searching) -> str:
    if settings.model.offline:
        return "by offline search (no LLM)"
    label = settings.model.label()
    text = "in manual mode" if label == "manual" else f"from {label}"
    hosts = {str(urlsplit(model.base_url).hostname) for model, _ in settings.model.members() if model.base_url}
    if hosts:
        text += f" at {', '.join(sorted(hosts))}"
    return text


def _repairs(settings: Searching) -> str | None:
    """Where `search.proposals` is set, it counts the repairs too."""
    repairs = max((search.repairs for _, search in settings.searches() if search.proposals is None), default=0)
    if settings.model.offline or not repairs:
        return None
    return f"each with up to {repairs} more to repair it"


def _methods(settings: Searching, plan: Plan) -> str | None:
    names = dict.fromkeys(method.name for method in plan.methods)
    if not names:
        return None
    text = f"with {', '.join(names)}"
    calls = 0 if settings.model.offline else methods_calls(settings, plan)
    if calls:
        text += f" (about {calls:,} further calls at most)"
    return text


def _budget(settings: Searching) -> str | None:
    limits = []
    for unit, limit in settings.budget:
        applies = unit == "minutes" or not settings.model.offline
        if applies and limit is not None:
            limits.append(f"{limit:,} {unit}")
    return f"within a budget of {', '.join(limits)}" if limits else None


def _warnings(settings: AnySettings, plan: Plan) -> list[str]:
    warnings = []
    unconfined = [name for name in ("files", "network", "processes", "memory") if not plan.protections[name]]
    if unconfined:
        warnings.append(f"Warning: generated code is not confined in its use of {', '.join(unconfined)}.")
    if not plan.protections["imports"]:
        warnings.append("This system has no Landlock, so programs can open no file, and import only preloaded modules.")
    if isinstance(settings, TaskSettings) and not settings.task.isolate:
        warnings.append(
            "With task.isolate = false the evaluator shares its process, so your machine is protected, "
            "but a candidate could forge its own score."
        )
    return warnings


def _capped_concurrency(settings: AnySettings) -> list[str]:
    """A generation has no more calls in flight than it has proposals."""
    if isinstance(settings, StudySettings) or settings.model.offline:
        return []
    concurrency = settings.model.concurrency
    sizes = [search.offspring for _, search in settings.searches() if search.schedule == "generations"]
    if min(sizes, default=concurrency) >= concurrency:
        return []
    return [
        f"Note: search.offspring = {min(sizes)} caps the calls in flight below model.concurrency = {concurrency}. "
        'Raise it, or set search.schedule = "steady".'
    ]


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
