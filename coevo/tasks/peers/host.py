"""The first process of an evaluation: it sets the others up, and runs the evaluator."""

import contextlib
import json
import os
import random
import runpy
import sys
import tempfile
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from coevo.sandbox.supervisor import restart_clock
from coevo.tasks.peers import bridge, candidate, hooks, stand_ins  # noqa: F401 (the fork server loads them all)
from coevo.tasks.peers.site import Site
from coevo.tasks.peers.stand_ins import EvaluationResult
from coevo.tasks.peers.verdicts import passes


class Job(NamedTuple):
    format: str
    evaluator: str  # its file's name
    cascade: Sequence[float]
    python: str | None  # the interpreter that installs our hooks as it starts; None if the candidate is not kept apart
    search_path: str
    watched: bool  # whether the supervisor sees which files are read


def run(site: Site, job: Job) -> None:
    """Either way, the outcome is JSON in `site.results`."""
    sys.dont_write_bytecode = True
    os.environ |= {"PATH": job.search_path, "PYTHONDONTWRITEBYTECODE": "1"}
    stand_ins.install()
    if job.python:
        server = candidate.start_server(site) if site.file.endswith(".py") else ""
        (site.own / "site.json").write_text(json.dumps([site, server]), "utf-8")
        sys.executable = job.python
        os.environ["PATH"] = os.pathsep.join([str(Path(job.python).parent), job.search_path])
        hooks.install(site, server)
    if not job.watched:
        _note_reads(site)
    os.chdir(site.work)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(site.work)
    sys.path.insert(0, str(site.task))
    random.seed(site.seed)
    np.random.seed(site.seed)  # noqa: NPY002 (evaluators draw from it)
    evaluator, program = site.task / job.evaluator, str(site.program)
    try:
        if job.format == "shinka":
            sys.argv = [str(evaluator), "--program_path", program, "--results_dir", str(site.results)]
            runpy.run_path(str(evaluator), run_name="__main__")
        else:
            module = stand_ins.load_program(evaluator, evaluator.stem)
            result = _cascade(module, program, job.cascade, site.rehearsal)
            stand_ins.save(site.results / "metrics.json", vars(result))
    except SystemExit as request:
        os._exit(request.code if isinstance(request.code, int) else 1)
    except Exception as error:
        site.note("failed", "".join(traceback.format_exception_only(error)))
        raise


def _cascade(module: ModuleType, program: str, thresholds: Sequence[float], rehearsal: bool) -> EvaluationResult:
    """A rehearsal goes through every stage, so that it shows what a better program than the seed would meet."""
    stages = [f"evaluate_stage{number}" for number in (1, 2, 3)]
    stages = stages[: len(thresholds) + 1] if thresholds and hasattr(module, stages[0]) else ["evaluate"]
    total = _stage(module, stages[0], program)
    for stage, threshold in zip(stages[1:], thresholds, strict=False):
        if not (hasattr(module, stage) and (rehearsal or passes(total.metrics, threshold))):
            break
        restart_clock()
        with contextlib.suppress(*[Exception] if rehearsal else []):
            result = _stage(module, stage, program)
            total = EvaluationResult(total.metrics | result.metrics, total.artifacts | result.artifacts)
    return total


def _stage(module: ModuleType, stage: str, program: str) -> EvaluationResult:
    result = getattr(module, stage)(program)
    if isinstance(result, dict):  # some evaluators nest the two parts, or only the artifacts, in a plain dict
        parts = {name: result[name] for name in ("metrics", "artifacts") if isinstance(result.get(name), dict)}
        rest = {name: value for name, value in result.items() if name not in parts}
        result = EvaluationResult(parts.get("metrics", {}) | rest, parts.get("artifacts", {}))
    if not isinstance(getattr(result, "metrics", None), dict):
        raise TypeError(f"{stage} must return a dict or an EvaluationResult, not {type(result).__name__}")
    return EvaluationResult(result.metrics, dict(result.artifacts or {}))


def _note_reads(site: Site) -> None:
    """Without the sandbox, only what Python itself opens can be seen."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | Path) and not arguments[2] & os.O_WRONLY:
            site.note("read", os.path.realpath(arguments[0]))

    sys.addaudithook(audit)
