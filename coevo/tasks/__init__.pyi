from .evaluator import Overdue, alarm
from .faults import is_of_the_machine, stop
from .probes import STATES, STEPS, evenly, marks
from .seeds import Seed, classes_of
from .spec import names_used

__all__ = [
    "STATES",
    "STEPS",
    "Overdue",
    "Seed",
    "alarm",
    "classes_of",
    "evenly",
    "is_of_the_machine",
    "marks",
    "names_used",
    "stop",
]
