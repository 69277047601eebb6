"""A dense measure of how far a lost episode got. It breaks ties in search and is never a payoff."""

from functools import lru_cache

from . import _rules as rules
from ._layout import Layout
from ._routes import Routes, cell_set


def progress(layout: Layout, changed: set[tuple[int, int]], pose: tuple[int, int, int]) -> float:
    """The share of the solver's milestones that were acted on, with part credit for ending near the next.

    Args:
        layout: The level. If it has no milestones, there is no progress.
        changed: The places whose cells the agent has changed.
        pose: The agent's last x, y and direction.
    """
    if not layout.milestones:
        return 0.0
    *errands, finish = layout.milestones
    remaining = [place for place in errands if place not in changed] + [finish]
    x, y, direction = pose
    distance = _routes_to(layout, remaining[0]).distance(x * layout.size[1] + y, direction)
    part_credit = 0.0 if distance is None else 2 / (3 + distance)
    done = len(layout.milestones) - len(remaining)
    return (done + part_credit) / len(layout.milestones)


@lru_cache(maxsize=1024)
def _routes_to(layout: Layout, place: tuple[int, int]) -> Routes:
    """Routes that pass through doors and objects."""
    x, y = place
    height = layout.size[1]
    free = cell_set(layout.kinds, rules.EMPTY, rules.FLOOR, rules.DOOR, *rules.PORTABLE)
    return Routes(1 << (x * height + y), free, height)
