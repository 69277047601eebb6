"""Levels as text for prompts and as pictures for people."""

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules
from ._layout import Layout
from ._text_layout import AGENT_SIGNS

_SIGNS = " .#.DKOBG~"  # by kind
_LEGEND = "# wall, ~ lava, G goal, D door, K key, O ball, B box, > v < ^ agent"
_MAX_LISTED = 24  # doors and objects
_TILE_PIXELS = 16


def as_text(layout: Layout) -> str:
    """The task, a map, and a list of the doors and objects."""
    rows = [[_SIGNS[rules.kind_of(cell)] for cell in row] for row in layout.cells.T.tolist()]
    x, y, direction = layout.agent
    rows[y][x] = AGENT_SIGNS[direction]
    things = [
        f"{rules.name(int(cell))} at ({x}, {y})"
        for (x, y), cell in np.ndenumerate(layout.cells)
        if rules.kind_of(int(cell)) in (rules.DOOR, *rules.PORTABLE)
    ]
    if len(things) > _MAX_LISTED:
        things[_MAX_LISTED:] = ["and more"]
    task = f"pick up the {rules.name(layout.target)}" if layout.target else "reach the goal"
    lines = [f"Task: {task} within {layout.max_steps} steps. Legend: {_LEGEND}.", *map("".join, rows)]
    if things:
        lines.append("; ".join(things))
    return "\n".join(lines)


def as_picture(
    cells: NDArray[np.uint16], agent: tuple[int, int, int], target: int, seen: NDArray[np.bool_] | bool = False
) -> NDArray[np.uint8]:
    """Drawn by MiniGrid, so that it looks as researchers know it. The target and the `seen` cells are lighter."""
    from minigrid.core.grid import Grid

    grid, _ = Grid.decode(rules.image(cells))
    x, y, direction = agent
    is_target = (cells & rules.LOOK_BITS == target) & (cells > 0)
    picture: NDArray[np.uint8] = grid.render(_TILE_PIXELS, (x, y), direction, is_target | seen)
    return picture
