"""Levels as text for prompts and as pictures for people."""

import numpy as np
from numpy.typing import NDArray

from coevo.records import Outcome

from . import _rules as rules
from ._layout import Layout
from ._simulator import Simulator

_SIGNS = dict(zip(rules.KINDS, " .#.DKOBG~", strict=True))
_LEGEND = "# wall, ~ lava, G goal, D door, K key, O ball, B box, > v < ^ agent"
_TAIL, _MAX_LISTED, _TILE = 8, 24, 16


def as_text(layout: Layout) -> str:
    rows = [[_SIGNS[rules.KINDS[cell & 15]] for cell in row] for row in layout.cells.T.tolist()]
    x, y, direction = layout.agent
    rows[y][x] = ">v<^"[direction]
    things = [
        f"{rules.name(int(cell))} at ({x}, {y})"
        for (x, y), cell in np.ndenumerate(layout.cells)
        if rules.DOOR <= cell & 15 <= rules.BOX
    ]
    task = f"pick up the {rules.name(layout.target)}" if layout.target else "reach the goal"
    lines = [f"Task: {task} within {layout.max_steps} steps. Legend: {_LEGEND}.", *map("".join, rows)]
    if things:
        lines.append("; ".join(things[:_MAX_LISTED]) + ("; and more" if len(things) > _MAX_LISTED else ""))
    return "\n".join(lines)


def describe(layout: Layout, outcome: Outcome) -> str:
    """The level at the start, and the end of the trajectory."""
    simulator, lines = Simulator([layout]), []
    for step, action in enumerate(outcome.actions):
        if step >= outcome.steps - _TAIL:
            lines.append(f"step {step}: {_situation(simulator)} -> {rules.Action(action).name}")
        simulator.step(np.array([action], np.uint8), {})
    ending = f"step {outcome.steps}: {_situation(simulator)}. Lost: {outcome.reason}"
    return "\n".join([as_text(layout), "The end of the episode:", *lines, ending])


def _situation(simulator: Simulator) -> str:
    x, y, direction = simulator.pose(0)
    dx, dy = rules.AHEAD[direction]
    ahead, held = rules.name(int(simulator.grids[0, x + dx, y + dy])), rules.name(simulator.held[0])
    return f"at ({x}, {y}), direction {direction}, ahead {ahead}, carrying {held}"


def as_picture(cells: NDArray[np.uint16], agent: tuple[int, int, int], target: int) -> NDArray[np.uint8]:
    """Drawn by MiniGrid, so that it looks as researchers know it. The target stands on a lighter tile."""
    from minigrid.core.grid import Grid

    grid, _ = Grid.decode(rules.image(cells))
    picture: NDArray[np.uint8] = grid.render(_TILE, agent[:2], agent[2], (cells & rules.LOOK == target) & (cells > 0))
    return picture
