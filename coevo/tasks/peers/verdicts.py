"""Turning what a peer's evaluator reports into what one of coevo's would return, or into a rejection."""

import math
import re
from collections.abc import Collection
from numbers import Real
from statistics import fmean
from typing import Any

from coevo.errors import Cause, Invalid
from coevo.records import CRASHED, UNSTEADY, Row

# In characters.
_ARTIFACTS_IN_REJECTION = 4000
_ARTIFACTS_IN_FEEDBACK = 16_000
_MAX_REASON = 1000
_MAX_ARTIFACT_NAME = 40

_MAX_ARTIFACTS = 40
_CUT = "[...]"
_FAILURE_NAME = re.compile(r"(\w+_)?(errors?|exception|traceback)|error_(type|message)|failure_(reason|stage)")
_NO_FAILURE = re.compile(r"(?i)(none|null|false|n/a|ok|\[\]|\{\}|[-+.\de]*)")  # a number is a measured error


def passes(metrics: Row, threshold: float) -> bool:
    """Whether OpenEvolve's cascade goes on. Unlike its fitness, the mean here counts feature dimensions and flags."""
    numbers = {name: float(value) for name, value in metrics.items() if isinstance(value, Real) and name != "error"}
    if not numbers:
        return False
    return numbers.get("combined_score", fmean(numbers.values())) >= threshold


def of_openevolve(result: Row, dimensions: Collection[str], raised: str) -> Row:
    """Read the result of an OpenEvolve evaluator.

    Args:
        result: Its `metrics` and `artifacts`.
        dimensions: The metrics that are feature dimensions, and do not count towards fitness.
        raised: The first exception that the program raised, whatever the evaluator made of it, or "".

    Raises:
        Invalid: The result shows one of the ways in which such evaluators report a failure.
    """
    metrics = _as_dict(result.get("metrics"))
    artifacts = _as_dict(result.get("artifacts"))
    fitness = _fitness(metrics, dimensions)
    timed_out = metrics.get("timeout") is True

    def rejection(reason: str, violation: float) -> Invalid:
        details = dict(artifacts)
        if raised:
            details["the program raised"] = raised
        text = f"{reason[-_MAX_REASON:]}\n{_list_artifacts(details, _ARTIFACTS_IN_REJECTION)}"
        return Invalid(text.strip(), violation, Cause.TIMEOUT if timed_out else Cause.OTHER)

    if isinstance(metrics.get("error"), str) and metrics["error"]:
        raise rejection(metrics["error"], UNSTEADY)
    if timed_out:
        raise rejection("ran out of time (the evaluator's own limit)", CRASHED)
    if metrics.get("validity") == 0:
        raise rejection("validity is 0", 1)
    # Zeros for a program that crashed are no measurement: its latency of 0 would take the front.
    if _scored_nothing(metrics, fitness):
        failure = _failure_in(artifacts)
        if not failure and not fitness:
            failure = raised
        if failure:
            raise rejection(failure.strip().partition("\n")[0], UNSTEADY)

    feedback = f"{_list_metrics(metrics)}\n{_list_artifacts(artifacts, _ARTIFACTS_IN_FEEDBACK)}".strip()
    if fitness is not None:
        metrics = {"combined_score": fitness} | metrics
    return _without_reserved_names(metrics) | {"feedback": feedback}


def of_shinka(metrics: Row, verdict: Row) -> Row:
    """Read a ShinkaEvolve evaluator's metrics.json and correct.json. Raises Invalid if the program is incorrect."""
    public = _as_dict(metrics.pop("public", None))
    private = _as_dict(metrics.pop("private", None))
    text = metrics.pop("text_feedback", "") or ""
    text = "\n".join(map(str, text)) if isinstance(text, list) else str(text)
    if not verdict.get("correct"):
        error = str(verdict.get("error") or "the evaluator found it incorrect")
        half = _ARTIFACTS_IN_REJECTION // 2
        raise Invalid(f"{_end_of(error, half)}\n{_end_of(text, half)}".strip())
    hidden = {name: value for name, value in private.items() if name not in public and name not in metrics}
    feedback = f"{_list_metrics(public)}\n{text}".strip()
    return _without_reserved_names(private | metrics | public) | {"private": hidden, "feedback": feedback}


def _fitness(metrics: Row, dimensions: Collection[str]) -> float | None:
    """OpenEvolve's: `combined_score`, or else the mean of the numbers that are neither NaN nor a feature dimension."""
    numbers = _numbers(metrics)
    if "combined_score" in numbers:
        return numbers["combined_score"]
    known = {name: value for name, value in numbers.items() if not math.isnan(value)}
    if not known:
        return None
    counted = [value for name, value in known.items() if name not in dimensions]
    if not counted:
        counted = list(known.values())
    return sum(counted) / len(counted)


def _scored_nothing(metrics: Row, fitness: float | None) -> bool:
    if fitness is None or not fitness > 0:  # it may be NaN
        return True
    if "combined_score" in metrics:
        return False
    # A mean may be above zero for a time alone, so see whether at least half of the numbers are zero.
    numbers = list(_numbers(metrics).values())
    return 2 * numbers.count(0) >= len(numbers)


def _failure_in(artifacts: Row) -> str:
    """The line of an artifact that tells of a failure, or ""."""
    texts = {name: str(value).strip() for name, value in artifacts.items()}
    for name, text in texts.items():
        if _FAILURE_NAME.fullmatch(name) and not _NO_FAILURE.fullmatch(text):
            return text.rpartition("\n")[2]
    for line in reversed(texts.get("stderr", "").split("\n")):
        if re.search(r"(?i)error|exception", line):
            return line
    return ""


def _list_artifacts(artifacts: Row, room: int) -> str:
    """Each artifact gets an equal share of `room` characters, and what a short one leaves goes to the others."""
    texts = {name: str(value) for name, value in list(artifacts.items())[:_MAX_ARTIFACTS]}
    kept: dict[str, str] = {}
    for name in sorted(texts, key=lambda name: len(texts[name])):
        share = room // (len(texts) - len(kept))
        kept[name] = _end_of(texts[name], share)
        room -= len(kept[name])
    return "\n".join(f"{name[:_MAX_ARTIFACT_NAME]}: {kept[name]}" for name in texts)


def _list_metrics(metrics: Row) -> str:
    return "\n".join(
        f"{name}: {value:.7g}" if isinstance(value, float) else f"{name}: {value}" for name, value in metrics.items()
    )


def _end_of(text: str, length: int) -> str:
    """At most `length` characters. The end is kept, since that is where a log names the cause."""
    if len(text) <= length:
        return text
    return _CUT + text[len(text) - length + len(_CUT) :]


def _numbers(metrics: Row) -> dict[str, float]:
    """The metrics that are numbers. True and False are not."""
    return {name: value for name, value in metrics.items() if type(value) in (int, float)}


def _without_reserved_names(metrics: Row) -> Row:
    """These names mean something else to coevo."""
    return {name: value for name, value in metrics.items() if name not in ("features", "artifacts", "private")}


def _as_dict(value: Any) -> Row:
    return value if isinstance(value, dict) else {}
