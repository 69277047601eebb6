"""From stored runs to numbers and tables: finding and grouping runs, their metrics, and statistics over seeds.

The other folders of `coevo.analysis` build on these modules. Nothing here draws.
"""

from .estimates import holm, improvement, interval, iqm, p_value
from .tables import tabulate

__all__ = ["holm", "improvement", "interval", "iqm", "p_value", "tabulate"]
