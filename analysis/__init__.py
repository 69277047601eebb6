"""Figures, the report, sweeps and statistics. They use runs through the public API only.

Each folder builds on those before it: `statistics` turns runs into numbers and tables, `figures` draws them, and
`report` and `sweeps` use both. `__init__.pyi` lists the public names, which load on first use.
"""

import lazy_loader

# The function `report` has the name of its folder. Python binds a folder to its name when it first imports it, so that
# must happen here, just before the function takes the name. Reach the folder by `from coevo.analysis.report import`.
from .report import report as report

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
