from .evaluator import Overdue, alarm
from .faults import is_of_the_machine, machine_fault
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
    "machine_fault",
    "marks",
    "names_used",
]
