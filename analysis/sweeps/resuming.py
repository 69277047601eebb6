"""Going on with a sweep: whether a run that is already there belongs to it, and whether it is done."""

import hashlib
import math
import re
from contextlib import suppress
from pathlib import Path

import coevo
from coevo import BadInput, Run

from ..statistics.runs import has_stalled, is_game, reached_its_budget
from ..statistics.settings import INCIDENTAL, flatten, named_files
from .plan import Job, Variant

_USERS_KEY = re.compile(r"\.(options|reference|extra)\.")  # tables whose keys the user makes up


def may_change(key: str) -> bool:
    """Whether a setting may differ when a run is resumed."""
    return key.startswith("budget.") or bool(INCIDENTAL.fullmatch(key))


def is_done(job: Job, runs: int) -> bool:
    """Whether a job's run has ended and has written its report.

    Args:
        job: The job.
        runs: How many runs share the sweep's budget.

    Raises:
        BadInput: The run that is there is not the one that would be made now, or has spent more than its share.
    """
    if not job.begun:
        return False
    run = coevo.open(job.path)
    variant = job.variant
    _require_same_settings(run, variant)
    _require_same_files(run, variant)
    _require_within_share(run, variant, runs)

    budget_is_unchanged = variant.budget.items() <= run.settings["budget"].items()
    ended = run.status == "finished" or has_stalled(run) or (reached_its_budget(run) and budget_is_unchanged)
    report_is_missing = variant.settings["output"]["report"] and not (job.path / "report.html").exists()
    return ended and not report_is_missing


def _require_same_settings(run: Run, variant: Variant) -> None:
    then = dict(flatten(run.settings))
    now = dict(flatten(variant.settings))
    for key in sorted(then.keys() | now.keys()):
        of_another_release = (key not in then or key not in now) and not _USERS_KEY.search(key)
        if of_another_release or key == "seed" or may_change(key):
            continue
        before = then.get(key, "unset")
        after = now.get(key, "unset")
        if before != after:
            raise BadInput(f"{run.path} was run with {key} = {before}, not {after}; choose another --out")


def _require_same_files(run: Run, variant: Variant) -> None:
    edited = _edited_files(run, variant)
    if edited or is_game(run) != ("game" in variant.settings):
        raise BadInput(f"{', '.join(edited) or 'a file'} has changed since {run.path} was run; choose another --out")


def _edited_files(run: Run, variant: Variant) -> list[str]:
    now = variant.preview["files"]
    edited = [name for name, digest in now.items() if digest not in run.files.values()]
    if run.settings.get("task", {}).get("format", "coevo") == "coevo":  # a peer's run may hold more than it names
        edited += [name for name, digest in named_files(run).items() if digest not in now.values()]
    for path, digest in run.files_read.items():
        with suppress(OSError), Path(path).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                edited.append(path)
    return list(dict.fromkeys(edited))


def _require_within_share(run: Run, variant: Variant, runs: int) -> None:
    usage = run.usage
    spent_in = {"calls": usage["calls"], "tokens": usage["tokens"], "usd": usage["usd"], "minutes": run.seconds / 60}
    for unit, share in variant.budget.items():
        spent = spent_in[unit]
        earlier_share = run.settings["budget"][unit] or math.inf
        if share < earlier_share and spent > share:
            raise BadInput(
                f"{run.path} has spent {spent:.6g} {unit}, which is more than its share of {share:.6g}; "
                f"raise budget.{unit} to {spent * runs:.6g} or more"
            )
