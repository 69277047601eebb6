"""A maze as JaxUED writes it: a line for each row, with no outer wall."""

import numpy as np

from coevo.errors import Invalid

from . import _rules as rules
from ._layout import Layout, steps_by_area

AGENT_SIGNS = ">v<^"  # by direction
_CELLS = {
    "#": rules.GREY_WALL,
    ".": rules.EMPTY,
    "G": rules.encode(rules.GOAL, rules.COLOURS.index("green")),
    **dict.fromkeys(AGENT_SIGNS, rules.EMPTY),
}
_FORMAT = "A layout has # for a wall, . for floor, G for the goal, and one of > v < ^ for the agent"
_LONGEST = rules.MAX_PLAYED_SIDE - 2


def read_layout(text: str) -> Layout:
    """The maze inside an outer wall. Raises Invalid, naming what is wrong."""
    rows = [line.strip() for line in text.strip().splitlines()]
    _check_rows(rows)
    agents = [
        (x, y, AGENT_SIGNS.index(sign))
        for y, row in enumerate(rows, 1)
        for x, sign in enumerate(row, 1)
        if sign in AGENT_SIGNS
    ]
    if len(agents) != 1:
        raise Invalid(f"it has {len(agents)} agents, and needs one. {_FORMAT}")
    if "G" not in text:
        raise Invalid(f"it has no goal. {_FORMAT}")
    inside = np.array([[_CELLS[sign] for sign in row] for row in rows], np.uint16).T
    cells = np.pad(inside, 1, constant_values=rules.GREY_WALL)
    width, height = cells.shape
    size = (width, height)
    return Layout(size, cells.tobytes(), agents[0], rules.NOTHING, steps_by_area(width, height), frame=size)


def _check_rows(rows: list[str]) -> None:
    for number, row in enumerate(rows[:_LONGEST], 1):
        for sign in row[:_LONGEST]:
            if sign not in _CELLS:
                raise Invalid(f"it defines no `build`, and is no layout either: row {number} has {sign!r}. {_FORMAT}")
        if len(row) != len(rows[0]):
            raise Invalid(f"row {number} has {len(row)} cells, and the first has {len(rows[0])}")
    if rows and max(len(rows), len(rows[0])) > _LONGEST:
        raise Invalid(f"it is {len(rows[0])}x{len(rows)}, and a layout may have up to {_LONGEST} cells a side")
