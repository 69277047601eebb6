"""The bookkeeping of a simulator that steps many episodes together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.records import Outcome
from coevo.sandbox.host import Controls, Observer

from .domain import Play

WON, STEP_LIMIT, STALLED = "", "reached the step limit", "came back to a state that it had been in"
Picture = NDArray[np.uint8]


class Batch(ABC):
    """A row of the state belongs to a live episode. The attributes named in `by_row` lose their rows as episodes end,
    but for the last to end, which can then still be observed and drawn."""

    by_row: tuple[str, ...] = ()

    def __init__(self, limits: Sequence[int], controls: Controls, play: Play) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self.episodes, self.limits, self.steps = np.arange(len(limits)), np.array(limits), 0
        self.live: Any = self.episodes
        self._controls, self._play = controls, play
        self._taken: Any = None  # by episode and step
        self._marks, self._next_mark = np.full((len(limits), 1), np.nan), 1

    @abstractmethod
    def observer(self) -> Observer: ...

    @abstractmethod
    def message(self) -> bytes: ...

    @abstractmethod
    def advance(self, actions: Any) -> dict[int, str]:
        """Take a step. Returns the rows that it ends, each with WON or why it lost."""

    @abstractmethod
    def picture(self) -> Picture | None:
        """Of the first row."""

    @abstractmethod
    def progress(self, row: int) -> float:
        """How far a lost episode got, from 0 to 1. It breaks ties in search and is never a payoff."""

    def state(self) -> NDArray[np.float64] | None:
        """All that each row's future depends on, if it can come round again."""
        return None

    def success(self, row: int, reason: str) -> float:
        return float(reason == WON)

    def signals(self) -> tuple[float, bool, bool, dict[str, Any]]:
        """Gymnasium's reward, terminated, truncated and info, for a batch of one."""
        outcome = self.outcomes.get(0)
        won, late = bool(outcome and outcome.payoff), bool(outcome and outcome.reason == STEP_LIMIT)
        info = {"is_success": won} | ({"reason": outcome.reason} if outcome and not won else {})
        return won * (1 - 0.9 * self.steps / self.limits.item(0)), bool(outcome) and not late, late, info

    def close(self) -> None:  # noqa: B027 (most hold nothing)
        pass

    def step(self, actions: Any, faults: Mapping[int, str]) -> None:
        column = actions if isinstance(actions, np.ndarray) else np.fromiter(actions, object)
        if self._taken is None:
            self._taken = np.empty((len(column), self.limits.max(), *column.shape[1:]), column.dtype)
        self._taken[self.live, self.steps] = column
        self.steps += 1
        endings = self.advance(actions)
        if self._play.cut_stalls and (state := self.state()) is not None:
            # Brent's cycle test: compare with one marked state, and move the mark at growing intervals.
            for row in (abs(state - self._marks).max(axis=1) < 1e-5).nonzero()[0].tolist():
                endings.setdefault(row, STALLED)
            if self.steps == self._next_mark:
                self._marks, self._next_mark = state, self.steps + 2 + self.steps // 3
        for row in (self.limits == self.steps).nonzero()[0].tolist():
            endings.setdefault(row, STEP_LIMIT)
        endings |= {int(self.live.searchsorted(episode)): reason for episode, reason in faults.items()}
        if endings:
            self._end(endings, faults)

    def _end(self, endings: Mapping[int, str], faults: Mapping[int, str]) -> None:
        for row, reason in endings.items():
            episode = self.live.item(row)
            steps = self.steps - (fault := episode in faults)
            success = 0.0 if fault else self.success(row, reason)
            progress = max(success, self.progress(row)) if self._play.progress and success < 1 else success
            own: Any = steps and self._taken[episode, :steps]
            taken = self._controls.pack(own.tolist() if own.dtype == object else own) if steps else b""
            self.outcomes[episode] = Outcome(success, steps, reason * (success < 1), fault, progress, taken)
        going = np.ones(len(self.live), np.bool_)
        going[list(endings)] = False
        self.live = self.live[going]
        for name in ("episodes", "limits", "_marks", *self.by_row) if going.any() else ():
            setattr(self, name, getattr(self, name)[going])


def replay(batch: Batch, plans: Sequence[Sequence[Any]], controls: Controls) -> list[Outcome]:
    """Play fixed actions, one sequence for each episode, as a policy's would be. One that outlasts them is lost."""
    while live := batch.live.tolist():
        spent = {episode: "ran out of actions" for episode in live if len(plans[episode]) <= batch.steps}
        actions = [controls.idle if episode in spent else plans[episode][batch.steps] for episode in live]
        batch.step(controls.unpack(controls.pack(actions)), spent)
    return [batch.outcomes[episode] for episode in range(len(plans))]
