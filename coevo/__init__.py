"""Multi-objective co-evolution of LLM-written programs.

The names in `__all__` are the public API. They load on first use, which keeps start-up quick.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from coevo._api.analysis import compare, plot, report, sweep
    from coevo._api.checking import doctor, list
    from coevo._api.creating import new
    from coevo._api.evaluating import evaluate
    from coevo._api.exporting import export
    from coevo._api.payoffs import solve
    from coevo._api.playing import cross_play
    from coevo._api.promoting import promote
    from coevo._api.reading import Run, open, show
    from coevo._api.remembering import memory
    from coevo._api.replaying import replay
    from coevo._api.resuming import resume
    from coevo._api.running import run
    from coevo._api.trusting import trust
    from coevo._errors import BadInput, Invalid, RunFailed
    from coevo._learning.buffer import ReplayBuffer, Trajectory

_HOMES = {
    "_api.analysis": ("compare", "plot", "report", "sweep"),
    "_api.checking": ("doctor", "list"),
    "_api.creating": ("new",),
    "_api.evaluating": ("evaluate",),
    "_api.exporting": ("export",),
    "_api.payoffs": ("solve",),
    "_api.playing": ("cross_play",),
    "_api.promoting": ("promote",),
    "_api.reading": ("Run", "open", "show"),
    "_api.remembering": ("memory",),
    "_api.replaying": ("replay",),
    "_api.resuming": ("resume",),
    "_api.running": ("run",),
    "_api.trusting": ("trust",),
    "_errors": ("BadInput", "Invalid", "RunFailed"),
    "_learning.buffer": ("ReplayBuffer", "Trajectory"),
}
__all__ = [
    "BadInput",
    "Invalid",
    "ReplayBuffer",
    "Run",
    "RunFailed",
    "Trajectory",
    "compare",
    "cross_play",
    "doctor",
    "evaluate",
    "export",
    "list",
    "memory",
    "new",
    "open",
    "plot",
    "promote",
    "replay",
    "report",
    "resume",
    "run",
    "show",
    "solve",
    "sweep",
    "trust",
]


def __getattr__(name: str) -> object:
    if name == "analysis":
        return _import_module("coevo.analysis")
    if name == "__version__":
        return _import_module("importlib.metadata").version("coevo")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(_import_module(f"coevo.{home}"), name)
    raise AttributeError(f"module 'coevo' has no attribute {name!r}")


def __dir__() -> object:
    return __all__
