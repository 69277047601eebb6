"""Importing this module registers `coevo/Navigation-v0` and the held-out suite with gymnasium."""

from ..levels.registering import ANY_GENERATOR, register
from ._held_out import SUITE

__all__: list[str] = []

register("navigation", {"coevo/Navigation-v0": ANY_GENERATOR} | {name: name for name in SUITE})
