"""The figures. Each module computes the data of one kind, and returns it as a `Chart` that can draw itself.

`functions.py` offers each as a function for the user's own axes. `plotting.py` is `coevo plot`.
"""

from .catalogue import charts_of
from .chart import FORMATS, Chart, save
from .plotting import plot

__all__ = ["FORMATS", "Chart", "charts_of", "plot", "save"]
