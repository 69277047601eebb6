"""What a search learns as it goes. It changes only when the strategy is told of programs."""

from collections import Counter, deque
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from coevo.errors import Cause
from coevo.protocols import Order
from coevo.records import Program, Slot
from coevo.search.found import Found
from coevo.search.front import Points, costs, non_dominated
from coevo.search.task import Task
from coevo.variation.llm.prompted import Examples

_MEMORY = 0.8  # what is left of an operator's record after a generation
_PRIOR = 8  # tries at the overall rate of success that every operator is credited with
_FLOOR = 0.25  # of its configured share, which an operator keeps however it does
_NOTICEABLE = 1e-3  # of an objective's range on the front; a smaller gain does not end a plateau
_FAILURES = 16  # the latest, from which a prompt's failed examples are drawn


class History:
    """The front so far, how long it has stood still, which operators have moved it, and examples for prompts."""

    def __init__(self, task: Task, found: Found) -> None:
        self.examples = Examples()
        self._task = task
        self._found = found
        self._flat = 0.0  # generations since the front moved, or since new ideas were last asked for
        self._front: list[Program] = []  # one program for each point
        self._points = np.empty((0, len(task.objectives)))
        self._failed: deque[Program] = deque(maxlen=_FAILURES)
        self._tries = np.zeros(len(task.settings.operators))
        self._wins = np.zeros(len(task.settings.operators))

    def chances(self) -> dict[str, float]:
        """Each operator's chance: its configured weight, times its recent rate of moving the front."""
        settings = self._task.settings
        chances = np.array(list(settings.operators.values()), float)
        chances /= chances.sum()
        if settings.adapt:
            overall = (self._wins.sum() + 1) / (self._tries.sum() + 2)
            earned = chances * (self._wins + _PRIOR * overall) / (self._tries + _PRIOR)
            chances = _FLOOR * chances + (1 - _FLOOR) * earned / earned.sum()
        return dict(zip(settings.operators, chances.tolist(), strict=True))

    def wants_ideas(self) -> bool:
        """Whether the search is on a plateau. Ask once a generation: after a yes, the plateau is counted anew."""
        if not 0 < self._task.settings.plateau <= self._flat:
            return False
        self._flat = 0
        return True

    def add(self, children: Sequence[Program], orders: Sequence[Order], share: float) -> set[Slot]:
        """Take in programs, and return the slots of the orders that moved the front.

        Args:
            children: With their repairs.
            orders: Theirs. An order's operator also gets the credit for the repairs.
            share: Of a generation that they make up.
        """
        valid = [child for child in self._found.latest(children) if child.valid]
        # Diversity's standing changes with the population, so it does not compare across generations.
        points = costs(valid, self._task.objectives, standing=not self._task.relative)
        moved = {child.slot.first for child in compress(valid, _beyond(self._points, points))}
        margin = np.ptp(_NOTICEABLE * self._points, axis=0) if len(self._points) else 0
        self._flat = 0 if _beyond(self._points - margin, points).any() else self._flat + share
        self._extend_front(valid, points)
        self._credit(orders, moved, share)
        self._failed += filter(_is_instructive_failure, children)
        self.examples = Examples(self._found.latest(self._front), list(self._failed))
        return moved

    def _extend_front(self, programs: Sequence[Program], points: Points) -> None:
        every = np.vstack([self._points, points])
        kept = np.zeros(len(every), np.bool_)
        kept[np.unique(every, axis=0, return_index=True)[1]] = True  # the oldest at each point
        kept &= non_dominated(every)
        self._front = list(compress([*self._front, *programs], kept))
        self._points = every[kept]

    def _credit(self, orders: Sequence[Order], moved: set[Slot], share: float) -> None:
        tries = Counter(order.name for order in orders)
        wins = Counter(order.name for order in orders if order.slot in moved)
        names = self._task.settings.operators
        self._tries = _MEMORY**share * self._tries + [tries[name] for name in names]
        self._wins = _MEMORY**share * self._wins + [wins[name] for name in names]


def _beyond(front: Points, points: Points) -> NDArray[np.bool_]:
    """Which of the points no point of the front is at least as good as."""
    return np.array([not (front <= point).all(axis=1).any() for point in points], np.bool_)


def _is_instructive_failure(program: Program) -> bool:
    return bool(program.source) and not program.valid and program.score.cause != Cause.DUPLICATE
