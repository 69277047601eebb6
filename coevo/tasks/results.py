"""Checking the dict that an evaluator returns, and making a Score of it. Any value in it may come from a candidate."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from coevo.config.files import suggestion
from coevo.config.settings import BUILT_IN
from coevo.errors import Invalid
from coevo.records import UNSTEADY, Score
from coevo.sandbox.trial import Trial
from coevo.tasks.spec import TaskSpec
from coevo.variation.brief import shape_of

_SPECIAL_KEYS = ("feedback", "features", "artifacts")
_MAX_TEXT = 100_000  # characters of the feedback, and of each artifact
_MAX_METRIC_TEXT = 2000
_MAX_METRIC_ITEMS = 1000
_MAX_METRIC_DEPTH = 2
_MAX_EXACT_INTEGER = 2**53  # that a float can hold


def read_result(result: object, spec: TaskSpec, trial: Trial) -> Score:
    """The Score for what an evaluator returned. Raises Invalid if that lacks an objective or cannot be stored."""
    if not isinstance(result, Mapping):
        raise Invalid(f"the evaluator must return a dict of objectives, not {type(result).__name__}", UNSTEADY)
    try:
        return _read(result, spec, trial)
    except (TypeError, ValueError, RecursionError) as error:  # such as an integer too long to print
        raise Invalid(f"the evaluator's result cannot be stored: {error}", UNSTEADY) from None


def _read(result: Mapping[Any, Any], spec: TaskSpec, trial: Trial) -> Score:
    objectives = {}
    features = {}
    for name in spec.task.objectives:
        if name in result:
            objectives[name] = _number(result[name], f"the objective {name}")
        elif name == "size":
            objectives[name] = shape_of(spec.brief, trial.source).size
        elif name == "cpu_seconds":
            objectives[name] = trial.cpu_seconds
        elif name == "diversity":
            objectives[name] = 0.0  # the search fills it in
            features = _features(result.get("features"), trial.source)
        else:
            raise _missing_objective(name, result)
    artifacts = _artifacts(result.get("artifacts") or {}, trial)
    others = {key: value for key, value in result.items() if key not in (*objectives, *_SPECIAL_KEYS)}
    feedback = "" if result.get("feedback") is None else _text(result["feedback"], trial)
    return Score(objectives, feedback=feedback, metrics=_as_json(others, trial), features=features, artifacts=artifacts)


def _missing_objective(name: str, result: Mapping[Any, Any]) -> Invalid:
    given = [str(key) for key in result if key not in _SPECIAL_KEYS]
    hint = suggestion(name, [*given, *BUILT_IN])
    if not hint:
        hint = f"; it gave {', '.join(given[:20]) or 'nothing'}"
    return Invalid(f"the evaluator gave no value for the objective {name}{hint}", UNSTEADY)


def _artifacts(given: Any, trial: Trial) -> dict[str, str]:
    artifacts = {str(name): _text(text, trial) for name, text in dict(given).items()}
    for name in artifacts:
        if PurePosixPath(name).name != name or name in ("", "..") or "\0" in name:
            raise Invalid(f"an artifact needs a plain file name, not {name!r}", UNSTEADY)
    return artifacts


def _features(given: Any, source: str) -> dict[str, float]:
    """The evaluator's features, or by default how often each pair of neighbouring tokens occurs in the source."""
    if given is None:
        tokens = re.findall(r"\w+|\S", source)
        return dict(Counter(f"{first} {second}" for first, second in pairwise(["", *tokens])))
    if not isinstance(given, Mapping | Sequence | np.ndarray) or not len(given):
        raise Invalid("features must be a dict or a list of numbers, and not empty", UNSTEADY)
    pairs = given.items() if isinstance(given, Mapping) else enumerate(given)
    return {str(name): _number(value, f"the feature {name}") for name, value in pairs}


def _text(value: object, trial: Trial) -> str:
    return trial.tidy(str(value)[:_MAX_TEXT])


def _number(value: Any, what: str) -> float:
    """A finite number. An integer stays one. `what` names the value in the rejection."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real | Decimal):
        raise Invalid(f"{what} is {_describe(value)}, not a number", UNSTEADY)
    try:
        number = float(value)
    except (OverflowError, ValueError):
        number = math.inf
    if not math.isfinite(number):
        raise Invalid(f"{what} is {number}, not a finite number", UNSTEADY)
    if isinstance(value, int) and abs(number) < _MAX_EXACT_INTEGER:
        return int(value)
    return number


def _describe(value: object) -> str:
    if isinstance(value, str):
        return repr(value[:40])
    if value is None:
        return "None"
    return f"a {type(value).__name__}"


def _as_json(value: Any, trial: Trial, depth: int = 0) -> Any:
    """A copy that is strict JSON of a bounded size, with None for whatever does not fit."""
    if depth < _MAX_METRIC_DEPTH:
        if isinstance(value, Mapping):
            keys = list(value)[:_MAX_METRIC_ITEMS]
            return {trial.tidy(str(key)): _as_json(value[key], trial, depth + 1) for key in keys}
        if isinstance(value, list | tuple | np.ndarray) and np.iterable(value):
            return [_as_json(item, trial, depth + 1) for item in value[:_MAX_METRIC_ITEMS]]
    if isinstance(value, str):
        return trial.tidy(value[:_MAX_METRIC_TEXT])
    if isinstance(value, bool):
        return value
    try:
        return _number(value, "a metric")
    except Invalid:
        return None
