"""`coevo list` and `coevo doctor`: what is installed, and whether it works here."""

import builtins
import importlib.util
import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

from coevo.config import experiment as _experiment
from coevo.config.arguments import PathLike
from coevo.config.domains import domain_class, installed
from coevo.config.settings import GameSettings, Limits, Model, StudySettings
from coevo.errors import CoevoError
from coevo.records import Row
from coevo.sandbox.client import Sandbox
from coevo.sandbox.workers import Workers, worker_count

Rows = builtins.list[Row]
Checks = builtins.list[tuple[str, str, str]]
_WITHOUT = {
    "files": "not confined; runs need --sandbox off",
    "network": "not confined; runs need --sandbox off (on Linux, install libseccomp2)",
    "processes": "programs can start and signal processes (needs Linux with libseccomp2)",
    "memory": "limits.memory_mb is not enforced (needs Linux)",
    "imports": "no Landlock: programs can import only preloaded modules, and tasks cannot use files or commands",
}


def list() -> Rows:
    """The shipped experiments and sweeps, each described by its file's first line; the records; and the domains."""
    rows = [
        {"kind": kind, "name": name, "description": path.read_text("utf-8").partition("\n")[0].lstrip("# ")}
        for kind, paths in (("experiment", _experiment.shipped()), ("sweep", _experiment.shipped_sweeps()))
        for name, path in paths.items()
    ]
    for name, path in _experiment.shipped_records().items():
        rows.append({"kind": "record", "name": name, "description": json.loads(path.read_bytes())["about"]})
    for name in sorted(installed()):
        try:
            description = (domain_class(name).__doc__ or "").strip().partition("\n")[0]
        except CoevoError as error:  # one broken package must not hide the others
            description = str(error)
        rows.append({"kind": "domain", "name": name, "description": description})
    return rows


def doctor(experiment: PathLike | None = None) -> Rows:
    """Rows of `check`, `status` (ok, note or problem) and `detail`. A bad experiment raises BadInput, as in `run`.

    No model is called.
    """
    checks = [
        ("coevo", "ok", f"{version('coevo')} on Python {platform.python_version()}, {worker_count(None)} workers")
    ]
    sandbox = Sandbox(Limits().seconds, Limits().memory_mb)
    protections = sandbox.protections()
    sandbox.close()
    for name, holds in protections.items():
        severity = "problem" if name in ("files", "network") else "note"
        works = "the standard library and installed packages" if name == "imports" else "confined"
        checks.append((f"sandbox: {name}", "ok" if holds else severity, works if holds else _WITHOUT[name]))
    local = all(map(importlib.util.find_spec, ("xllamacpp", "huggingface_hub")))
    checks.append(("local models", "ok" if local else "note", "installed" if local else "need the extra `local`"))
    given = [name for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL") if os.environ.get(name)]
    unset = "OPENAI_API_KEY and OPENAI_BASE_URL are not set; offline, manual and local need neither"
    checks.append(("model server", "ok" if given else "note", f"set: {', '.join(given)}" if given else unset))
    if experiment is not None:
        checks += _try(experiment, protections["files"] and protections["network"], local)
    return [{"check": check, "status": status, "detail": detail} for check, status, detail in checks]


def _try(experiment: PathLike, confined: bool, has_local: bool) -> Checks:
    from coevo.runs.plans import plan

    loaded = _experiment.load(experiment, {})
    settings = loaded.settings
    if isinstance(settings, GameSettings):
        checks = [("settings", "ok", f"domain {settings.game.domain}, method {settings.game.method}")]
    elif isinstance(settings, StudySettings):
        checks = [("settings", "ok", f"a {settings.kind}: {settings.describe()}")]
    else:
        checks = [("settings", "ok", f"a task with the objectives {', '.join(settings.task.objectives)}")]
    checks += [("settings", "note", note) for note in loaded.notes]
    if confined:
        with Workers(1) as workers:
            notes = plan(settings, True, workers).notes
        checks.append(("seeds and plug-ins", "ok", "the seeds pass the gates, and every plug-in loads"))
        checks += [("evaluator", "note", note) for note in notes]
    models = [model for model, _ in settings.model.members()] or [settings.model]
    problems = [_problem(model, has_local) for model in models]
    return checks + [("model", "problem" if p else "ok", p or m.name) for m, p in zip(models, problems, strict=True)]


def _problem(model: Model, has_local: bool) -> str | None:
    from coevo.models.ensemble import connect

    kind, _, file = model.name.partition(":")
    if kind != "local":
        try:
            with connect(model, Path(), print):
                return None
        except CoevoError as error:
            return str(error)
    if not has_local:
        return "local models need the extra `local`"
    return f"the model file {file} does not exist" if file.endswith(".gguf") and not Path(file).is_file() else None
