"""The runs that a sweep is made of, each with its settings and its share of the budget."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import coevo
from coevo import BadInput
from coevo.records import DryRun, Row

from ..statistics.names import model_names
from ..statistics.runs import DATABASE
from ..statistics.text import counted, file_name
from .definition import Definition

_MOST_RUNS = 10_000
_COUNTED_UNITS = ("calls", "tokens")  # a share of these is a whole number


@dataclass(frozen=True)
class Variant:
    """One combination of the varied settings.

    Attributes:
        label: Those settings, as in "search.population=8, model.name=m". It is empty if nothing varies.
        overrides: All that its runs set, by dotted key, apart from the seed.
        preview: Its dry run, with a run's share of the budget in its `settings`.
    """

    label: str
    overrides: Row
    preview: DryRun

    @property
    def settings(self) -> Row:
        """All the settings that its runs will have, with the first seed."""
        return dict(self.preview["settings"])

    @property
    def folder(self) -> str:
        """The name of the folder that holds its runs."""
        return file_name(self.label.replace(", ", ","))

    @property
    def budget(self) -> Row:
        """A run's limits, by unit."""
        return {unit: limit for unit, limit in self.settings["budget"].items() if limit is not None}

    @property
    def models(self) -> list[str]:
        """The names of the models that its runs call."""
        return model_names(self.settings)


@dataclass(frozen=True)
class Job:
    """One run of a sweep, which may not exist yet."""

    variant: Variant
    seed: int
    path: Path

    @property
    def name(self) -> str:
        """What messages call it."""
        return f"{self.variant.label}, seed {self.seed}" if self.variant.label else f"seed {self.seed}"

    @property
    def log(self) -> Path:
        """The file that has all that its process printed."""
        return self.path.with_suffix(".log")

    @property
    def begun(self) -> bool:
        """Whether its run exists."""
        return (self.path / DATABASE).exists()


def plan_variants(definition: Definition, **options: Any) -> list[Variant]:
    """Every combination of the varied settings, each tried in a dry run.

    The experiment's budget is the whole sweep's, and is split equally, apart from any limit that is itself varied.

    Args:
        definition: The sweep.
        options: Further arguments for `coevo.run`.

    Raises:
        BadInput: The sweep is malformed or too large, a combination cannot be run, or two come to the same settings.
    """
    runs = _count_runs(definition)
    variants: list[Variant] = []
    for values in product(*definition.vary.values()):
        variant = _variant(definition, dict(zip(definition.vary, values, strict=True)), runs, options)
        for earlier in variants:
            if earlier.settings == variant.settings:
                raise BadInput(f"{earlier.label} and {variant.label} come to the same settings")
        variants.append(variant)
    return variants


def plan_jobs(variants: Sequence[Variant], seeds: int, folder: Path) -> list[Job]:
    """The sweep's runs, seed by seed, so that a sweep that is stopped has compared all its settings."""
    first = variants[0].settings["seed"]
    return [
        Job(variant, seed, folder / variant.folder / f"seed-{seed}")
        for seed in range(first, first + seeds)
        for variant in variants
    ]


def _count_runs(definition: Definition) -> int:
    if not isinstance(definition.seeds, int) or definition.seeds < 1:
        raise BadInput(f"seeds must be 1 or more, not {definition.seeds!r}")
    for key, values in definition.vary.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise BadInput(f"vary: {key} needs a list of values")
        if key == "seed":
            raise BadInput("seed cannot be varied, since it is what --seeds counts")
        if key in definition.common:
            raise BadInput(f"{key} cannot be varied, since it is set too")
    runs = definition.seeds * math.prod(map(len, definition.vary.values()))
    if runs > _MOST_RUNS:
        raise BadInput(f"that would be {runs:,} runs, and a sweep has at most {_MOST_RUNS:,}")
    return runs


def _variant(definition: Definition, chosen: Row, runs: int, options: Row) -> Variant:
    label = ", ".join(_assignment(key, value) for key, value in chosen.items())
    overrides = definition.common | chosen
    try:
        preview = coevo.run(definition.experiment, dry_run=True, set=overrides, quiet=True, **options)
    except BadInput as error:
        if label:
            error.args = (f"with {label[:200]}: {error}",)  # the same error, so that it keeps its class
        raise
    budget = preview["settings"]["budget"]
    shares = {
        unit: _share(unit, total, runs)
        for unit, total in budget.items()
        if total is not None and f"budget.{unit}" not in chosen
    }
    overrides |= {f"budget.{unit}": share for unit, share in shares.items()}
    settings = preview["settings"] | {"budget": budget | shares}
    return Variant(label, overrides, preview | {"settings": settings})


def _assignment(key: str, value: Any) -> str:
    try:
        return f"{key}={value if isinstance(value, str) else as_toml(value)}"
    except RecursionError:
        raise BadInput(f"vary: a value of {key[:80]} is nested too deeply") from None


def _share(unit: str, total: float, runs: int) -> float:
    share = total // runs if unit in _COUNTED_UNITS else total / runs
    if total and not share:
        raise BadInput(f"budget.{unit} = {total} is the whole sweep's, and too little for {counted(runs, 'run')}")
    return share


def as_toml(value: Any) -> str:
    """A setting's value as --set takes it.

    Raises:
        BadInput: It is or holds None, which TOML cannot write.
    """
    if value is None:
        raise BadInput("a sweep cannot set None; leave the setting out, or give a value that has no effect")
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_toml(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    if isinstance(value, Path):
        value = os.fspath(value)
    elif hasattr(value, "item"):  # one of numpy's numbers
        value = value.item()
    return json.dumps(value, ensure_ascii=False)
