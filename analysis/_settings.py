"""What tells runs apart, other than their seeds."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from coevo import Run

from ._text import Row

# They say how a model is reached or what is written, and not what a run does.
INCIDENTAL = re.compile(r"output\..*|model\.(base_url|key_variable|headers\..*|concurrency|timeout|retries)")
WHOLE = ("operators", "objectives", "weights", "prices")  # tables that are one choice
_TELLING = ("game.method", "model.name", "search.methods")  # choices that bring many others along


def flat(settings: Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys and their values as text. A file goes by its name alone, as the folder may have moved."""
    for key, value in settings.items():
        if isinstance(value, dict) and value and key not in WHOLE:
            yield from flat(value, f"{prefix}{key}.")
        elif value != {}:
            text = re.sub(r'"(local:)?/[^"]*/', r'"\1', json.dumps(value, ensure_ascii=False))
            text = text if isinstance(value, str) else re.sub(r"(?<=\d)\.0\b", "", text)  # a resume turns 600 to 600.0
            yield prefix + key, json.loads(text) if isinstance(value, str) else text


def named_files(run: Run) -> dict[str, str]:
    """The hashes of the files that its settings lead to. Which others its evaluator reads may depend on the seed."""
    settings_files = ("experiment.toml", f"{run.experiment}.toml")  # which the settings themselves stand for
    read = set(run.files_read.values())
    return {name: own for name, own in run.files.items() if Path(name).name not in settings_files and own not in read}


def contents(run: Run) -> str:
    """A short hash of those."""
    return f"{sum(int(digest[:6], 16) for digest in named_files(run).values()) % 16**6:06x}"


def files_differ(runs: Sequence[Run]) -> bool:
    read = {pair for run in runs for pair in run.files.items() - named_files(run).items() if run.files_read}
    return len(set(map(contents, runs))) > 1 or len(read) > len(dict(read))


def by_setting(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs that differ only in their seed, under the fewest settings that tell them from the others."""
    facts = {run: _facts(run) for run in runs}

    def kinds(*keys: str) -> int:
        return len({tuple(map(own.get, keys)) for own in facts.values()})

    keys = dict.fromkeys(key for own in facts.values() for key in own if key != "seed")
    chosen: list[str] = []
    for key in sorted(keys, key=lambda key: (_is_incidental(key), key not in _TELLING, "." not in key, key.count("."))):
        # What is incidental counts only if one setting would otherwise hold a seed twice.
        given = [*chosen, "seed"] if _is_incidental(key) else chosen
        chosen += [key] * (kinds(*given, key) > kinds(*given))
    if kinds("experiment") == kinds(*chosen) == kinds("experiment", *chosen):
        return _grouped(runs, lambda run: run.experiment)
    return _grouped(
        runs, lambda run: ", ".join(f"{key}={facts[run].get(key, 'unset')}" for key in chosen) or runs[0].experiment
    )


def _facts(run: Run) -> dict[str, str]:
    return dict(flat(run.settings)) | {
        "from": "a run" if any(program["origin"] for program in run.programs) else "the seed",
        "files": contents(run),
        "experiment": run.experiment,
        "folder": os.path.relpath(run.path.resolve().parent),
    }


def _is_incidental(key: str) -> bool:
    return key in ("experiment", "folder") or bool(INCIDENTAL.fullmatch(key))


def _grouped(runs: Sequence[Run], label: Callable[[Run], str]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(label(run), []).append(run)
    return groups
