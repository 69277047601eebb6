"""What a search learns as it goes. It changes only between generations, so the order of replies cannot matter."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from coevo.config.settings import Search
from coevo.records import UNREADABLE, Program, Score
from coevo.search.front import costs
from coevo.tasks.task import Task
from coevo.variation.llm.prompted import Examples

_MEMORY = 0.8  # what is left of an operator's record after a generation
_PRIOR = 8  # tries at the overall rate of success that every operator is credited with
_FLOOR = 0.25  # of its configured share, which an operator keeps however it does
_NOTICEABLE = 1e-3  # of an objective's range on the front; a smaller gain does not end a plateau


class History:
    def __init__(self, task: Task, settings: Search) -> None:
        self.examples = Examples()
        self.flat = 0  # generations since the front moved, or since new ideas were last asked for
        self._task, self._settings = task, settings
        self._front: list[Program] = []  # one program for each point
        self._points = np.empty((0, len(task.objectives)))
        self._failed: deque[Program] = deque(maxlen=16)
        self._tries, self._wins = np.zeros((2, len(settings.operators)))

    def weights(self) -> dict[str, float]:
        """Each operator's chance: its configured weight, times its recent rate of moving the front."""
        given = np.array(list(self._settings.operators.values()), float)
        given /= given.sum()
        if self._settings.adapt:
            overall = (self._wins.sum() + 1) / (self._tries.sum() + 2)
            earned = given * (self._wins + _PRIOR * overall) / (self._tries + _PRIOR)
            given = _FLOOR * given + (1 - _FLOOR) * earned / earned.sum()
        return dict(zip(self._settings.operators, given.tolist(), strict=True))

    def wants_ideas(self) -> bool:
        """Ask once a generation. After a request, the plateau is counted anew."""
        if due := 0 < self._settings.plateau <= self.flat:
            self.flat = 0
        return due

    def add(self, children: Sequence[Program], operators: Mapping[int, str]) -> set[int]:
        """Returns the slots that moved the front. `operators` names what each began with, which also gets the credit
        for its repairs."""
        valid = [child for child in children if child.valid]
        points, before = costs(valid, self._task.objectives, standing=not self._task.relate), self._points
        margin = np.ptp(_NOTICEABLE * before, axis=0) if len(before) else 0
        self.flat = 0 if any(not (before - margin <= point).all(axis=1).any() for point in points) else self.flat + 1
        won = set()
        for child, point in zip(valid, points, strict=True):
            if not (before <= point).all(axis=1).any():
                won.add(child.slot.index)
            if not (self._points <= point).all(axis=1).any():
                kept = ~(point <= self._points).all(axis=1)
                self._front = [*compress(self._front, kept), child]
                self._points = np.vstack([self._points[kept], point])
        tries, wins = Counter(operators.values()), Counter(operators.get(index) for index in won)
        self._tries = _MEMORY * self._tries + [tries[name] for name in self._settings.operators]
        self._wins = _MEMORY * self._wins + [wins[name] for name in self._settings.operators]
        self._failed += [child for child in children if child.source and not (child.valid or _is_copy(child.score))]
        self.examples.good, self.examples.failed = self._front, list(self._failed)
        return won


def _is_copy(score: Score) -> bool:
    return score.violation >= UNREADABLE and str(score.reason).startswith("duplicate")
