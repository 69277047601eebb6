"""Stand-ins for what an evaluator imports from its peer's package, and for what the sandbox lacks.

Evaluators call these by the peers' names and keywords, so those must stay as they are.
"""

import _multiprocessing  # type: ignore[import-not-found]
import ctypes
import importlib.util
import json
import mmap
import multiprocessing.context
import multiprocessing.heap
import multiprocessing.synchronize
import sys
import time
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

import numpy as np

Metrics = dict[str, Any]


def install() -> None:
    """Let this process import the peers' modules, and use `multiprocessing` inside the sandbox."""
    _add_module("openevolve.evaluation_result", EvaluationResult)
    _add_module("openevolve.evaluator", EvaluationResult)
    _add_module("shinka.core.wrap_eval", run_shinka_eval, save_json_results, load_program)
    _keep_locks_private()


@dataclass
class EvaluationResult:
    """OpenEvolve's result of an evaluation."""

    metrics: Metrics
    artifacts: Metrics = field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: Metrics) -> "EvaluationResult":
        return cls(metrics)

    def to_dict(self) -> Metrics:
        return self.metrics

    def has_artifacts(self) -> bool:
        return bool(self.artifacts)

    def get_artifact_keys(self) -> list[str]:
        return list(self.artifacts)


def load_program(program_path: str | Path, name: str = "program") -> types.ModuleType:
    """ShinkaEvolve's way to import a file."""
    spec = importlib.util.spec_from_file_location(name, program_path)
    if not (spec and spec.loader):
        raise ImportError(f"{program_path} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def save_json_results(results_dir: str, metrics: Metrics, correct: bool, error: str | None = None) -> None:
    """ShinkaEvolve's way to report an outcome."""
    Path(results_dir).mkdir(parents=True, exist_ok=True)
    write_json(Path(results_dir, "metrics.json"), metrics)
    write_json(Path(results_dir, "correct.json"), {"correct": bool(correct), "error": error})


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], Metrics] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    *_: object,
    **__: object,
) -> tuple[Metrics, bool, str | None]:
    """ShinkaEvolve's harness. Plots, early stopping and parallel runs are left out: all runs are made, in turn."""
    outputs = []
    seconds = []
    complaints = []
    error: str | None
    metrics: Metrics
    try:
        experiment = getattr(load_program(program_path), experiment_fn_name)
        for index in range(num_runs):
            keywords = get_experiment_kwargs(index) if get_experiment_kwargs else {"seed": index + 1}
            start = time.perf_counter()
            outputs.append(experiment(**keywords))
            seconds.append(time.perf_counter() - start)
            if validate_fn:
                verdict = validate_fn(outputs[-1])
                if not verdict[0]:
                    complaints.append(verdict[1] or "validation failed")
        metrics = aggregate_metrics_fn(outputs) if aggregate_metrics_fn else {"num_successful_runs": len(outputs)}
        metrics |= {"execution_time_mean": fmean(seconds or [0]), "execution_time_std": pstdev(seconds or [0])}
        if validate_fn:
            metrics |= {"num_valid_runs": num_runs - len(complaints), "num_invalid_runs": len(complaints)}
            metrics["all_validation_errors"] = complaints
        metrics.pop("extra_data", None)
        error = complaints[0] if complaints else None
    except Exception as raised:  # noqa: BLE001 (the candidate is incorrect, with this reason)
        metrics = {"combined_score": 0.0}
        error = complaints[0] if complaints else f"{type(raised).__name__}: {raised}"
    correct = error is None
    save_json_results(results_dir, metrics, correct, error)
    return metrics, correct, error


def write_json(path: Path, content: object) -> None:
    """Write whatever an evaluator returns. What JSON has no form for becomes text."""
    path.write_text(json.dumps(content, default=_as_json, skipkeys=True))


def _as_json(value: Any) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, bytes):
        return f"({len(value)} bytes that are not text)" if b"\0" in value else value.decode(errors="replace")
    return str(value)


def _add_module(dotted_name: str, *members: Any) -> None:
    """Make `members` importable from a module, and from each package above it."""
    parts = dotted_name.split(".")
    parent = None
    for depth, part in enumerate(parts, 1):
        name = ".".join(parts[:depth])
        module = sys.modules.setdefault(name, types.ModuleType(name))
        vars(module).update({member.__name__: member for member in members}, __path__=[])
        if parent:
            setattr(parent, part, module)
        parent = module


def _keep_locks_private() -> None:
    """`multiprocessing` keeps its locks in /dev/shm, which other programs share. Anonymous memory does as well."""
    if sys.platform != "linux":
        return
    real = _multiprocessing.SemLock
    pages = []  # keeps the locks' memory mapped

    class SemLock:
        SEM_VALUE_MAX = real.SEM_VALUE_MAX

        def __new__(cls, kind: int, value: int, maximum: int, name: str, unlink: bool) -> Any:
            page = mmap.mmap(-1, mmap.PAGESIZE)
            pages.append(page)
            address = ctypes.addressof(ctypes.c_char.from_buffer(page))
            between_processes = 1
            ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), between_processes, value)
            return real._rebuild(address, kind, maximum, None)

    vars(_multiprocessing)["SemLock"] = SemLock
    # Shared arrays go to the temporary folder instead.
    setattr(multiprocessing.heap.Arena, "_dir_candidates", [])  # noqa: B010 (it is private)
    # Only a fork can inherit anonymous memory, so every start method becomes "fork".
    contexts = vars(multiprocessing.context)["_concrete_contexts"]
    contexts.update(dict.fromkeys(contexts, contexts["fork"]))
    setattr(multiprocessing.context._default_context, "_default_context", contexts["fork"])  # noqa: B010
