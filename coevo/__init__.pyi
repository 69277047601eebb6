from .commands.analysis import compare, plot, report, sweep
from .commands.cross_play import cross_play
from .commands.doctor import doctor
from .commands.evaluate import evaluate
from .commands.export import export
from .commands.list import list
from .commands.memory import memory
from .commands.new import new
from .commands.promote import promote
from .commands.replay import replay
from .commands.resume import resume
from .commands.run import run
from .commands.show import show
from .commands.solve import solve
from .commands.trust import trust
from .errors import BadInput, Invalid, RunFailed
from .experiments.replay.buffer import ReplayBuffer, Trajectory  # type: ignore[import-not-found]
from .runs.run import Run, open

__version__: str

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
