"""`coevo plot`: saving the figures of runs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from coevo import BadInput, Run

from ..statistics.cross_play import EPISODES, POOL_SIZE, PlayOptions
from ..statistics.names import run_names
from ..statistics.output import say
from ..statistics.runs import RunSource, gather, is_game, require_alike
from .catalogue import charts_of, overlaid_charts
from .chart import FORMATS, Chart, save
from .forgetting import forgetting_chart

_FOLDER = "figures"


def plot(
    *runs: RunSource,
    out: str | os.PathLike[str] | None = None,
    formats: Sequence[str] = FORMATS,
    pool: int = POOL_SIZE,
    episodes: int = EPISODES,
    workers: int | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> list[Path]:
    """Save figures, each with its data as CSV.

    Each run that is named gets its figures. Several runs, or a folder of them, are also overlaid. Games are then played
    on a common pool of their environments.

    Args:
        runs: Runs, sweeps or folders of runs.
        out: The folder to write to. By default a run's figures go into its folder `figures`.
        formats: Some of png, pdf and svg.
        pool: The most environments in the common pool.
        episodes: How many are played on each of those.
        workers: How many processes play.
        sandbox: Whether the programs are confined.
        quiet: Whether to show no progress.

    Returns:
        The paths of the files.

    Raises:
        BadInput: A format is unknown, a run cannot be opened, or the folder cannot be written.
    """
    formats = _checked(formats)
    found = gather(runs)
    named = _named_folders(runs)
    overlaid = _can_overlay(found, quiet)

    paths = []
    for run, name in run_names(found).items():
        if overlaid and run.path.resolve() not in named:  # a sweep gets only the overlays
            continue
        if out is None:
            folder = run.path / _FOLDER
        elif len(found) > 1:
            folder = Path(out, name)
        else:
            folder = Path(out)
        paths += _save_all(charts_of(run), folder, formats)
    if overlaid:
        folder = _overlay_folder(out, list(named.values()), found)
        paths += _save_all(overlaid_charts(found), folder, formats)
        if is_game(found[0]):
            chart = forgetting_chart(found, PlayOptions(pool, episodes, workers, sandbox, quiet))
            paths += save(chart, folder / "forgetting", formats)
    return paths


def _checked(formats: Sequence[str]) -> list[str]:
    formats = [formats] if isinstance(formats, str) else list(dict.fromkeys(formats))
    for format in formats:
        if format not in FORMATS:
            raise BadInput(f"the formats are {', '.join(FORMATS)}, not {format!r}")
    return formats


def _named_folders(sources: Sequence[RunSource]) -> dict[Path, Path]:
    """The folders as the user wrote them, by their resolved paths."""
    folders = [source.path if isinstance(source, Run) else Path(source) for source in sources]
    return {folder.resolve(): folder for folder in folders}


def _can_overlay(runs: Sequence[Run], quiet: bool) -> bool:
    if len(runs) < 2:
        return False
    try:
        require_alike(runs)
    except BadInput as error:
        say(f"Note: {error}. Each gets its own figures only.", quiet)
        return False
    return True


def _overlay_folder(out: str | os.PathLike[str] | None, named: Sequence[Path], runs: Sequence[Run]) -> Path:
    if out is not None:
        folder = Path(out)
    elif len(named) == 1:
        folder = named[0] / _FOLDER
    else:
        folder = Path(_FOLDER)
    if any(folder.resolve().parent == run.path.resolve() for run in runs):  # that run's figures are there
        return folder / "overlaid"
    return folder


def _save_all(charts: Mapping[str, Chart], folder: Path, formats: Sequence[str]) -> list[Path]:
    return [path for stem, chart in charts.items() for path in save(chart, folder / stem, formats)]
