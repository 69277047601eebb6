"""A sweep's arguments as a file: `[sweep]` with `experiment`, `seeds`, `set` and `vary`."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from coevo import BadInput

from ._settings import WHOLE
from ._text import Row

_KINDS = {"experiment": str, "seeds": int, "set": dict, "vary": dict}
_OF_A_SERVER = re.compile(r"model($|\.(base_url|key_variable|headers|ensemble))")
_LONG_KEY = re.compile(r"(?m)^[ \t\[]*+(?:[\w\"' -]++\.){100}")  # tomllib's memory grows with the square of its length


class Description(NamedTuple):
    name: str | None
    experiment: str | os.PathLike[str]
    seeds: int
    vary: Mapping[str, Sequence[Any]]
    common: Row
    names_a_server: bool = False  # whether the file, and not the user, says where a key goes


def described(
    given: str | os.PathLike[str], seeds: int | None, vary: Mapping[str, Sequence[Any]], common: Row
) -> Description:
    """What is given wins over the file. Anything but a sweep file is taken for an experiment."""
    shipped = {path.stem: path for path in Path(str(files("coevo.experiments"))).glob("sweeps/*.toml")}
    path = Path(given) if Path(given).exists() else shipped.get(os.fspath(given), Path(given))
    written = _tables(path) if path.suffix == ".toml" else {}
    table = written.pop("sweep", {"experiment": ""})
    if not (isinstance(table, dict) and "experiment" in table) or (table["experiment"] and written):
        raise BadInput(f"{path}: a sweep file holds only [sweep], with `experiment`; settings go under [sweep.set]")
    for key, value in table.items():
        if not isinstance(value, _KINDS.get(key, ())):
            wanted = f"of type {_KINDS[key].__name__}" if key in _KINDS else f"one of {', '.join(_KINDS)}"
            raise BadInput(f"{path}: sweep.{key} is not {wanted}")
    if (seeds := table.get("seeds") if seeds is None else seeds) is None:
        raise BadInput("say how many seeds to run, with --seeds N")
    if not (experiment := table["experiment"]):
        return Description(None, given, seeds, vary, common)
    overridden = {*vary, *common}
    try:
        own_set = {key: value for key, value in _dotted(table.get("set", {})) if key not in overridden}
        own_vary = {key: value for key, value in _dotted(table.get("vary", {})) if key not in overridden}
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply") from None
    beside = path.parent / experiment
    experiment = beside if beside.exists() else experiment
    names_a_server = any(_OF_A_SERVER.match(key) for key in own_set | own_vary)
    return Description(path.stem, experiment, seeds, own_vary | dict(vary), own_set | common, names_a_server)


def _tables(path: Path) -> Row:
    """Empty if the file cannot be read as TOML: loading it as an experiment will say why."""
    try:
        text = path.read_text("utf-8-sig")
        if not _LONG_KEY.search(text):
            return tomllib.loads(text)
    except (OSError, ValueError):
        return {}
    except RecursionError:
        pass
    raise BadInput(f"{path} is nested too deeply")


def _dotted(table: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        whole = not isinstance(value, dict) or key.endswith(WHOLE)
        yield from [(prefix + key, value)] if whole else _dotted(value, f"{prefix}{key}.")
