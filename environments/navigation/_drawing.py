"""Levels as text for prompts and as pictures for people."""

from collections.abc import Sequence

from ..levels.batch import Picture
from ..levels.canvas import Canvas
from . import _rules as rules
from ._layout import Layout

_EDGE = 0.15 + 0.15j  # of wall that is shown around the arena
_PIXELS = 384
_WALL = "#3B4252"
_FLOOR = "#F4F1EA"
_GOAL = "#009E73"
_TRAIL = "#56B4E9"
_DISC = "#D55E00"


def as_text(layout: Layout) -> str:
    start, goal, size = (f"({p.real:.2f}, {p.imag:.2f})" for p in (layout.start, layout.goal, layout.size))
    boxes = ", ".join("({:.2f}, {:.2f}, {:.2f}, {:.2f})".format(*box) for box in layout.boxes)
    task = f"Arena {size}: from {start} to {goal} within {layout.max_steps} steps."
    return f"{task}\nRectangles (x0, y0, x1, y1): {boxes or 'none'}"


def as_picture(layout: Layout, trail: Sequence[complex]) -> Picture:
    """The disc stands at the end of its trail."""
    canvas = Canvas(-_EDGE, layout.size + _EDGE, _PIXELS, _WALL)
    canvas.box(layout.size / 2, 1, layout.size.real, layout.size.imag, _FLOOR)
    for x0, y0, x1, y1 in layout.boxes:
        canvas.box(complex(x0 + x1, y0 + y1) / 2, 1, x1 - x0, y1 - y0, _WALL)
    canvas.disc(layout.goal, rules.GOAL_RADIUS, _GOAL)
    canvas.line(trail, 0.08, _TRAIL)
    canvas.disc(trail[-1], rules.RADIUS, _DISC)
    return canvas.picture()
