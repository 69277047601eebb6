"""Experiments over seeds and settings: `sweep` makes the runs, and `compare` says which setting is better."""

from .comparing import compare
from .sweeping import sweep

__all__ = ["compare", "sweep"]
