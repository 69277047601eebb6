"""What goes into a judge and what comes out: rollouts in brief for its author, and its answers checked."""

import sys
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

_METRICS = 8  # of one verdict
_LONGEST_NAME = 40


class Verdict(TypedDict):
    """A judge's view of a rollout, or its mean over a program's."""

    fitness: float  # from 0 to 1
    metrics: dict[str, float]
    failure: NotRequired[str]


def checked_verdicts(answers: list[Any] | str) -> list[Verdict] | str:
    """A judge's answers as verdicts; or what is wrong with them. Text in their place is why the judge failed."""
    if isinstance(answers, str):
        return answers
    verdicts: list[Verdict] = []
    for answer in answers:
        if not _is_fitness_and_metrics(answer):
            return "judge must return a fitness and a dict of finite numbers"
        fitness, metrics = float(answer[0]), answer[1]
        if not 0 <= fitness <= 1:
            return f"judge must return a fitness from 0 to 1, not {fitness:.4g}"
        names = [name for name in metrics if isinstance(name, str)][:_METRICS]
        verdicts.append({"fitness": fitness, "metrics": {_printable(name): float(metrics[name]) for name in names}})
    return verdicts


def mean_verdict(verdicts: list[Verdict] | str) -> Verdict:
    """Over a program's rollouts. A program that the judge fails on gains nothing, and stays valid."""
    if isinstance(verdicts, str):
        return {"fitness": 0.0, "metrics": {}, "failure": verdicts}
    if not verdicts:
        return {"fitness": 0.0, "metrics": {}, "failure": "there was no rollout"}
    values: dict[str, list[float]] = {}
    for verdict in verdicts:
        for name, value in verdict["metrics"].items():
            values.setdefault(name, []).append(value)
    metrics = {name: float(np.mean(values[name])) for name in list(values)[:_METRICS]}
    return {"fitness": float(np.mean([verdict["fitness"] for verdict in verdicts])), "metrics": metrics}


def sketch(value: Any) -> str:
    """A rollout, or a part of one, in a few lines for a prompt."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {sketch(item)}" for key, item in list(value.items())[:40]) + "}"
    if isinstance(value, np.ndarray | np.generic):
        return sketch(value.tolist()) if value.size <= 8 else f"<array of shape {value.shape}>"
    if isinstance(value, list | tuple):
        return f"[{_sketch_items(value)}]"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, int) and value.bit_length() > 256:
        return "<a huge integer>"
    return repr(value)[:200]


def _sketch_items(items: Sequence[Any]) -> str:
    most = 2 if items and isinstance(items[0], dict) else 8
    if len(items) <= most:
        return ", ".join(map(sketch, items))
    return f"{sketch(items[0])}, ... {len(items) - 2} more, {sketch(items[-1])}"


def _is_fitness_and_metrics(answer: Any) -> bool:
    if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], dict)):
        return False
    return all(map(_is_number, [answer[0], *answer[1].values()]))


def _is_number(value: Any) -> bool:
    """One that is small enough for a mean not to overflow."""
    if isinstance(value, np.generic):
        value = value.item()
    return isinstance(value, int | float) and abs(value) < sys.float_info.max**0.5


def _printable(name: str) -> str:
    return ascii(name[:_LONGEST_NAME])[1:-1]
