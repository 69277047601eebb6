"""What a sweep is to run, from its arguments and from its file: `[sweep]` with `experiment`, `seeds`, `set`, `vary`."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from coevo import BadInput
from coevo.records import Row

from ..statistics.settings import WHOLE_TABLES

_KEY_TYPES = {"experiment": str, "seeds": int, "set": dict, "vary": dict}
_SERVER_SETTING = re.compile(r"model($|\.(base_url|key_variable|headers|ensemble))")
# A key of a hundred dotted parts. tomllib's memory grows with the square of a key's length.
_LONG_KEY = re.compile(r"(?m)^[ \t\[]*+(?:[\w\"' -]++\.){100}")


class Definition(NamedTuple):
    """A sweep, as the user and its file define it.

    Attributes:
        name: The stem of its file, if it has one.
        experiment: The name or path of what each run runs.
        seeds: How many runs each combination of settings gets.
        vary: The values to try, by dotted key.
        common: The settings that all runs override, by dotted key.
        file_names_a_server: Whether the file, and not the user, says where an API key goes.
    """

    name: str | None
    experiment: str | os.PathLike[str]
    seeds: int
    vary: Mapping[str, Sequence[Any]]
    common: Row
    file_names_a_server: bool = False


def define(
    source: str | os.PathLike[str], seeds: int | None, vary: Mapping[str, Sequence[Any]], common: Row
) -> Definition:
    """Join the user's arguments with a sweep file, if there is one. The arguments win.

    Args:
        source: A sweep file, or the name of a shipped one. Anything else is taken for an experiment.
        seeds: As in `Definition`, or None to take the file's.
        vary: As in `Definition`.
        common: As in `Definition`.

    Raises:
        BadInput: The file is malformed, or nothing says how many seeds to run.
    """
    path = _locate(source)
    table = _sweep_table(path)
    if seeds is None:
        seeds = table.get("seeds")
    if seeds is None:
        raise BadInput("say how many seeds to run, with --seeds N")
    if not table.get("experiment"):
        return Definition(None, source, seeds, vary, common)

    overridden = {*vary, *common}
    try:
        file_set = {key: value for key, value in _dotted(table.get("set", {})) if key not in overridden}
        file_vary = {key: value for key, value in _dotted(table.get("vary", {})) if key not in overridden}
    except RecursionError:
        raise _too_deep(path) from None
    beside = path.parent / table["experiment"]
    return Definition(
        name=path.stem,
        experiment=beside if beside.exists() else table["experiment"],
        seeds=seeds,
        vary=file_vary | dict(vary),
        common=file_set | common,
        file_names_a_server=any(_SERVER_SETTING.match(key) for key in file_set | file_vary),
    )


def _locate(source: str | os.PathLike[str]) -> Path:
    if Path(source).exists():
        return Path(source)
    shipped = {path.stem: path for path in Path(str(files("coevo.experiments"))).glob("sweeps/*.toml")}
    return shipped.get(os.fspath(source), Path(source))


def _sweep_table(path: Path) -> Row:
    """The file's `[sweep]`, checked. It is empty if this is no sweep file."""
    document = _read_toml(path) if path.suffix == ".toml" else {}
    if "sweep" not in document:
        return {}
    table = document.pop("sweep")
    if not isinstance(table, dict) or "experiment" not in table or (table["experiment"] and document):
        raise BadInput(f"{path}: a sweep file holds only [sweep], with `experiment`; settings go under [sweep.set]")
    for key, value in table.items():
        if key not in _KEY_TYPES:
            raise BadInput(f"{path}: sweep.{key} is not one of {', '.join(_KEY_TYPES)}")
        if not isinstance(value, _KEY_TYPES[key]):
            raise BadInput(f"{path}: sweep.{key} is not of type {_KEY_TYPES[key].__name__}")
    return table


def _read_toml(path: Path) -> Row:
    """Empty if the file cannot be read as TOML: loading it as an experiment will say why."""
    try:
        text = path.read_text("utf-8-sig")
        if not _LONG_KEY.search(text):
            return tomllib.loads(text)
    except (OSError, ValueError):
        return {}
    except RecursionError:
        raise _too_deep(path) from None
    raise _too_deep(path)


def _too_deep(path: Path) -> BadInput:
    return BadInput(f"{path} is nested too deeply")


def _dotted(table: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and not key.endswith(WHOLE_TABLES):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
