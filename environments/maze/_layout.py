"""A finished level as data, on the trusted side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.errors import Invalid

from ..levels.building import own_step_limit
from . import _rules as rules


@dataclass(frozen=True)
class Layout:
    """A level that has been checked. It is hashable, and equal levels count as one."""

    size: tuple[int, int]
    data: bytes  # the cells, as uint16
    agent: tuple[int, int, int]  # x, y, direction
    target: int  # the object to pick up, or NOTHING to reach the goal
    max_steps: int
    frame: tuple[int, int]  # the size of the observed image
    milestones: tuple[tuple[int, int], ...] = ()  # the cells that the solver's plan changes or ends on, in order
    origin: str = ""  # the gymnasium id that it was reset from

    @property
    def cells(self) -> NDArray[np.uint16]:
        return np.frombuffer(self.data, np.uint16).reshape(self.size)

    @property
    def kinds(self) -> bytes:
        """Each cell's kind, column by column."""
        return (self.cells & rules.KIND_BITS).astype(np.uint8).tobytes()


def _legal_cells() -> frozenset[int]:
    colours = range(len(rules.COLOURS))
    things = [rules.encode(kind, colour) for kind in rules.PORTABLE for colour in colours]
    fixed = [rules.encode(kind, colour) for kind in (rules.WALL, rules.FLOOR, rules.GOAL) for colour in colours]
    doors = [rules.encode(rules.DOOR, colour, state) for colour in colours for state in range(len(rules.STATES))]
    boxes = [rules.encode(rules.BOX, colour, 0, thing) for colour in colours for thing in things]
    return frozenset([rules.EMPTY, rules.LAVA, *things, *fixed, *doors, *boxes])


_LEGAL = _legal_cells()


def steps_by_sides(width: int, height: int) -> int:
    """The step limit for a policy that sees the whole grid."""
    return 10 * (width + height)


def steps_by_area(width: int, height: int) -> int:
    """The step limit for a policy that has to explore."""
    return 2 * width * height


def checked(plain: Any, step_limit: Callable[[int, int], int] = steps_by_sides, brought: bool = False) -> Layout:
    """The layout that a generator sent. It may have tampered with `Level`, so every rule is checked here."""
    try:
        columns, agent, target, own_limit = plain
        present = set().union(*columns)
        cells = np.array(columns, np.uint16)
        width, height = cells.shape
        if agent is None:
            raise Invalid("the level has no agent: call level.set_agent(x, y)")
        x, y, direction = agent
        well_formed = all(type(number) is int for number in (x, y, direction, target)) and present <= _LEGAL
    except (TypeError, ValueError, OverflowError):
        well_formed = False
    if not well_formed:
        raise Invalid("the level was changed other than through the methods of Level")
    if not rules.MIN_SIDE <= min(width, height) <= max(width, height) <= rules.MAX_SIDE:
        raise Invalid(f"a level of {width}x{height} is outside the size limits of 3x3 to 31x31")
    border = {*columns[0], *columns[-1], *(column[0] for column in columns), *(column[-1] for column in columns)}
    if any(rules.kind_of(int(cell)) != rules.WALL for cell in border):
        raise Invalid("the outer wall has a hole")
    if not (0 <= x < width and 0 <= y < height and 0 <= direction < 4):
        raise Invalid(f"the agent's start ({x}, {y}, direction {direction}) is out of range")
    if cells[x, y] != rules.EMPTY:
        raise Invalid(f"the agent starts at ({x}, {y}), which is not empty but a {rules.name(int(cells[x, y]))}")
    _check_task({int(cell) for cell in present}, target)
    size = (width, height)
    max_steps = own_step_limit(own_limit, allowed=brought) or step_limit(width, height)
    return Layout(size, cells.tobytes(), (x, y, direction), target, max_steps, frame=size)


def _check_task(present: set[int], target: int) -> None:
    has_goal = any(rules.kind_of(cell) == rules.GOAL for cell in present)
    if not target and not has_goal:
        raise Invalid("the level has neither a goal nor a target")
    if target and has_goal:
        raise Invalid("the level has both a goal and a target; it may have only one of them")
    objects = (cell for cell in present if rules.kind_of(cell) in rules.PORTABLE)
    if target and not any(rules.is_or_holds(cell, target) for cell in objects):
        raise Invalid("the level does not hold the object named by set_target")
