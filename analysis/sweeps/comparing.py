"""`coevo compare`: a comparison of settings, and its files."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from coevo.config import writing
from coevo.records import Comparison

from ..statistics.comparison import compare_settings, line_up
from ..statistics.cross_play import EPISODES, POOL_SIZE, PlayOptions
from ..statistics.runs import RunSource
from ..statistics.tables import tabulate


def compare(
    *folders: RunSource,
    spend: str | None = None,
    reference: Mapping[str, float] | None = None,
    pool: int = POOL_SIZE,
    episodes: int = EPISODES,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> Comparison:
    """Compare runs by setting, over seeds, at the spend that all of them have reached.

    Games are cross-played on a common pool of their environments.

    Args:
        folders: Runs, sweeps or folders of runs.
        spend: Its unit: evaluations, calls, tokens or usd. By default it is one that is fair to all the runs.
        reference: For tasks, the hypervolumes' reference point, by objective.
        pool: The most environments in the common pool.
        episodes: How many are played on each of those.
        out: A folder to write tables and figures to.
        workers: How many processes play.
        sandbox: Whether the programs are confined.
        quiet: Whether to show no progress.

    Returns:
        What `coevo compare --json` prints. `tabulate` lays it out.

    Raises:
        BadInput: The runs cannot be compared, or `out` cannot be written.
    """
    lineup = line_up(folders, spend)
    if out is not None:
        with writing("the output"):  # before the games are played, which may take long
            Path(out).mkdir(parents=True, exist_ok=True)
    comparison = compare_settings(lineup, reference, PlayOptions(pool, episodes, workers, sandbox, quiet))
    if out is not None:
        _write_tables(comparison, Path(out))
        _write_figures(comparison, Path(out))
    return comparison


def _write_tables(comparison: Comparison, folder: Path) -> None:
    texts = {
        "comparison.md": tabulate(comparison, "markdown"),
        "comparison.tex": tabulate(comparison, "latex"),
        "comparison.json": json.dumps(comparison, indent=1, allow_nan=False),
    }
    with writing("the output"):
        for name, text in texts.items():
            (folder / name).write_text(text + "\n", encoding="utf-8")


def _write_figures(comparison: Comparison, folder: Path) -> None:
    from ..figures import save  # matplotlib takes long to import, and only `out` needs it
    from ..figures.seeds import seeds_chart

    for metric in comparison["metrics"]:
        save(seeds_chart(comparison, metric), folder / f"seeds-{metric}")
