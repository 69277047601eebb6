"""Importing this module registers `coevo/Driving-v0`, the held-out towns and `coevo/Intersection-v0` with gymnasium."""

from ..levels.registering import ANY_GENERATOR, register
from ._held_out import SUITE
from ._highway import NAME

__all__: list[str] = []

register("driving", {"coevo/Driving-v0": ANY_GENERATOR, "coevo/Intersection-v0": NAME} | {name: name for name in SUITE})
