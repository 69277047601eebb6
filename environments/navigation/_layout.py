"""A level as the trusted side holds it."""

from dataclasses import dataclass
from typing import Any

from coevo.errors import Invalid

from ..levels.building import TAMPERED, own_step_limit
from . import _rules as rules
from ._level import Level


@dataclass(frozen=True)
class Layout:
    """A level that has been checked. Points are complex numbers."""

    size: complex
    boxes: tuple[rules.Box, ...]
    start: complex
    goal: complex
    plan: tuple[complex, ...] = ()  # the solver's corners, from the start to the goal; policies never see them
    own_limit: int | None = None  # of steps

    @property
    def max_steps(self) -> int:
        return self.own_limit or rules.step_limit(self.size)

    @property
    def solids(self) -> list[rules.Box]:
        """The rectangles and the edges of the arena."""
        return [*self.boxes, *rules.borders(self.size)]


def checked(plain: Any, brought: bool = False) -> Layout:
    """The level is built again from what the child sent, so that its own checks hold whatever the child did."""
    try:
        level = Level(*plain["size"])
        for box in plain["boxes"]:
            level.add_rectangle(*box)
        for name, place in (("start", level.set_start), ("goal", level.set_goal)):
            if name not in plain:
                raise Invalid(f"the level has no {name}; call level.set_{name}")
            place(*plain[name])
    except ValueError as error:
        raise Invalid(str(error)[:300]) from None
    except (TypeError, LookupError, OverflowError):
        raise Invalid(TAMPERED) from None
    for name, point in level._ends.items():
        clearance = level.clearance(point.real, point.imag)
        if clearance <= rules.RADIUS:
            raise Invalid(
                f"the disc does not fit at the {name} ({point.real:.2f}, {point.imag:.2f}): "
                f"its clearance is {clearance:.2f}, and must be above {rules.RADIUS}"
            )
    size = complex(level.width, level.height)
    limit = own_step_limit(plain.get("max_steps"), allowed=brought)
    return Layout(size, tuple(level._boxes), level._ends["start"], level._ends["goal"], own_limit=limit)
