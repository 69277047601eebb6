"""Validating one merged layer, with an error that names the setting and the likeliest that was meant."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from coevo.config.files import suggestion
from coevo.config.layers import Layer, table
from coevo.config.paths import FOLDER
from coevo.config.schema import dotted_keys
from coevo.config.settings import USUAL_SIDES, AnySettings, Game, Member, Prices, Side, kind_of
from coevo.errors import BadInput


def validate(layer: Layer, folder: Path | None = None) -> AnySettings:
    """The settings that a layer holds.

    Args:
        layer: All the settings that do not keep their defaults.
        folder: Where relative paths start from. Without it, paths stay as they are.

    Raises:
        BadInput: With the first thing that is wrong.
    """
    for key in table(layer, "game"):
        if key not in Game.model_fields and key not in _sides(layer):
            raise BadInput(_unknown(["game", key], layer))
    try:
        return kind_of(layer).model_validate(layer, context={FOLDER: folder})
    except ValidationError as failure:
        errors = failure.errors()
    # A misspelt key comes first, since it is often why another is missing.
    unknown = [error for error in errors if error["type"] == "extra_forbidden"]
    raise BadInput(_message((unknown or errors)[0], layer))


def _sides(layer: Layer) -> Sequence[str]:
    sides = table(layer, "game").get("sides")
    if not isinstance(sides, list):
        return USUAL_SIDES
    return [side for side in sides if isinstance(side, str)]


def _message(error: Mapping[str, Any], layer: Layer) -> str:
    place = [str(part) for part in error["loc"]]
    key = ".".join(place)
    match error["type"]:
        case "extra_forbidden":
            return _unknown(place, layer)
        case "missing" if key == "game.domain":
            return f'{key} is missing, such as domain = "maze"'
        case "missing":
            return f"{key} is missing"
        case "value_error":
            reason = str(error["ctx"]["error"])
            return f"{key}: {reason}" if key else reason
        case "model_type":
            return f"{key} = {error['input']!r}: input should be a table"
        case _:
            expected = error["msg"][0].lower() + error["msg"][1:]
            return f"{key} = {error['input']!r}: {expected}"


def _unknown(place: list[str], layer: Layer) -> str:
    *tables, name = place
    beside = []  # the names in the same table
    elsewhere = []  # the keys that end in the same name
    for key in _known_keys(tables, layer):
        parent, _, last = key.rpartition(".")
        if parent == ".".join(tables):
            beside.append(last)
        if last == name:
            elsewhere.append(key)
    message = f"unknown setting {'.'.join(place)}"
    if hint := suggestion(name, beside):
        return message + hint
    if elsewhere:
        return f"{message}; did you mean {min(elsewhere, key=len)!r}?"
    return f"{message}; known there: {', '.join(beside)}"


def _known_keys(tables: list[str], layer: Layer) -> list[str]:
    known = dotted_keys(kind_of(layer))
    if "game" in layer:
        known += [f"game.{side}" for side in _sides(layer)]
        known += [f"game.{side}.{key}" for side in _sides(layer) for key in dotted_keys(Side)]
    for name, kind in (("prices", Prices), ("ensemble", Member)):  # these tables are optional, or in a list
        if name in tables:
            known += [".".join([*tables, key]) for key in kind.model_fields]
    return known
