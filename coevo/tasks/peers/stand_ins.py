"""Stand-ins for what an evaluator imports from its peer's package, and for what the sandbox lacks."""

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
    _stand_in()
    _keep_locks_private()


@dataclass
class EvaluationResult:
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
    spec = importlib.util.spec_from_file_location(name, program_path)
    if not (spec and spec.loader):
        raise ImportError(f"{program_path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def save_json_results(results_dir: str, metrics: Metrics, correct: bool, error: str | None = None) -> None:
    Path(results_dir).mkdir(parents=True, exist_ok=True)
    save(Path(results_dir, "metrics.json"), metrics)
    save(Path(results_dir, "correct.json"), {"correct": bool(correct), "error": error})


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
    """Plots, early stopping and parallel runs are left out: all runs are made, in turn."""
    outputs, seconds, complaints = [], [], []
    error: str | None
    metrics: Metrics
    try:
        experiment = getattr(load_program(program_path), experiment_fn_name)
        for index in range(num_runs):
            keywords = get_experiment_kwargs(index) if get_experiment_kwargs else {"seed": index + 1}
            start = time.perf_counter()
            outputs.append(experiment(**keywords))
            seconds.append(time.perf_counter() - start)
            if validate_fn and not (verdict := validate_fn(outputs[-1]))[0]:
                complaints.append(verdict[1] or "validation failed")
        metrics = aggregate_metrics_fn(outputs) if aggregate_metrics_fn else {"num_successful_runs": len(outputs)}
        metrics |= {"execution_time_mean": fmean(seconds or [0]), "execution_time_std": pstdev(seconds or [0])}
        if validate_fn:
            metrics |= {"num_valid_runs": num_runs - len(complaints), "num_invalid_runs": len(complaints)}
            metrics["all_validation_errors"] = complaints
        metrics.pop("extra_data", None)
        error = complaints[0] if complaints else None
    except Exception as raised:  # noqa: BLE001 (the candidate is incorrect, with this reason)
        metrics, error = {"combined_score": 0.0}, complaints[0] if complaints else f"{type(raised).__name__}: {raised}"
    save_json_results(results_dir, metrics, error is None, error)
    return metrics, error is None, error


def save(path: Path, content: object) -> None:
    def plain(value: Any) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, bytes):
            return f"({len(value)} bytes that are not text)" if b"\0" in value else value.decode(errors="replace")
        return str(value)

    path.write_text(json.dumps(content, default=plain, skipkeys=True))


def _stand_in() -> None:
    theirs = {
        "openevolve.evaluation_result": [EvaluationResult],
        "openevolve.evaluator": [EvaluationResult],
        "shinka.core.wrap_eval": [run_shinka_eval, save_json_results, load_program],
    }
    for dotted, members in theirs.items():
        parent = None
        parts = dotted.split(".")
        for end, part in enumerate(parts, 1):
            module = sys.modules.setdefault(name := ".".join(parts[:end]), types.ModuleType(name))
            vars(module).update({member.__name__: member for member in members}, __path__=[])  # type: ignore[attr-defined]
            if parent:
                setattr(parent, part, module)
            parent = module


def _keep_locks_private() -> None:
    """`multiprocessing` keeps its locks in /dev/shm, which other programs share. Anonymous memory does as well."""
    if sys.platform != "linux":
        return
    real, pages = _multiprocessing.SemLock, []

    class SemLock:
        SEM_VALUE_MAX = real.SEM_VALUE_MAX

        def __new__(cls, kind: int, value: int, most: int, name: str, unlink: bool) -> Any:
            pages.append(page := mmap.mmap(-1, mmap.PAGESIZE))
            address = ctypes.addressof(ctypes.c_char.from_buffer(page))
            ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
            return real._rebuild(address, kind, most, None)

    vars(_multiprocessing)["SemLock"] = SemLock
    setattr(multiprocessing.heap.Arena, "_dir_candidates", [])  # noqa: B010 (it is private)
    contexts = vars(multiprocessing.context)["_concrete_contexts"]  # only a fork can inherit that memory
    contexts.update(dict.fromkeys(contexts, contexts["fork"]))
    setattr(multiprocessing.context._default_context, "_default_context", contexts["fork"])  # noqa: B010
