from .brief import defined_in, shape_of
from .llm.replies import answer_in, code_in, program_in, prose_in
from .llm.templates import diff_of
from .offline.blind import Dice
from .offline.folders import open_lines
from .offline.grafts import Grafts, use_of
from .primitives import (
    Primitive,
    called_primitives,
    check_use,
    clashes,
    insertion_point,
    names_in,
    primitives_in,
    with_primitives,
    without_primitives,
)
from .syntax import global_names, parse

__all__ = [
    "Dice",
    "Grafts",
    "Primitive",
    "answer_in",
    "called_primitives",
    "check_use",
    "clashes",
    "code_in",
    "defined_in",
    "diff_of",
    "global_names",
    "insertion_point",
    "names_in",
    "open_lines",
    "parse",
    "primitives_in",
    "program_in",
    "prose_in",
    "shape_of",
    "use_of",
    "with_primitives",
    "without_primitives",
]
