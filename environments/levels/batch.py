"""The bookkeeping of a simulator that steps many episodes together: outcomes, faults, step limits and stalls."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.errors import Cause
from coevo.records import Outcome
from coevo.sandbox import OUT_OF_TIME, Controls, Observer

from .episodes import Play
from .scale import SUCCESS, Scale

Picture = NDArray[np.uint8]  # height x width x RGB

# Why an episode ended.
WON = ""
STEP_LIMIT = "reached the step limit"
STALLED = "came back to a state that it had been in"


class Batch(ABC):
    """The base of simulators. A subclass holds the episodes' state and moves it in `advance`; this class ends them.

    An *episode* is an index into the levels that the batch began with. A *row* is an index into the state, which
    shrinks as episodes end. The last episodes to end keep their rows, so that they can still be observed and drawn.

    Args:
        limits: Each episode's step limit.
        controls: How actions are packed into bytes.
        play: Whether to measure progress and to cut stalls.
        scale: The range of `payoff`.

    Attributes:
        outcomes: The outcome of each episode that has ended.
        live: The episodes that are still running, in the order of their actions.
        episodes: The episode of each row. It equals `live` until all have ended.
        limits: The step limit of each row.
        steps: The number of steps taken so far.
    """

    def __init__(self, limits: Sequence[int], controls: Controls, play: Play, scale: Scale = SUCCESS) -> None:
        self.controls = controls
        self.scale = scale
        self.play = play
        self.outcomes: dict[int, Outcome] = {}
        self.episodes = np.arange(len(limits))
        self.live: Any = self.episodes
        self.limits = np.array(limits)
        self.steps = 0
        self._distinct_limits = set(limits)
        self._actions: Any = None  # by step and episode; made at the first step, which tells their shape

    # What every simulator defines.

    @abstractmethod
    def observer(self) -> Observer:
        """The picklable function that turns messages into observations, inside the policy's process."""

    @abstractmethod
    def message(self) -> bytes:
        """What the observer needs to make the rows' current observations."""

    @abstractmethod
    def advance(self, actions: Any) -> dict[int, str]:
        """Apply one action to each row. Returns the rows that this ends, each with WON or the reason why it lost."""

    @abstractmethod
    def picture(self) -> Picture | None:
        """A picture of the first row, if the simulator can draw."""

    @abstractmethod
    def progress(self, row: int) -> float:
        """How far a lost episode got, from 0 to 1. It breaks ties in search and is never a payoff."""

    # What a simulator may override.

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        """Drop the rows of episodes that have ended. A subclass extends this to the state that it holds by row."""
        self.episodes = self.episodes[kept]
        self.limits = self.limits[kept]

    def stalled_rows(self) -> list[int]:
        """The rows that are back in an earlier state; see `CycleTest`. Called after each step if stalls are cut."""
        return []

    def payoff(self, row: int, reason: str) -> float:
        """The payoff of an episode that has just ended without a fault."""
        return float(reason == WON)

    def credit(self, row: int, payoff: float) -> float:
        """The `Outcome.progress` of an episode that has just ended."""
        share = self.scale.share(payoff)
        if self.play.progress and share < 1:
            return max(share, self.progress(row))
        return share

    def signals(self) -> tuple[float, bool, bool, dict[str, Any]]:
        """Gymnasium's reward, terminated, truncated and info after a step, for a batch of one."""
        outcome = self.outcomes.get(0)
        if outcome is None:
            return 0.0, False, False, {"is_success": False}
        if outcome.payoff:
            reward = 1 - 0.9 * self.steps / self.limits.item(0)  # as in MiniGrid
            return reward, True, False, {"is_success": True}
        truncated = outcome.reason == STEP_LIMIT
        return 0.0, not truncated, truncated, {"is_success": False, "reason": outcome.reason}

    def close(self) -> None:  # noqa: B027 (most simulators hold nothing)
        """Release whatever the simulator holds."""

    # The bookkeeping.

    def step(self, actions: Any, faults: Mapping[int, str]) -> None:
        """Take one step in every live episode, and record the outcomes of those that end.

        Args:
            actions: One action for each live episode, as `controls.unpack` gives them.
            faults: The episodes whose policy has just failed, with the reasons. They are lost.
        """
        self._record(actions)
        self.steps += 1
        endings = self.advance(actions)
        if self.play.cut_stalls:
            for row in self.stalled_rows():
                endings.setdefault(row, STALLED)
        if self.steps in self._distinct_limits:
            for row in (self.limits == self.steps).nonzero()[0].tolist():
                endings.setdefault(row, STEP_LIMIT)
        if endings or faults:
            self.end(endings, faults)

    def end(self, endings: Mapping[int, str], faults: Mapping[int, str]) -> None:
        """End the rows in `endings` and the episodes in `faults`. A fault overrules any other ending."""
        faulty_rows = {int(self.live.searchsorted(episode)): reason for episode, reason in faults.items()}
        kept = np.ones(len(self.live), np.bool_)
        for row, reason in {**endings, **faulty_rows}.items():
            self.outcomes[self.live.item(row)] = self._outcome(row, reason, fault=row in faulty_rows)
            kept[row] = False
        self.live = self.live[kept]
        if len(self.live):
            self.keep_rows(kept)

    def _record(self, actions: Any) -> None:
        if not isinstance(actions, np.ndarray):
            actions = np.fromiter(actions, object)
        if self._actions is None:
            self._actions = np.empty((self.limits.max(), *actions.shape), actions.dtype)
        self._actions[self.steps][self.live] = actions

    def _outcome(self, row: int, reason: str, fault: bool) -> Outcome:
        steps = self.steps - 1 if fault else self.steps  # the step at which a policy failed does not count
        payoff = self.scale.lowest if fault else self.payoff(row, reason)
        return Outcome(
            payoff,
            steps,
            reason=reason if payoff < self.scale.highest else WON,
            fault=fault,
            progress=self.credit(row, payoff),
            actions=self._packed_actions(self.live.item(row), steps),
            cause=cause_of(reason) if fault else Cause.OTHER,
        )

    def _packed_actions(self, episode: int, steps: int) -> bytes:
        if not steps:
            return b""
        actions = self._actions[:steps, episode]
        return self.controls.pack(actions.tolist() if actions.dtype == object else actions)


