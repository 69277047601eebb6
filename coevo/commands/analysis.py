"""The commands that `coevo.analysis` carries out and documents. The engine reaches them through entry points only."""

from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from coevo.records import Comparison, SweptRun

plot: Callable[..., list[Path]]
report: Callable[..., list[Path]]
sweep: Callable[..., list[SweptRun]]
compare: Callable[..., Comparison]
tabulate: Callable[..., str]


def __getattr__(name: str) -> Any:
    if name not in ("plot", "report", "sweep", "compare", "tabulate"):
        raise AttributeError(name)
    return entry_points(group="coevo.analysis")[name].load()
