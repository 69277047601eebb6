"""What runs and their programs are called in figures, tables and the report."""

import os
from collections import Counter
from collections.abc import Sequence

from coevo import Run
from coevo.records import Row

_DEFAULT_METHOD = "coevo"


def caption(runs: Sequence[Run]) -> str:
    """The runs' experiment, method, seed or number, and models, as in "maze (covolve), 10 runs, no LLM"."""
    experiments = " / ".join(dict.fromkeys(run.experiment for run in runs))
    methods = {run.settings.get("game", {}).get("method", _DEFAULT_METHOD) for run in runs}
    if len(methods) == 1 and _DEFAULT_METHOD not in methods:
        experiments += f" ({methods.pop()})"
    count = f"seed {runs[0].settings['seed']}" if len(runs) == 1 else f"{len(runs)} runs"
    models = " / ".join(dict.fromkeys(map(_models, runs)))
    return f"{experiments}, {count}, {models}"


def model_names(settings: Row) -> list[str]:
    """The names of the models that a run's settings call. Offline search calls none."""
    members = (settings["model"], *settings["model"]["ensemble"])
    return [member["name"] for member in members if member["name"] != "offline"]


def _models(run: Run) -> str:
    short = dict.fromkeys(name.rpartition("/")[2] for name in model_names(run.settings))
    return " + ".join(short) or "no LLM"


def archive_labels(run: Run) -> dict[str, str]:
    """A short label for each archived program, by id.

    P3 is the policy that joined the archive in round 3, E0 the seed environment, and W3 the witness of E3. A second
    policy of that round is P3.2.
    """
    letters = side_letters(run)
    labels: dict[str, str] = {}
    taken: Counter[str] = Counter()
    for game in run.history:
        for id in (*game["policies"], *game["environments"]):
            if id not in labels:
                program = run.program(id)
                letter = "W" if program["operator"] == "witness" else letters[program["role"]]
                label = f"{letter}{game['round']}"
                taken[label] += 1
                labels[id] = label if taken[label] == 1 else f"{label}.{taken[label]}"
    return labels


def side_letters(run: Run) -> dict[str, str]:
    """Each side's initial; or R for the rows and C for the columns, if both have the same."""
    initials = [side[0].upper() for side in run.sides]
    return dict(zip(run.sides, initials if len(set(initials)) == len(initials) else "RC", strict=True))


def run_names(runs: Sequence[Run]) -> dict[Run, str]:
    """Each run's path, without the folders that all the paths have in common."""
    paths = {run: run.path.resolve() for run in runs}
    common = os.path.commonpath([path.parent for path in paths.values()])
    return {run: str(path.relative_to(common)) for run, path in paths.items()}
