"""Settings as nested tables, before they are checked: building such layers from overrides, and stacking them."""

import os
import tomllib
from collections.abc import Mapping
from typing import Any

import numpy as np

from coevo.config.documents import check_nesting, parse_toml
from coevo.config.schema import takes_a_list
from coevo.errors import BadInput

Layer = dict[str, Any]
ONE_CHOICE = ("operators", "objectives", "weights")  # a new table replaces the old one
_LIST_OPTIONS = ("game.options.fixed",)  # options have no types, and the domain is unknown while flags are read
_KEY_SHOWN = 80  # characters, in a message


class Part(Layer):
    """A table that a dotted key passes through. It adds to the table below it, even to one of `ONE_CHOICE`."""


def parse_override(text: str) -> tuple[str, Any]:
    """The key and the value of a `--set` flag.

    Args:
        text: `KEY=VALUE`, where the value is TOML, or plain text, or for a list, words between commas.

    Raises:
        BadInput: It has another form, or the value is past a limit.
    """
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise BadInput(f"--set takes KEY=VALUE, such as search.generations=5, not {text!r}")
    try:
        return key, parse_toml(f"value = {value}", f"the value of {key[:_KEY_SHOWN]}")["value"]
    except tomllib.TOMLDecodeError:
        if key in _LIST_OPTIONS or takes_a_list(key):
            return key, [word.strip() for word in value.strip("[]{}").split(",")]  # the shell may have eaten the quotes
        return key, value


def nested(overrides: Mapping[str, Any]) -> Layer:
    """The layer that some overrides make.

    Args:
        overrides: Values by dotted key. A path becomes text, and a NumPy scalar a plain number.

    Raises:
        BadInput: A value is nested too deeply, or is too large.
    """
    layer: Layer = {}
    for key, given in overrides.items():
        value = _plain(given)
        for name in reversed(key.split(".")):
            value = Part({name: value})
        check_nesting(value, f"the setting {key[:_KEY_SHOWN]}")
        layer = merge(layer, value)
    return layer


def merge(lower: Any, upper: Any) -> Any:
    """Two layers as one. Tables are merged key by key, and neither layer is changed.

    Args:
        lower: A layer, or a value in one.
        upper: What wins over it.
    """
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    merged = type(lower)(lower)
    for key, value in upper.items():
        if key in ONE_CHOICE and not isinstance(value, Part):
            merged[key] = value
        else:
            merged[key] = merge(lower.get(key), value)
    return merged


def table(layer: Layer, *keys: str) -> Layer:
    """A table in a layer, or an empty one. Something else in its place is left for validation to name.

    Args:
        layer: Where to look.
        keys: The way to the table, outermost first.
    """
    for key in keys:
        found = layer.get(key)
        layer = found if isinstance(found, dict) else {}
    return layer


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    return value
