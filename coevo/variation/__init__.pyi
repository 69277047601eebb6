from .brief import defined_in, shape_of
from .llm.replies import code_in, program_in, prose_in, spoken
from .llm.templates import changes
from .offline.blind import Dice
from .offline.folders import open_lines
from .offline.grafts import Grafts, use_of
from .primitives import Primitive, clash, completed, hold, home, names_in, primitives_in, used, without
from .syntax import global_names, parse

__all__ = [
    "Dice",
    "Grafts",
    "Primitive",
    "changes",
    "clash",
    "code_in",
    "completed",
    "defined_in",
    "global_names",
    "hold",
    "home",
    "names_in",
    "open_lines",
    "parse",
    "primitives_in",
    "program_in",
    "prose_in",
    "shape_of",
    "spoken",
    "use_of",
    "used",
    "without",
]
