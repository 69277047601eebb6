"""Grouping runs by what tells them apart, other than their seeds."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from coevo import Run
from coevo.config import with_defaults
from coevo.records import Row

# Settings that say how a model is reached or what is written, and not what a run does.
INCIDENTAL = re.compile(r"output\..*|model\.(base_url|key_variable|headers\..*|concurrency|timeout|retries)")
WHOLE_TABLES = ("operators", "objectives", "weights", "prices")  # each is one choice, so it is not split into keys
_LEADING = ("game.method", "model.name", "search.methods")  # choices that bring many others along


def flatten(settings: Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting's dotted key, and its value as text."""
    for key, value in settings.items():
        if value == {}:
            continue
        if isinstance(value, dict) and key not in WHOLE_TABLES:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _as_text(value)


def _as_text(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    text = re.sub(r'"(local:)?/[^"]*/', r'"\1', text)  # a file goes by its name alone, as its folder may have moved
    if isinstance(value, str):
        return str(json.loads(text))
    return re.sub(r"(?<=\d)\.0\b", "", text)  # a resume turns 600 into 600.0


def named_files(run: Run) -> dict[str, str]:
    """The hashes of the files that a run's settings name, by file.

    The settings' own file is left out, since they stand for it. So are the files that its evaluator was merely seen to
    read, since which those are may depend on the seed.
    """
    settings_files = ("experiment.toml", f"{run.experiment}.toml")
    read = set(run.files_read.values())
    return {
        name: digest
        for name, digest in run.files.items()
        if Path(name).name not in settings_files and digest not in read
    }


def _files_hash(run: Run) -> str:
    """Six hexadecimal digits that stand for the named files' contents, in whatever order."""
    total = sum(int(digest[:6], 16) for digest in named_files(run).values())
    return f"{total % 16**6:06x}"


def files_differ(runs: Sequence[Run]) -> bool:
    """Whether the runs' named files differ, or a file that several of their evaluators read does."""
    if len({_files_hash(run) for run in runs}) > 1:
        return True
    versions: set[tuple[str, str]] = set()
    for run in runs:
        if run.files_read:
            versions |= run.files.items() - named_files(run).items()
    return len(versions) > len({name for name, _ in versions})


def by_setting(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Group the runs that differ only in their seed.

    Returns:
        The groups, by label. A label is the experiment's name if that tells the groups apart, and otherwise the fewest
        settings that do, as in "search.population=8".
    """
    facts = {run: _facts(run) for run in runs}
    table = list(facts.values())
    keys = _distinguishing_keys(table)
    by_experiment = _variants(table, "experiment") == _variants(table, *keys) == _variants(table, "experiment", *keys)

    groups: dict[str, list[Run]] = {}
    for run in runs:
        if by_experiment:
            label = run.experiment
        elif keys:
            label = ", ".join(f"{key}={facts[run].get(key, 'unset')}" for key in keys)
        else:
            label = runs[0].experiment
        groups.setdefault(label, []).append(run)
    return groups


def _facts(run: Run) -> dict[str, str]:
    """Its settings, and whatever else may tell it from another run."""
    return dict(flatten(with_defaults(run.settings))) | {
        "from": "a run" if any(program["origin"] for program in run.programs) else "the seed",
        "files": _files_hash(run),
        "experiment": run.experiment,
        "folder": os.path.relpath(run.path.resolve().parent),
    }


def _distinguishing_keys(table: Sequence[dict[str, str]]) -> list[str]:
    """Goes through the keys, the most informative first, and takes each that splits the runs further."""
    candidates = dict.fromkeys(key for facts in table for key in facts if key != "seed")
    chosen: list[str] = []
    for key in sorted(candidates, key=_least_informative_last):
        # An incidental key counts only if one setting would otherwise hold a seed twice.
        given = [*chosen, "seed"] if _is_incidental(key) else chosen
        if _variants(table, *given, key) > _variants(table, *given):
            chosen.append(key)
    return chosen


def _variants(table: Sequence[dict[str, str]], *keys: str) -> int:
    """How many combinations of values these keys take."""
    return len({tuple(map(facts.get, keys)) for facts in table})


def _least_informative_last(key: str) -> tuple[bool, bool, bool, int]:
    return _is_incidental(key), key not in _LEADING, "." not in key, key.count(".")


def _is_incidental(key: str) -> bool:
    return key in ("experiment", "folder") or bool(INCIDENTAL.fullmatch(key))
