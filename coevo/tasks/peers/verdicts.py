"""From what a peer's evaluator returns to objectives and feedback, or to a rejection."""

import math
import re
from collections.abc import Collection
from numbers import Real
from statistics import fmean
from typing import Any

from coevo.errors import Cause, Invalid
from coevo.records import CRASHED, UNSTEADY, Row

_IN_A_REJECTION, _IN_FEEDBACK = 4000, 16_000  # characters of artifacts
_FAILURE = re.compile(r"(\w+_)?(errors?|exception|traceback)|error_(type|message)|failure_(reason|stage)")
_NOTHING = re.compile(r"(?i)(none|null|false|n/a|ok|\[\]|\{\}|[-+.\de]*)")


def fitness(metrics: Row, dimensions: Collection[str]) -> float | None:
    """OpenEvolve's: `combined_score`, or else the mean of the numbers that are neither NaN nor a feature dimension."""
    numbers = _numbers(metrics)
    if "combined_score" in numbers:
        return numbers["combined_score"]
    known = {name: value for name, value in numbers.items() if not math.isnan(value)}
    counted = [value for name, value in known.items() if name not in dimensions] or list(known.values())
    return sum(counted) / len(counted) if counted else None


def passes(metrics: Row, threshold: float) -> bool:
    """Whether the cascade goes on. Unlike its fitness, OpenEvolve's mean here counts feature dimensions and flags."""
    numbers = {name: float(value) for name, value in metrics.items() if isinstance(value, Real) and name != "error"}
    return bool(numbers) and numbers.get("combined_score", fmean(numbers.values())) >= threshold


def of_openevolve(result: Row, dimensions: Collection[str], raised: str) -> Row:
    """`raised` is the first exception that the program raised, whatever the evaluator made of it."""
    metrics, artifacts = _table(result.get("metrics")), _table(result.get("artifacts"))
    score = fitness(metrics, dimensions)

    cause = Cause.TIMEOUT if metrics.get("timeout") is True else Cause.OTHER

    def rejection(reason: str, violation: float) -> Invalid:
        told = artifacts | ({"the program raised": raised} if raised else {})
        return Invalid(f"{reason[-1000:]}\n{_shared_out(told, _IN_A_REJECTION)}".strip(), violation, cause)

    if isinstance(metrics.get("error"), str) and metrics["error"]:
        raise rejection(metrics["error"], UNSTEADY)
    if cause is Cause.TIMEOUT:
        raise rejection("ran out of time (the evaluator's own limit)", CRASHED)
    if metrics.get("validity") == 0:
        raise rejection("validity is 0", 1)
    # Zeros for a program that crashed are no measurement: its latency of 0 would take the front.
    if _scored_nothing(metrics, score) and (failure := _failure_in(artifacts) or (not score and raised)):
        raise rejection(failure.strip().partition("\n")[0], UNSTEADY)
    feedback = f"{_listed(metrics)}\n{_shared_out(artifacts, _IN_FEEDBACK)}".strip()
    return _own(({} if score is None else {"combined_score": score}) | metrics) | {"feedback": feedback}


def of_shinka(metrics: Row, verdict: Row) -> Row:
    public, private = _table(metrics.pop("public", None)), _table(metrics.pop("private", None))
    feedback = metrics.pop("text_feedback", "") or ""
    feedback = "\n".join(map(str, feedback)) if isinstance(feedback, list) else str(feedback)
    if not verdict.get("correct"):
        parts = [str(verdict.get("error") or "the evaluator found it incorrect"), feedback]
        raise Invalid("\n".join(_end_of(part, _IN_A_REJECTION // 2) for part in parts).strip())
    hidden = {name: value for name, value in private.items() if name not in public | metrics}
    return _own(private | metrics | public) | {"private": hidden, "feedback": f"{_listed(public)}\n{feedback}".strip()}


def _scored_nothing(metrics: Row, score: float | None) -> bool:
    if score is None or not score > 0:
        return True
    numbers = list(_numbers(metrics).values())  # a mean may be above zero for a time alone
    return "combined_score" not in metrics and 2 * numbers.count(0) >= len(numbers)


def _failure_in(artifacts: Row) -> str:
    """The artifact that tells of a failure, if there is one. An error that is a number is a measurement."""
    texts = {name: str(value).strip() for name, value in artifacts.items()}
    for name, text in texts.items():
        if _FAILURE.fullmatch(name) and not _NOTHING.fullmatch(text):
            return text.rpartition("\n")[2]
    lines = texts.get("stderr", "").split("\n")
    return next((line for line in reversed(lines) if re.search(r"(?i)error|exception", line)), "")


def _shared_out(artifacts: Row, room: int) -> str:
    """Each artifact gets its share of the room, and what a short one leaves goes to the others."""
    texts = {name: str(value) for name, value in list(artifacts.items())[:40]}
    kept = {}
    for done, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        kept[name] = _end_of(texts[name], room // (len(texts) - done))
        room -= len(kept[name])
    return "\n".join(f"{name[:40]}: {kept[name]}" for name in texts)


def _end_of(text: str, length: int) -> str:
    """A cause stands at the end of a log."""
    return text if len(text) <= length else f"[...]{text[len(text) - length + 5 :]}"


def _numbers(metrics: Row) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if type(value) in (int, float)}


def _own(metrics: Row) -> Row:
    """Their metrics, without the names that mean something else to coevo."""
    return {name: value for name, value in metrics.items() if name not in ("features", "artifacts", "private")}


def _table(value: Any) -> Row:
    return value if isinstance(value, dict) else {}


def _listed(values: Row) -> str:
    return "\n".join(
        f"{name}: {value:.7g}" if isinstance(value, float) else f"{name}: {value}" for name, value in values.items()
    )
