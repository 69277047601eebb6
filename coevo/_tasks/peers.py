"""Running an OpenEvolve or ShinkaEvolve evaluator. It imports the candidate, so the two share one confined child."""

import json
import os
import signal
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from coevo._copies import scrubbed
from coevo._errors import Invalid
from coevo._records import CRASHED, UNSTEADY, Row
from coevo._sandbox.shell import search_path, supervised
from coevo._sandbox.trial import Trial
from coevo._settings import Task
from coevo._tasks import peer_host

_COPIED_BYTES, _MAX_RESULT_BYTES = 2**20, 2**24


def too_large_to_copy(files: Mapping[str, str]) -> dict[str, str]:
    """Folders and large files. The others are copied, so that the evaluator may write to them."""
    return {
        name: path for name, path in files.items() if Path(path).is_dir() or Path(path).stat().st_size > _COPIED_BYTES
    }


def file_name(seed: str) -> str:
    """Not the seed's own, which the evaluator may load as its baseline."""
    return f"evolved_program{Path(seed).suffix}"


class Peer:
    def __init__(self, task: Task, files: Mapping[str, str]) -> None:
        self._task = task
        self._copies = {
            name: scrubbed(name, Path(files[name]).read_bytes())
            for name in files.keys() - too_large_to_copy(files).keys()
        }

    def __call__(self, trial: Trial, seed: int, split: str) -> Row:
        task = self._task
        for name, data in self._copies.items():
            (trial.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if trial.folder / name != trial.path:
                (trial.folder / name).write_bytes(data)
        evaluator, results = trial.folder / Path(task.evaluator).name, trial.folder / "results_of_this_evaluation"
        job = partial(
            peer_host.run, task.format, evaluator, trial.path, results, task.cascade, trial.seed, search_path()
        )
        try:
            done = supervised(trial, job, b"", None)
        finally:
            trial.log = ""  # evaluators print their private metrics
        if (metrics := _json(results / "metrics.json")) is None or (
            task.format == "shinka" and (verdict := _json(results / "correct.json")) is None
        ):
            code = done.returncode
            ending = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code} and no result"
            last = done.stderr.strip().rpartition("\n")[2]
            failure = Invalid(last if "Traceback" in done.stderr else ending, CRASHED)
            failure.add_note(done.stderr.strip()[-4000:])
            raise failure
        return _shinka(metrics, verdict or {}) if task.format == "shinka" else _openevolve(metrics)


def _json(path: Path) -> Row | None:
    """A file that the candidate may have written, or replaced with one of our links."""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            content = json.loads(file.read(_MAX_RESULT_BYTES))
    except (OSError, ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) else None


def _openevolve(result: Row) -> Row:
    metrics, artifacts = _table(result.get("metrics")), _table(result.get("artifacts"))
    notes = _listed(artifacts)[:1000]
    if isinstance(error := metrics.get("error"), str) and error:
        raise Invalid(f"{error}\n{notes}".strip(), UNSTEADY)
    if metrics.get("timeout") is True:
        raise Invalid("ran out of time (the evaluator's own limit)", CRASHED)
    if metrics.get("validity") == 0:
        raise Invalid(f"validity is 0\n{notes}".strip())
    score = {} if (mean := peer_host.score(metrics)) is None else {"combined_score": mean}
    return _own(score | metrics) | {"feedback": _listed(metrics | artifacts)}


def _shinka(metrics: Row, verdict: Row) -> Row:
    public, private = _table(metrics.pop("public", None)), _table(metrics.pop("private", None))
    feedback = metrics.pop("text_feedback", "") or ""
    feedback = "\n".join(map(str, feedback)) if isinstance(feedback, list) else str(feedback)
    if not verdict.get("correct"):
        raise Invalid(f"{verdict.get('error') or 'the evaluator found it incorrect'}\n{feedback}".strip())
    hidden = {name: value for name, value in private.items() if name not in public | metrics}
    return _own(private | metrics | public) | {"private": hidden, "feedback": f"{_listed(public)}\n{feedback}".strip()}


def _own(metrics: Row) -> Row:
    """Their metrics, without the names that mean something else to coevo."""
    return {name: value for name, value in metrics.items() if name not in ("features", "artifacts", "private")}


def _table(value: Any) -> Row:
    return value if isinstance(value, dict) else {}


def _listed(values: Row) -> str:
    return "\n".join(
        f"{name}: {value:.7g}" if isinstance(value, float) else f"{name}: {value}" for name, value in values.items()
    )
