"""`coevo report`: writing each run's page."""

import os
from pathlib import Path

from coevo import BadInput
from coevo.config import writing

from ..statistics.names import run_names
from ..statistics.runs import RunSource, gather
from ..statistics.text import file_name

_LONGEST_ANIMATION = 1e6  # seconds


def report(
    *runs: RunSource,
    out: str | os.PathLike[str] | None = None,
    animate: float = 12,
    workers: int | None = None,
    sandbox: bool = True,
) -> list[Path]:
    """Write each run as one HTML page that needs nothing else.

    Args:
        runs: Runs, sweeps or folders of runs.
        out: A folder, or for one run a file NAME.html. By default a page is `report.html` in its run's folder.
        animate: For how many seconds a game's episodes are played again, to animate them. With 0 none of its code runs.
        workers: How many processes play.
        sandbox: Whether the programs are confined.

    Returns:
        The pages' paths.

    Raises:
        BadInput: A run cannot be opened, or a page cannot be written there.
    """
    from .page import render_page  # this module loads with `coevo.analysis`, and not all of that needs matplotlib

    if not 0 <= animate < _LONGEST_ANIMATION:
        raise BadInput(f"animate must be a number of seconds from 0 up, not {animate}")
    found = gather(runs)
    out_is_a_file = out is not None and Path(out).suffix.lower() in (".html", ".htm")
    if out_is_a_file and len(found) > 1:
        raise BadInput(f"each of the {len(found)} runs gets a page of its own, so --out must be a folder")
    paths = []
    for run, name in run_names(found).items():
        if out is None:
            path = run.path / "report.html"
        elif out_is_a_file:
            path = Path(out)
        else:
            path = Path(out, f"{file_name(name)}.html")
        _replace(path, render_page(run, animate, workers, sandbox))
        paths.append(path)
    return paths


def _replace(path: Path, page: str) -> None:
    """Through a draft, so that a reader never finds half a page."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with writing("the output"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(page, encoding="utf-8", errors="backslashreplace")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
