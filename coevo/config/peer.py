"""A task of a peer, which is OpenEvolve or ShinkaEvolve, read as an experiment. Here is what the two readers share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from coevo.config.documents import check_nesting
from coevo.config.files import read_text
from coevo.config.layers import Layer, table
from coevo.errors import BadInput

# Their evaluators run inside the limits too, and neither peer limits memory.
DEFAULTS: dict[str, Any] = {
    "task.objectives": {"combined_score": "max"},
    "search.schedule": "steady",  # as theirs is
    "limits.seconds": 300,
    "limits.memory_mb": 4096,
}
_FREE_MODELS = ("offline", "manual", "local")


@dataclass(frozen=True)
class Peer:
    """What a peer's folder says.

    Attributes:
        name: The peer's.
        config: The name of the file that the settings come from, or empty.
        layer: Those settings, in our terms.
        used: Our dotted key for each of theirs that was taken over.
        ignored: Their other keys, some with a word of advice.
        keys: The API keys that stand in the config as they are.
        provider: One of its models' providers that we cannot call, or empty.
    """

    name: str
    config: str
    layer: Layer
    used: Mapping[str, str]
    ignored: list[str]
    keys: list[str] = field(default_factory=list, repr=False)
    provider: str = ""

    def layer_under(self, given: Layer) -> Layer:
        """Its settings. Raises BadInput at those that cannot be obeyed together with the overrides `given`."""
        model = table(given, "model")
        if self.provider and "name" not in model:
            raise BadInput(
                f"llm.provider in {self.config} is {self.provider!r}, and coevo calls only OpenAI-compatible servers; "
                "choose one with --model NAME and --base-url URL"
            )
        if "budget" not in self.layer or "prices" in model or "ensemble" in model:
            return self.layer
        if str(model.get("name", "offline")).partition(":")[0] not in _FREE_MODELS:
            raise BadInput(
                f"max_api_costs in {self.config} needs the prices of {model['name']}, in dollars for a million tokens: "
                "add, say, --set model.prices.input=1 --set model.prices.output=5"
            )
        return {key: value for key, value in self.layer.items() if key != "budget"}

    def notes(self, overridden: list[str]) -> list[str]:
        """What became of its settings. `overridden` are our keys, or tables, that the command line sets."""
        prefixes = tuple(f"{key}." for key in overridden)
        beaten = [theirs for theirs, ours in self.used.items() if f"{ours}.".startswith(prefixes)]
        groups = {
            "Used": [key for key in self.used if key not in beaten],
            "Overridden": beaten,
            "Ignored": self.ignored,
        }
        notes = [f"This is a task of {self.name}'s, with settings from {self.config or 'no file'}."]
        notes += [f"{title}: {', '.join(keys)}" for title, keys in groups.items() if keys]
        if "description" not in self.layer["task"] and {"task.description", "model"}.isdisjoint(overridden):
            notes.append("No description was found, so a model sees only the code; set task.description.")
        return notes


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML file's settings by dotted key, without the empty ones. Only its outermost tables are taken apart."""
    settings = {}
    for key, value in _parse_yaml(path).items():
        if isinstance(value, dict):
            settings.update({f"{key}.{name}": item for name, item in value.items() if item is not None})
        elif value is not None:
            settings[str(key)] = value
    return settings


def _parse_yaml(path: Path) -> Layer:
    try:
        content = yaml.safe_load(read_text(path, "the config")) or {}
    except yaml.YAMLError as error:
        place = getattr(error, "problem_mark", None)  # not the whole message, which quotes a line that may hold a key
        cause = f"{getattr(error, 'problem', 'unreadable')} (line {place.line + 1})" if place else "it is unreadable"
        raise BadInput(f"{path} is not valid YAML: {cause}") from None
    except BadInput:
        raise
    except (RecursionError, ValueError):
        raise BadInput(f"{path} is nested too deeply, or holds a number or date that cannot be read") from None
    check_nesting(content, str(path))
    if not isinstance(content, dict):
        raise BadInput(f"{path} must hold a table of settings")
    return content
