"""Epsilon-MemEvo: tactics from any task, behind a gate that learns when they help."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from statistics import fmean

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from coevo.config.settings import Search, Settings
from coevo.methods.memory import TACTIC
from coevo.methods.memory.words import words
from coevo.methods.remembering import Remembering
from coevo.records import Role, Row, stream
from coevo.search.method import Order, Result

ARMS = ("skip", "hint", "guide")
STATES = tuple(map(", ".join, product(("improving", "slowing", "stagnating"), ("early", "late"))))
_FAVOURED = {("improving", "skip"), ("stagnating", "guide")}  # their prior is Beta(3, 1)
_TRIAL, _WINDOW = 5, 50  # proposals: that one decision holds for, and that the rate of improvement is taken over


def state_of(rate: float, progress: float) -> str:
    return STATES[2 * ((rate <= 0.1) + (rate < 0.02)) + (progress >= 0.4)]


def posterior(counts: Iterable[tuple[str, str, int, int]]) -> dict[tuple[str, str], list[int]]:
    """Each state and arm's Beta distribution, from rows of state, arm, wins and losses."""
    betas = {(s, arm): [1 + 2 * ((s.partition(",")[0], arm) in _FAVOURED), 1] for s, arm in product(STATES, ARMS)}
    for state, arm, wins, losses in counts:
        betas[state, arm] = [betas[state, arm][0] + wins, betas[state, arm][1] + losses]
    return betas


class Tactics(Remembering):
    """Proposals are made side by side, so a reward for any improvement in the next five would go to every arm alike.
    Instead one decision holds for five proposals, and wins if one of those moves the front."""

    name, kind, operators = "tactics", TACTIC, ("tactics",)

    def __init__(self, settings: Settings, search: Search, role: Role) -> None:
        super().__init__(settings, search, role)
        self._own: dict[tuple[str, str], list[int]] = {}  # this run's wins and losses
        self._recent: deque[bool] = deque(maxlen=_WINDOW)
        self._decision: Row = {}
        self._trial: list[bool] = []  # of that decision so far

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        return 1 + 0.3 * np.log1p(np.maximum(self.recollection.gains, 0.01))

    @cached_property
    def _stored(self) -> Mapping[tuple[str, str], Sequence[int]]:
        return posterior(self.recollection.gates)

    def look_up(self, orders: Sequence[Order]) -> list[Row]:
        known, engine, decision, picks = self.recollection, self.scene.engine, self._decision, []
        for at, order in enumerate(orders, len(self._trial)):
            if at % _TRIAL == 0:
                state = state_of(fmean(self._recent or [1]), engine.progress)
                decision = {"state": state, "arm": self._draw(state, stream(engine.seed, order.slot.id, "gate"))}
            cards = []
            if count := (0, 1, self.memory.count)[ARMS.index(decision["arm"])]:
                query = np.union1d(known.task_words, words(self._parent(order), 32))
                cards = known.best((known.cosines(query) + 1e-9) * self._weights, count)
            picks.append(decision | {"cards": cards})
        return picks

    def counted(self, pick: Row, result: Result) -> None:
        self._recent.append(result.advanced)
        if pick:
            self._decision = {key: pick[key] for key in ("state", "arm")}
            self._trial.append(result.advanced)
        if len(self._trial) == _TRIAL:
            self._own.setdefault((pick["state"], pick["arm"]), [0, 0])[not any(self._trial)] += 1
            self._trial = []

    def gates(self) -> Mapping[tuple[str, str], Sequence[int]]:
        return self._own

    def state(self) -> list[Row]:
        keys = ("state", "arm", "wins", "losses")
        return [dict(zip(keys, (*key, *counts), strict=True)) for key, counts in sorted(self._own.items())]

    def _draw(self, state: str, rng: Generator) -> str:
        betas = np.array([np.add(self._stored[state, arm], self._own.get((state, arm), 0)) for arm in ARMS])
        return ARMS[int(np.argmax(rng.beta(*betas.T)))]
