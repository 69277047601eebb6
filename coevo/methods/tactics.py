"""Epsilon-MemEvo: tactics from any task, behind a gate that learns when they help."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from coevo.methods.memory import TACTIC
from coevo.methods.memory.words import words
from coevo.methods.remembering import Remembering
from coevo.protocols import Context, MethodSetup, Order, Result
from coevo.records import Row, Slot, stream

ARMS = ("skip", "hint", "guide")  # no card, one, or `memory.count` of them
STATES = tuple(map(", ".join, product(("improving", "slowing", "stagnating"), ("early", "late"))))
_FAVOURED = {("improving", "skip"), ("stagnating", "guide")}  # their prior is Beta(3, 1), and the others' Beta(1, 1)
_TRIAL = 5  # proposals that one decision holds for
_WINDOW = 50  # proposals that the rate of improvement is taken over


def state_of(rate: float, progress: float) -> str:
    """The gate's state, from the share of recent proposals that moved the front and the run's progress."""
    if rate > 0.1:
        trend = "improving"
    elif rate >= 0.02:
        trend = "slowing"
    else:
        trend = "stagnating"
    return f"{trend}, {'late' if progress >= 0.4 else 'early'}"


def posterior(counts: Iterable[tuple[str, str, int, int]]) -> dict[tuple[str, str], list[int]]:
    """The parameters of each state and arm's Beta distribution, from rows of state, arm, wins and losses."""
    betas = {}
    for state, arm in product(STATES, ARMS):
        trend = state.partition(",")[0]
        betas[state, arm] = [3 if (trend, arm) in _FAVOURED else 1, 1]
    for state, arm, wins, losses in counts:
        betas[state, arm][0] += wins
        betas[state, arm][1] += losses
    return betas


class Tactics(Remembering):
    """A bandit decides, by how the search is going, how many tactics a prompt gets.

    Proposals are made side by side, so a reward for any improvement in the next five would go to every arm alike.
    Instead one decision holds for five proposals, and wins if one of those moves the front.
    """

    name = "tactics"
    kind = TACTIC
    operators = ("tactics",)

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__(setup)
        self._counts: dict[tuple[str, str], list[int]] = {}  # this run's wins and losses, by state and arm
        self._recent: deque[bool] = deque(maxlen=_WINDOW)  # whether each proposal moved the front
        self._picked = 0  # proposals that have come under a decision
        self._decisions: dict[int, Row] = {}  # by trial: the `state` and the `arm`
        self._outcomes: dict[int, list[bool]] = defaultdict(list)  # by trial, as `_recent`
        self._trials: dict[Slot, int] = {}  # of the proposals that are under way

    def begin(self, context: Context) -> None:
        self._picked -= len(self._trials)  # the end of the last search cut these
        self._trials.clear()

    def look_up(self, orders: Sequence[Order]) -> list[Row]:
        decision = self._decisions.get(self._picked // _TRIAL, {})
        picks = []
        for number, order in enumerate(orders, self._picked):
            if number % _TRIAL == 0:
                decision = self._decide(order)
            picks.append(decision | {"cards": self._cards(order, decision["arm"])})
        return picks

    def picked(self, slot: Slot, pick: Row) -> None:
        if pick:
            trial = self._picked // _TRIAL
            self._picked += 1
            self._trials[slot] = trial
            self._decisions[trial] = {"state": pick["state"], "arm": pick["arm"]}

    def count(self, result: Result) -> None:
        self._recent.append(result.advanced)
        trial = self._trials.pop(result.order.slot, None)
        if trial is None:
            return
        outcomes = self._outcomes[trial]
        outcomes.append(result.advanced)
        if len(outcomes) == _TRIAL:
            decision = self._decisions[trial]
            wins_and_losses = self._counts.setdefault((decision["state"], decision["arm"]), [0, 0])
            wins_and_losses[0 if any(outcomes) else 1] += 1

    def gates(self) -> Mapping[tuple[str, str], Sequence[int]]:
        return self._counts

    def state(self) -> list[Row]:
        return [
            {"state": state, "arm": arm, "wins": wins, "losses": losses}
            for (state, arm), (wins, losses) in sorted(self._counts.items())
        ]

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        return 1 + 0.3 * np.log1p(np.maximum(self.recollection.gains, 0.01))

    @cached_property
    def _stored(self) -> Mapping[tuple[str, str], Sequence[int]]:
        return posterior(self.recollection.gates)

    def _decide(self, order: Order) -> Row:
        """By Thompson sampling."""
        state = state_of(fmean(self._recent or [1]), self.context.progress)
        betas = np.array([np.add(self._stored[state, arm], self._counts.get((state, arm), 0)) for arm in ARMS])
        samples = stream(self.setup.settings.seed, order.slot.id, "gate").beta(*betas.T)
        return {"state": state, "arm": ARMS[int(np.argmax(samples))]}

    def _cards(self, order: Order, arm: str) -> list[Row]:
        if arm == "skip":
            return []
        known = self.recollection
        query = np.union1d(known.task_words, words(self.context_of(order), 32))
        return known.best((known.cosines(query) + 1e-9) * self._weights, 1 if arm == "hint" else self.memory.count)
