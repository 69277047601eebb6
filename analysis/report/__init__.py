"""The report: a run as one HTML page that needs nothing else. `assets/` has its templates, style and scripts."""

from .reporting import report

__all__ = ["report"]