class CycleTest:
    """Brent's cycle test for many rows: compare each state with one marked state, and move the mark ever less often.

    A policy without memory or randomness that returns to a state would go round in that circle until the step limit.

    Args:
        marked: The states to compare with until the mark first moves, after step 1.
        least_gap: The mark that is set after step `n` stays for `least_gap + n // growth` steps.
        growth: See `least_gap`.
        tolerance: If given, a state is a row of numbers, each compared to within this. If not, it is one integer.
    """

    def __init__(self, marked: NDArray[Any], least_gap: int, growth: int, tolerance: float | None = None) -> None:
        self._marked = marked
        self._least_gap = least_gap
        self._growth = growth
        self._tolerance = tolerance
        self._next_mark = 1

    def repeated_rows(self, states: NDArray[Any], step: int) -> list[int]:
        """The rows whose state after this step is their marked one. A state holds all that the future depends on."""
        if self._tolerance is None:
            repeated = states == self._marked
        else:
            repeated = abs(states - self._marked).max(axis=1) < self._tolerance
        if step == self._next_mark:
            self._marked = states
            self._next_mark = step + self._least_gap + step // self._growth
        rows: list[int] = repeated.nonzero()[0].tolist()
        return rows

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        self._marked = self._marked[kept]


def cause_of(reason: str) -> Cause:
    """The kind of a failure that was reported from a confined child, whose channel carries only text."""
    return Cause.TIMEOUT if reason.startswith(OUT_OF_TIME) else Cause.OTHER


def replay(batch: Batch, plans: Sequence[Sequence[Any]]) -> list[Outcome]:
    """Play fixed actions, which are checked as a policy's would be.

    Args:
        batch: A simulator that has not been stepped yet.
        plans: The actions for each episode. An episode that outlasts its actions is lost.

    Returns:
        The outcome of each episode.
    """
    controls = batch.controls
    lengths = {len(plan) for plan in plans}
    while live := batch.live.tolist():
        step = batch.steps
        spent = {}
        if step in lengths:
            spent = {episode: "ran out of actions" for episode in live if len(plans[episode]) == step}
        actions = [controls.idle if episode in spent else plans[episode][step] for episode in live]
        batch.step(as_received(controls, actions), spent)
    return [batch.outcomes[episode] for episode in range(len(plans))]


def as_received(controls: Controls, actions: Any) -> Sequence[Any]:
    """The actions as a simulator would get them from a policy. Raises TypeError or ValueError if one is illegal."""
    return controls.unpack(controls.pack(actions))
