"""The runs that a sweep is made of, each with its settings and its share of the budget."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import coevo
from coevo import BadInput, Run

from ._settings import INCIDENTAL, flat, named_files
from ._text import Row, counted, file_name

_MOST = 10_000  # runs


@dataclass(frozen=True)
class Arm:
    """One combination of the varied settings."""

    label: str
    overrides: Row
    preview: Row  # its dry run

    @property
    def folder(self) -> str:
        return file_name(self.label.replace(", ", ","))

    @property
    def budget(self) -> Row:
        return {unit: limit for unit, limit in self.preview["settings"]["budget"].items() if limit is not None}


def arms(
    experiment: str | os.PathLike[str], seeds: int, vary: Mapping[str, Sequence[Any]], common: Row, **options: Any
) -> list[Arm]:
    """Every one is tried before any run begins. The experiment's budget is the total, unless it is what varies."""
    if not isinstance(seeds, int) or seeds < 1:
        raise BadInput(f"seeds must be 1 or more, not {seeds!r}")
    count = seeds
    for key, values in vary.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise BadInput(f"vary: {key} needs a list of values")
        if key == "seed" or key in common:
            raise BadInput(
                f"{key} cannot be varied, since it is " + ("set too" if key != "seed" else "what --seeds counts")
            )
        count *= len(values)
    if count > _MOST:
        raise BadInput(f"that would be {count:,} runs, and a sweep has at most {_MOST:,}")
    made: list[Arm] = []
    for values in product(*vary.values()):
        own = dict(zip(vary, values, strict=True))
        label = ", ".join(_labelled(key, value) for key, value in own.items())
        try:
            preview = coevo.run(experiment, dry_run=True, set=common | own, quiet=True, **options)
        except BadInput as error:
            error.args = (f"with {label[:200]}: {error}" if label else str(error),)
            raise
        shares = dict(_shares(preview, count, [key for key in vary if key.startswith("budget.")]))
        settings = preview["settings"] | {"budget": preview["settings"]["budget"] | shares}
        if twin := next((arm for arm in made if arm.preview["settings"] == settings), None):
            raise BadInput(f"{twin.label} and {label} come to the same settings")
        overrides = common | own | {f"budget.{unit}": share for unit, share in shares.items()}
        made.append(Arm(label, overrides, preview | {"settings": settings}))
    return made


def _labelled(key: str, value: Any) -> str:
    try:
        return f"{key}={value if isinstance(value, str) else as_toml(value)}"
    except RecursionError:
        raise BadInput(f"vary: a value of {key[:80]} is nested too deeply") from None


def _shares(preview: Row, count: int, varied: Sequence[str]) -> Iterator[tuple[str, float]]:
    for unit, total in preview["settings"]["budget"].items():
        if total is not None and f"budget.{unit}" not in varied:
            share = total // count if unit in ("calls", "tokens") else total / count
            if total and not share:
                raise BadInput(
                    f"budget.{unit} = {total} is the whole sweep's, and too little for {counted(count, 'run')}"
                )
            yield unit, share


def require_same(run: Run, arm: Arm, count: int) -> None:
    """A run that is already there must be the one that would be made now, and within its share."""
    then, now = dict(flat(run.settings)), dict(flat(arm.preview["settings"]))
    # Another key that only one has is a setting of a later release.
    free = {key for key in then.keys() ^ now.keys() if re.search(r"\.(options|reference|extra)\.", key)}
    then, now = (dict.fromkeys(free, "unset") | own for own in (then, now))
    for key in sorted(then.keys() & now.keys()):
        if then[key] != now[key] and not (key == "seed" or key.startswith("budget.") or INCIDENTAL.fullmatch(key)):
            raise BadInput(f"{run.path} was run with {key} = {then[key]}, not {now[key]}; choose another --out")
    if (edited := _edited(run, arm)) or ("game" in run.settings) != ("game.domain" in now):
        raise BadInput(f"{', '.join(edited) or 'a file'} has changed since {run.path} was run; choose another --out")
    for unit, share in arm.budget.items():
        spent = run.seconds / 60 if unit == "minutes" else run.usage[unit]
        if spent > share and share < (run.settings["budget"][unit] or float("inf")):
            raise BadInput(
                f"{run.path} has spent {spent:.6g} {unit}, which is more than its share of {share:.6g}; "
                f"raise budget.{unit} to {spent * count:.6g} or more"
            )


def _edited(run: Run, arm: Arm) -> list[str]:
    """The files that are not as the run had them."""
    now, then = arm.preview["files"], named_files(run)
    edited = [name for name, digest in now.items() if digest not in run.files.values()]
    if run.settings.get("task", {}).get("format", "coevo") == "coevo":  # a peer's run may hold more than it names
        edited += [name for name, digest in then.items() if digest not in now.values()]
    for path, digest in run.files_read.items():
        with suppress(OSError), Path(path).open("rb") as file:
            edited += [path] * (hashlib.file_digest(file, "sha256").hexdigest() != digest)
    return list(dict.fromkeys(edited))


def as_toml(value: Any) -> str:
    """As --set takes it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_toml(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    if value is None:
        raise BadInput("a sweep cannot set None; leave the setting out, or give a value that has no effect")
    plain = os.fspath(value) if isinstance(value, Path) else value.item() if hasattr(value, "item") else value
    return json.dumps(plain, ensure_ascii=False)
