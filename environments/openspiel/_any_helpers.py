"""What programs of any other game find in their globals. The helpers know no more of a game than its sizes."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from typing import Annotated, Any

Observation = Mapping[str, Any]
Answer = int | dict[int, float]


def is_first(obs: Observation) -> bool:
    """Whether you have the first seat."""
    return bool(obs["player"] == 0)


def is_legal(obs: Observation, action: int) -> bool:
    """Whether the rules allow this action here."""
    return action in obs["legal_actions"]


def choices_at_most(obs: Observation, count: int) -> bool:
    """Whether there are at most this many legal actions."""
    return len(obs["legal_actions"]) <= count


def is_set(obs: Observation, index: int) -> bool:
    """Whether that entry of the tensor is above zero."""
    return bool(obs["tensor"][index] > 0)


def nearest(obs: Observation, action: int) -> Answer:
    """The action if it is legal, and else the legal one with the nearest number."""
    legal: list[int] = obs["legal_actions"]
    return min(legal, key=lambda other: abs(other - action))


def at_random(obs: Observation) -> Answer:
    """Equal probabilities for the legal actions."""
    return dict.fromkeys(obs["legal_actions"], 1.0)


_HELPERS = (is_first, is_legal, choices_at_most, is_set, nearest, at_random)


def names(with_helpers: bool) -> dict[str, object]:
    """A program's globals."""
    return {helper.__name__: helper for helper in _HELPERS} if with_helpers else {}


def helpers_for(actions: int, tensor_size: int) -> list[Callable[..., Any]]:
    """The helpers, with annotations that give offline search the values of their numbers in a game of these sizes."""
    ranges = {"action": range(actions), "count": range(1, actions + 1), "index": range(tensor_size)}
    return [_annotated(helper, ranges) for helper in _HELPERS if tensor_size or helper is not is_set]


def _annotated(helper: Callable[..., Any], ranges: Mapping[str, range]) -> Callable[..., Any]:
    signature = inspect.signature(helper)
    parameters = [
        parameter.replace(annotation=Annotated[int, ranges[name]]) if name in ranges else parameter
        for name, parameter in signature.parameters.items()
    ]
    copy = update_wrapper(partial(helper), helper)
    vars(copy)["__signature__"] = signature.replace(parameters=parameters)
    return copy
