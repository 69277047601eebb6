"""A dense measure of how far a lost episode got. It breaks ties in search and is never a payoff."""

from functools import lru_cache

from . import _rules as rules
from ._layout import Layout
from ._routes import Routes, cell_set
from ._simulator import Simulator


def progress(simulator: Simulator, episode: int) -> float:
    """The share of the solver's milestones that were acted on, with part credit for ending near the next."""
    layout = simulator.layouts[episode]
    if simulator.outcomes[episode].payoff or not layout.milestones:
        return simulator.outcomes[episode].payoff
    *errands, finish = layout.milestones
    left = [cell for cell in errands if cell not in simulator.changed[episode]] + [finish]
    x, y, direction = simulator.pose(episode)
    distance = _routes(layout, left[0]).distance(x * layout.size[1] + y, direction)
    near = 0.0 if distance is None else 2 / (3 + distance)
    return (len(layout.milestones) - len(left) + near) / len(layout.milestones)


@lru_cache(maxsize=1024)
def _routes(layout: Layout, cell: tuple[int, int]) -> Routes:
    free = cell_set(layout.kinds, rules.EMPTY, rules.FLOOR, rules.DOOR, *rules.PORTABLE)
    return Routes(1 << cell[0] * layout.size[1] + cell[1], free, layout.size[1])
