"""The first process of an evaluation, inside the sandbox. It sets up the others, and runs the evaluator."""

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
from coevo.tasks.peers import bridge, hooks, stand_ins  # noqa: F401 (the sandbox preloads `bridge` with this module)
from coevo.tasks.peers.server import start_server
from coevo.tasks.peers.stand_ins import EvaluationResult
from coevo.tasks.peers.verdicts import passes
from coevo.tasks.peers.workspace import SETTINGS_FILE, Note, Workspace

STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")  # of OpenEvolve's cascade


class Job(NamedTuple):
    """How to run an evaluator."""

    format: str  # "openevolve" or "shinka"
    evaluator: str  # its file's name
    cascade: Sequence[float]  # the score that each stage must reach for the next one to run
    python: str | None  # the interpreter that installs our hooks as it starts; None if the candidate is not kept apart
    search_path: str  # for commands
    watched: bool  # whether the supervisor sees which files are read


def run(workspace: Workspace, job: Job) -> None:
    """Run the evaluator. In either format, its outcome is left as JSON in `workspace.results`."""
    _prepare_process(workspace, job)
    evaluator = workspace.task / job.evaluator
    program = str(workspace.program)
    try:
        if job.format == "shinka":
            sys.argv = [str(evaluator), "--program_path", program, "--results_dir", str(workspace.results)]
            runpy.run_path(str(evaluator), run_name="__main__")
        else:
            module = stand_ins.load_program(evaluator, evaluator.stem)
            result = _run_cascade(module, program, job.cascade, workspace.rehearsal)
            stand_ins.write_json(workspace.results / "metrics.json", vars(result))
    except SystemExit as request:
        os._exit(request.code if isinstance(request.code, int) else 1)
    except Exception as error:
        workspace.note(Note.FAILED, "".join(traceback.format_exception_only(error)))
        raise


def _prepare_process(workspace: Workspace, job: Job) -> None:
    sys.dont_write_bytecode = True
    os.environ.update(PATH=job.search_path, PYTHONDONTWRITEBYTECODE="1")
    stand_ins.install()
    if job.python:
        _keep_apart(workspace, job.python, job.search_path)
    if not job.watched:
        _note_reads(workspace)
    folder = str(workspace.work)
    os.chdir(folder)
    os.environ.update(HOME=folder, TMPDIR=folder)
    tempfile.tempdir = folder
    sys.path.insert(0, str(workspace.task))
    random.seed(workspace.seed)
    np.random.seed(workspace.seed)  # noqa: NPY002 (evaluators draw from it)


def _keep_apart(workspace: Workspace, python: str, search_path: str) -> None:
    """Install the hooks in this process, and see that each Python that it starts installs them too."""
    server = start_server(workspace) if workspace.file.endswith(".py") else ""
    (workspace.private / SETTINGS_FILE).write_text(json.dumps([workspace, server]), "utf-8")
    sys.executable = python
    os.environ["PATH"] = os.pathsep.join([str(Path(python).parent), search_path])
    hooks.install(workspace, server)


def _note_reads(workspace: Workspace) -> None:
    """Without the sandbox, only what Python itself opens can be seen."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open":
            return
        path, _, flags = arguments
        if isinstance(path, str | Path) and not flags & os.O_WRONLY:
            workspace.note(Note.READ, os.path.realpath(path))

    sys.addaudithook(audit)


def _run_cascade(module: ModuleType, program: str, thresholds: Sequence[float], rehearsal: bool) -> EvaluationResult:
    """Run the stages of an OpenEvolve evaluator, or its `evaluate` if it has none, and merge their results.

    A rehearsal goes through every stage, so that it shows what a better program than the seed would meet.
    """
    if not thresholds or not hasattr(module, STAGES[0]):
        return _run_stage(module, "evaluate", program)
    total = _run_stage(module, STAGES[0], program)
    for stage, threshold in zip(STAGES[1:], thresholds, strict=False):
        if not hasattr(module, stage):
            break
        if not rehearsal and not passes(total.metrics, threshold):
            break
        restart_clock()
        try:
            result = _run_stage(module, stage, program)
            total = EvaluationResult(total.metrics | result.metrics, total.artifacts | result.artifacts)
        except Exception:
            if not rehearsal:
                raise
    return total


def _run_stage(module: ModuleType, stage: str, program: str) -> EvaluationResult:
    result = getattr(module, stage)(program)
    if isinstance(result, dict):  # some evaluators nest the two parts, or only the artifacts, in a plain dict
        nested = {name: result[name] for name in ("metrics", "artifacts") if isinstance(result.get(name), dict)}
        rest = {name: value for name, value in result.items() if name not in nested}
        result = EvaluationResult(nested.get("metrics", {}) | rest, nested.get("artifacts", {}))
    if not isinstance(getattr(result, "metrics", None), dict):
        raise TypeError(f"{stage} must return a dict or an EvaluationResult, not {type(result).__name__}")
    return EvaluationResult(result.metrics, dict(result.artifacts or {}))
