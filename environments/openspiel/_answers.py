"""What `act` may return: an action, or probabilities. Both the confined and the trusted side use this."""

import json
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

LEGAL = "a legal action, or probabilities as {action: probability}"


def plain(answer: Any) -> int | list[float] | dict[int, float]:
    """An answer as JSON can hold it. Raises TypeError or ValueError if it has no such form."""
    try:
        if isinstance(answer, Mapping):
            return {operator.index(action): float(weight) for action, weight in answer.items()}
        if isinstance(answer, list | tuple) or (isinstance(answer, np.ndarray) and answer.ndim):
            return [float(weight) for weight in answer]
    except OverflowError:
        raise ValueError("a probability is too large") from None
    return int(operator.index(answer))


def chances(answer: Any, legal: Sequence[int], actions: int) -> dict[int, float]:
    """The probabilities that are not zero, by action. They are scaled to add up to 1.

    Args:
        answer: From `plain`, perhaps by way of JSON, or forged.
        legal: The actions that the rules allow here.
        actions: How many the game has. A list has a number for each of those, or for each legal one.

    Raises:
        ValueError: It is not a legal answer. The message says why.
    """
    try:
        weights = _weights(answer, legal, actions)
    except (TypeError, OverflowError):
        raise ValueError(f"act must return {LEGAL}") from None
    total = sum(weights.values())
    if not (0 < total < math.inf and min(weights.values()) >= 0):
        raise ValueError("probabilities must be finite, not negative, and not all zero")
    for action, weight in weights.items():
        if weight and action not in legal:
            raise ValueError(f"illegal action {action!r:.40}: the legal ones are {list(legal)!r:.200}")
    return {action: weights[action] / total for action in sorted(weights) if weights[action]}


def drawn(probabilities: Mapping[int, float], draw: float) -> int:
    """The action on which a uniform draw from 0 to 1 falls."""
    for action, probability in probabilities.items():
        draw -= probability
        if draw < 0:
            return action
    return max(probabilities)  # rounding has left a sliver


def pack(answers: list[Any]) -> bytes:
    """A step's answers, in the child."""
    return json.dumps([plain(answer) for answer in answers]).encode()


def unpack(message: bytes) -> list[Any]:
    """A step's answers, each of which `chances` is yet to check. Raises ValueError."""
    try:
        answers = json.loads(message)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(answers, list):
        raise ValueError("no list")
    return answers


def _weights(answer: Any, legal: Sequence[int], actions: int) -> dict[int, float]:
    if isinstance(answer, dict):
        return {int(action): float(weight) for action, weight in answer.items()}
    if not isinstance(answer, list):
        return {operator.index(answer): 1.0}
    if len(answer) == actions:
        return dict(enumerate(map(float, answer)))
    if len(answer) == len(legal):
        return dict(zip(legal, map(float, answer), strict=True))
    raise ValueError(f"a list of probabilities needs {actions} numbers, or one for each legal action")
