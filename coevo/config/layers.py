"""Settings as nested tables, before they are checked: building, anchoring and stacking them."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coevo.config.documents import check_nesting, parse_toml
from coevo.config.plugins import file_of, is_plugin
from coevo.errors import BadInput

Layer = dict[str, Any]
ONE_CHOICE = ("operators", "objectives", "weights")  # a new table replaces the old one
INPUTS = ("seed", "seeds", "prompts", "evaluator", "files", "baselines")  # keys whose values are paths that a run reads
SEAMS = ("domain", "solver", "archive", "strategy", "operators", "methods", "problem")  # these may name plug-ins
_LISTS = (
    "operators",
    "objectives",
    "task.imports",
    "task.timings",
    ".fixed",
    ".files",
    ".preload",
    "task.baselines",
    "game.held_out",
    "search.methods",
    ".arms",
)


class Part(Layer):
    """A table that a dotted key passes through. It adds to the table below it, whatever that is."""


def parse_override(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML, or plain text, or for a list, words between commas."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise BadInput(f"--set takes KEY=VALUE, such as search.generations=5, not {text!r}")
    try:
        return key, parse_toml(f"value = {value}", f"the value of {key[:80]}")["value"]
    except tomllib.TOMLDecodeError:
        if key.endswith(_LISTS):
            return key, [word.strip() for word in value.strip("[]{}").split(",")]  # the shell may have eaten the quotes
        return key, value


def nested(overrides: Mapping[str, Any]) -> Layer:
    layer: Layer = {}
    for key, value in overrides.items():
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        value = value.item() if isinstance(value, np.generic) else value
        for part in reversed(key.split(".")):
            value = Part({part: value})
        check_nesting(value, f"the setting {key[:80]}")
        layer = merge(layer, value)
    return layer


def merge(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    whole = {key for key in ONE_CHOICE if not isinstance(upper.get(key), Part)}
    return type(lower)(
        lower | {key: value if key in whole else merge(lower.get(key), value) for key, value in upper.items()}
    )


def table(layer: Layer, *keys: str) -> Layer:
    """The table under `keys`. Something else in its place is left for validation to name."""
    for key in keys:
        found = layer.get(key)
        layer = found if isinstance(found, dict) else {}
    return layer


def anchor(layer: Layer, folder: Path) -> Layer:
    """Make the paths in a layer absolute."""

    def path(name: Any) -> Any:
        return str((folder / Path(name).expanduser()).absolute()) if isinstance(name, str) and name else name

    def plug_in(name: Any) -> Any:
        return path(name) if isinstance(name, str) and is_plugin(name) else name

    def anchored(key: str, value: Any) -> Any:
        if key == "game" and isinstance(value, dict):  # in these two, what ends in .py is a file
            value = type(value)(value)
            if isinstance(options := value.get("options"), dict):
                value["options"] = type(options)(
                    {k: path(v) if file_of(v) and k != "main" else v for k, v in options.items()}
                )
            if isinstance(names := value.get("held_out"), list | str):
                value["held_out"] = [
                    path(n) if file_of(n) else n for n in ([names] if isinstance(names, str) else names)
                ]
        if key == "operators" and isinstance(value, dict):
            return type(value)({plug_in(name): weight for name, weight in value.items()})
        if isinstance(value, list) and key in ("operators", "methods", "files", "baselines", "ensemble"):
            return [anchored(key, item) if key != "operators" else plug_in(item) for item in value]
        if isinstance(value, dict):
            return value if key in ("extra", "options", "objectives", "reference", "weights") else anchor(value, folder)
        if key in (*INPUTS, "file", "ratings"):
            return path(value)
        if key == "name" and isinstance(value, str) and value.startswith("local:") and value.endswith(".gguf"):
            return f"local:{path(value.removeprefix('local:'))}"
        return plug_in(value) if key in SEAMS else value

    return type(layer)({key: anchored(key, value) for key, value in layer.items()})
