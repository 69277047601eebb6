"""The trusted side of a rollout: a simulator and one confined policy (`host`), in lock step."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from coevo.errors import Cause
from coevo.records import Outcome
from coevo.sandbox.client import GARBLED, ChildFailed, Sandbox, parse
from coevo.sandbox.cores import SharedCore
from coevo.sandbox.host import ACTIONS, Controls, Observer, allowance, serve_policy
from coevo.sandbox.sharing import shares_nothing
from coevo.sandbox.usage import OUT_OF_MEMORY, OUT_OF_TIME, wall_limit

Level = TypeVar("Level")
_MAX_REASON = 500  # characters


class Simulator(Protocol):
    """Steps a batch of episodes together. An episode is known by its index in the batch."""

    outcomes: dict[int, Outcome]  # of the episodes that have ended

    @property
    def live(self) -> Sequence[int]:
        """The episodes still running, in the order of their actions."""

    def observer(self) -> Observer:
        """The picklable half that turns messages into observations inside the child."""

    def message(self) -> bytes:
        """What the observer needs for the next step."""

    def step(self, actions: Any, faults: Mapping[int, str]) -> None:
        """Advance the live episodes. Those in `faults` are lost instead, for the reason given."""


class _EpisodeTimedOut(ChildFailed):
    """The child has said that one episode used up its time, so playing the episodes apart would not change that."""


class Player:
    """A policy in a child of its own, playing one episode for each seed. The caller must close it.

    Args:
        sandbox: Where it runs, and its limits.
        controls: How it is called.
        sources: Its text, for each episode. Texts that differ must all pass `shares_nothing`.
        seeds: For each episode's random generators.
        observer: Turns each step's message into observations, inside the child.

    Attributes:
        pid: The child's process id.
        timed_out: The episodes that were lost to the time limit.
    """

    def __init__(
        self, sandbox: Sandbox, controls: Controls, sources: Sequence[str], seeds: Sequence[int], observer: Observer
    ) -> None:
        self._controls = controls
        self._seconds = sandbox.seconds
        self._patient = sandbox.patient
        self._episodes = len(seeds)
        self._steps = 0
        self._waited = 0.0  # seconds, for all steps so far
        arguments = (list(sources), list(seeds), controls, observer, self._seconds, self._patient)
        self._child = sandbox.start(serve_policy, *arguments)
        self.pid = self._child.pid
        self.timed_out: set[int] = set()

    def act(self, message: bytes, live: Sequence[int], strict: bool = False) -> tuple[Sequence[Any], dict[int, str]]:
        """Get the actions for one step.

        Args:
            message: What the observer needs for this step.
            live: The episodes that are still running.
            strict: Whether to give up at the first episode that runs out of time.

        Returns:
            An action for each live episode, and the reason for each one that was lost in this step.

        Raises:
            ChildFailed: The child hung, crashed or sent nonsense, or `strict` gave up.
        """
        # The child keeps each episode's account, but may be stuck or lying, so we keep a looser one.
        per_episode = wall_limit(self._seconds if self._patient else allowance(self._seconds, self._steps))
        began = time.monotonic()
        last_deadline = began + self._episodes * per_episode - self._waited
        deadline = min(began + per_episode, last_deadline)
        self._child.send(message, deadline)
        faults: dict[int, str] = {}
        while (reply := self._child.receive(deadline))[:1] != ACTIONS:
            self._add_fault(reply[1:], live, faults, strict)
            deadline = min(time.monotonic() + per_episode, last_deadline)
        self._steps += 1
        if not self._patient:
            self._waited += time.monotonic() - began
        try:
            actions = self._controls.unpack(reply[1:])
        except ValueError:
            raise ChildFailed(GARBLED) from None
        if len(actions) != len(live):
            raise ChildFailed(GARBLED)
        return actions, faults

    def close(self) -> None:
        self._child.close()

    def _add_fault(self, report: bytes, live: Sequence[int], faults: dict[int, str], strict: bool) -> None:
        match parse(report):
            case [int(episode), str(reason)] if episode in live and episode not in faults:
                faults[episode] = reason[:_MAX_REASON].encode(errors="replace").decode()
            case _:
                raise ChildFailed(GARBLED)
        if reason == OUT_OF_TIME:
            if strict:
                raise _EpisodeTimedOut(reason, Cause.TIMEOUT)
            self.timed_out.add(episode)


def roll_out(
    sandbox: Sandbox,
    controls: Controls,
    source: str,
    episodes: Sequence[tuple[int, Level]],
    simulate: Callable[[list[Level]], Simulator],
    strict: bool = False,
) -> list[Outcome]:
    """Play a policy's episodes. They share a process only where that changes nothing.

    Args:
        sandbox: Where the policy runs, and its limits.
        controls: How it is called.
        source: Its text.
        episodes: The seed and the level of each episode.
        simulate: Makes a simulator for a batch of levels.
        strict: Whether a hang or a crash rejects the policy. Otherwise any fault loses its episode alone.

    Returns:
        An outcome for each episode. One that was lost to the time limit has `Cause.TIMEOUT`.

    Raises:
        Invalid: `strict` is set, and the policy hung or crashed.
    """
    outcomes: dict[int, Outcome] = {}
    if len(episodes) == 1 or shares_nothing(source, frozenset(controls.names())):
        outcomes = _play_in_one_child(sandbox, controls, source, episodes, simulate, strict)
    for index, episode in enumerate(episodes):
        # Another episode may have taken the memory that this one lacked.
        if index not in outcomes or (outcomes[index].reason == OUT_OF_MEMORY and len(episodes) > 1):
            outcomes[index] = _play_in_one_child(sandbox, controls, source, [episode], simulate, strict)[0]
    return [outcomes[index] for index in range(len(episodes))]


def _play_in_one_child(
    sandbox: Sandbox,
    controls: Controls,
    source: str,
    episodes: Sequence[tuple[int, Level]],
    simulate: Callable[[list[Level]], Simulator],
    strict: bool,
) -> dict[int, Outcome]:
    """If the child goes down, nobody can tell which of several episodes did it, so the unfinished ones are left out."""
    seeds = [seed for seed, _ in episodes]
    simulator = simulate([level for _, level in episodes])
    timed_out: set[int] = set()
    try:
        player = Player(sandbox, controls, [source] * len(seeds), seeds, simulator.observer())
        timed_out = player.timed_out  # the player adds to it
        with closing(player), closing(SharedCore(player.pid)) as core:
            while len(live := simulator.live):
                core.keep()
                actions, faults = player.act(simulator.message(), live, strict)
                simulator.step(actions, faults)
    except _EpisodeTimedOut:
        raise
    except ChildFailed as failure:
        if len(episodes) == 1:
            if strict:
                raise
            idle = controls.unpack(controls.pack([controls.idle]))
            simulator.step(idle, {0: failure.reason})
            timed_out = {0} if failure.cause is Cause.TIMEOUT else set()
    outcomes = dict(simulator.outcomes)
    for index in timed_out & outcomes.keys():
        outcomes[index] = replace(outcomes[index], cause=Cause.TIMEOUT)
    return outcomes
