from .diversity import distance
from .front import best, costs, hypervolume, non_dominated, pareto_front
from .hooks import NamedMethod
from .intervals import student_interval, wilson_interval
from .strategies.elitist import Elitist
from .strategies.fitness import FEEDBACK

__all__ = [
    "FEEDBACK",
    "Elitist",
    "NamedMethod",
    "best",
    "costs",
    "distance",
    "hypervolume",
    "non_dominated",
    "pareto_front",
    "student_interval",
    "wilson_interval",
]
