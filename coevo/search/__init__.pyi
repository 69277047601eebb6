from .front import hypervolume, non_dominated
from .intervals import student_interval, wilson_interval

__all__ = ["hypervolume", "non_dominated", "student_interval", "wilson_interval"]
