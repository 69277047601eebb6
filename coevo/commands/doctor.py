"""`coevo doctor`: whether this machine, and an experiment, can run."""

import importlib.util
import os
import platform
from collections.abc import Mapping
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from coevo.config.arguments import PathLike
from coevo.config.experiment import load
from coevo.config.settings import AnySettings, GameSettings, Limits, Model, StudySettings
from coevo.errors import CoevoError
from coevo.records import Check
from coevo.sandbox.client import Sandbox
from coevo.sandbox.workers import Workers, worker_count

_ESSENTIAL = ("files", "network")  # the protections without which a run needs --sandbox off
_WITHOUT = {
    "files": "not confined; runs need --sandbox off",
    "network": "not confined; runs need --sandbox off (on Linux, install libseccomp2)",
    "processes": "programs can start and signal processes (needs Linux with libseccomp2)",
    "memory": "limits.memory_mb is not enforced (needs Linux)",
    "imports": "no Landlock: programs can import only preloaded modules, and tasks cannot use files or commands",
}


def doctor(experiment: PathLike | None = None) -> list[Check]:
    """Check the sandbox and the models. No model is called.

    Args:
        experiment: As for `run`. If it is given, its settings, seeds and plug-ins are checked too.

    Raises:
        BadInput: The experiment is wrong, as `run` would find it to be.
    """
    limits = Limits()
    with closing(Sandbox(limits.seconds, limits.memory_mb)) as sandbox:
        protections = sandbox.protections()
    checks = [_ok("coevo", f"{version('coevo')} on Python {platform.python_version()}, {worker_count(None)} workers")]
    checks += [_protection(name, holds) for name, holds in protections.items()]
    checks += [_local_models(), _model_server()]
    if experiment is not None:
        checks += _experiment(experiment, protections)
    return checks


def _protection(name: str, holds: bool) -> Check:
    check = f"sandbox: {name}"
    if holds:
        return _ok(check, "the standard library and installed packages" if name == "imports" else "confined")
    if name in _ESSENTIAL:
        return _problem(check, _WITHOUT[name])
    return _note(check, _WITHOUT[name])


def _has_local_extra() -> bool:
    return all(importlib.util.find_spec(name) for name in ("xllamacpp", "huggingface_hub"))


def _local_models() -> Check:
    if _has_local_extra():
        return _ok("local models", "installed")
    return _note("local models", "need the extra `local`")


def _model_server() -> Check:
    given = [name for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL") if os.environ.get(name)]
    if given:
        return _ok("model server", f"set: {', '.join(given)}")
    return _note(
        "model server", "OPENAI_API_KEY and OPENAI_BASE_URL are not set; offline, manual and local need neither"
    )


def _experiment(experiment: PathLike, protections: Mapping[str, bool]) -> list[Check]:
    from coevo.runs.plans import plan  # it imports the whole engine

    loaded = load(experiment, {})
    settings = loaded.settings
    checks = [_ok("settings", _description(settings))]
    checks += [_note("settings", note) for note in loaded.notes]
    if all(protections[name] for name in _ESSENTIAL):
        with Workers(1) as workers:
            notes = plan(settings, confine=True, workers=workers).notes
        checks.append(_ok("seeds and plug-ins", "the seeds pass the gates, and every plug-in loads"))
        checks += [_note("evaluator", note) for note in notes]
    models = [model for model, _ in settings.model.members()] or [settings.model]
    return checks + [_model(model) for model in models]


def _description(settings: AnySettings) -> str:
    if isinstance(settings, GameSettings):
        return f"domain {settings.game.domain}, method {settings.game.method}"
    if isinstance(settings, StudySettings):
        return f"a {settings.kind}: {settings.describe()}"
    return f"a task with the objectives {', '.join(settings.task.objectives)}"


def _model(model: Model) -> Check:
    from coevo.models.ensemble import connect

    kind, _, file = model.name.partition(":")
    if kind == "local":  # connecting would download it and start it
        if not _has_local_extra():
            return _problem("model", "local models need the extra `local`")
        if file.endswith(".gguf") and not Path(file).is_file():
            return _problem("model", f"the model file {file} does not exist")
        return _ok("model", model.name)
    try:
        with connect(model, Path(), print):
            return _ok("model", model.name)
    except CoevoError as error:
        return _problem("model", str(error))


def _ok(check: str, detail: str) -> Check:
    return {"check": check, "status": "ok", "detail": detail}


def _note(check: str, detail: str) -> Check:
    return {"check": check, "status": "note", "detail": detail}


def _problem(check: str, detail: str) -> Check:
    return {"check": check, "status": "problem", "detail": detail}
