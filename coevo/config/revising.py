"""Changing a run's settings when it is resumed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from coevo.config.layers import ONE_CHOICE, Layer, nested
from coevo.config.overriding import override
from coevo.config.schema import anchor
from coevo.config.settings import AnySettings, TaskSettings
from coevo.config.validation import validate
from coevo.errors import BadInput

_FREE_TABLES = ("budget", "model", "output")


def revise(settings: AnySettings, overrides: Mapping[str, Any]) -> AnySettings:
    """A run's settings for resuming it. Only what leaves its stored work valid may change.

    Args:
        settings: As the run has them.
        overrides: Values by dotted key. Their paths are relative to the working folder.

    Raises:
        BadInput: An override is wrong, or changes what must stay.
    """
    if isinstance(settings, TaskSettings) and settings.search.proposals and "search.generations" in overrides:
        raise BadInput("this run counts proposals, so raise search.proposals in place of search.generations")
    stored = settings.model_dump()
    revised = validate(override(stored, anchor(nested(overrides), Path())))
    before = dict(_leaves(stored))
    after = dict(_leaves(revised.model_dump()))
    for key in before | after:
        if after.get(key) != before.get(key):
            _check_change(settings, key, before.get(key), after.get(key))
    if revised.model.offline != settings.model.offline:
        raise BadInput("a run cannot change between offline search and a model; start a new one with --from")
    return revised


def _check_change(settings: AnySettings, key: str, before: Any, after: Any) -> None:
    if key.partition(".")[0] in _FREE_TABLES or key in settings.changeable:
        return
    if key not in settings.raisable or before is None:  # a run that counts generations cannot begin to count proposals
        allowed = ", ".join([*settings.raisable, *settings.changeable])
        raise BadInput(
            f"{key} cannot change in a resumed run; only [budget], [model], [output] and {allowed} can. "
            "For other changes, start a new run with --from"
        )
    if after is None or after < before:
        raise BadInput(f"{key} can only be raised in a resumed run, from {before}")


def _leaves(layer: Layer, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in layer.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif key in ONE_CHOICE:
            yield prefix + key, list(value.items())  # their order counts too
        else:
            yield from _leaves(value, f"{prefix}{key}.")
