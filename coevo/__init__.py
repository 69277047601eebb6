"""Multi-objective co-evolution of LLM-written programs.

The names in `__all__` are the public API. They load on first use, which keeps start-up quick.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from coevo.commands.analysis import compare, plot, report, sweep
    from coevo.commands.cross_play import cross_play
    from coevo.commands.doctor import doctor, list
    from coevo.commands.evaluate import evaluate
    from coevo.commands.export import export
    from coevo.commands.memory import memory
    from coevo.commands.new import new
    from coevo.commands.promote import promote
    from coevo.commands.replay import replay
    from coevo.commands.resume import resume
    from coevo.commands.run import run
    from coevo.commands.solve import solve
    from coevo.commands.trust import trust
    from coevo.errors import BadInput, Invalid, RunFailed
    from coevo.experiments.replay.buffer import ReplayBuffer, Trajectory  # type: ignore[import-not-found]
    from coevo.runs.run import Run, open, show

_HOMES = {
    "commands.analysis": ("compare", "plot", "report", "sweep"),
    "commands.doctor": ("doctor", "list"),
    "commands.new": ("new",),
    "commands.evaluate": ("evaluate",),
    "commands.export": ("export",),
    "commands.solve": ("solve",),
    "commands.cross_play": ("cross_play",),
    "commands.promote": ("promote",),
    "runs.run": ("Run", "open", "show"),
    "commands.memory": ("memory",),
    "commands.replay": ("replay",),
    "commands.resume": ("resume",),
    "commands.run": ("run",),
    "commands.trust": ("trust",),
    "errors": ("BadInput", "Invalid", "RunFailed"),
    "experiments.replay.buffer": ("ReplayBuffer", "Trajectory"),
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
