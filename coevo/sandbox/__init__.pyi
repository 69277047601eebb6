from . import values
from .channel import Channel
from .client import GARBLED, ChildFailed, Sandbox, parse
from .cores import SharedCore
from .faults import explain
from .host import Controls, Observer, allowance, unpickle_one
from .memoryless import are_memoryless, is_memoryless
from .namespace import FILE, execute, load, seeded_modules
from .proxy import Candidate, Raised
from .rollouts import Player, roll_out
from .sharing import shares_nothing
from .trial import Trial
from .usage import OUT_OF_MEMORY, OUT_OF_TIME, cpu_seconds, overfull, wall_limit
from .watching import is_watching

__all__ = [
    "FILE",
    "GARBLED",
    "OUT_OF_MEMORY",
    "OUT_OF_TIME",
    "Candidate",
    "Channel",
    "ChildFailed",
    "Controls",
    "Observer",
    "Player",
    "Raised",
    "Sandbox",
    "SharedCore",
    "Trial",
    "allowance",
    "are_memoryless",
    "cpu_seconds",
    "execute",
    "explain",
    "is_memoryless",
    "is_watching",
    "load",
    "overfull",
    "parse",
    "roll_out",
    "seeded_modules",
    "shares_nothing",
    "unpickle_one",
    "values",
    "wall_limit",
]
