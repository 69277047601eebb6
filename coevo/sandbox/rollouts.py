"""The trusted side of a rollout: a simulator and one confined policy, in lock step."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, Protocol, TypeVar

from coevo.records import Outcome
from coevo.sandbox.client import GARBLED, ChildFailed, Sandbox, parse
from coevo.sandbox.cores import SharedCore
from coevo.sandbox.host import ACTIONS, Controls, Observer, allowance, host
from coevo.sandbox.sharing import shares_nothing
from coevo.sandbox.usage import OUT_OF_MEMORY, OUT_OF_TIME, wall_limit

Level = TypeVar("Level")


class Simulator(Protocol):
    """Steps a batch of episodes together."""

    outcomes: dict[int, Outcome]  # of the episodes that have ended

    @property
    def live(self) -> Sequence[int]:
        """The episodes still running, in the order of their actions."""

    def observer(self) -> Observer:
        """The picklable half that turns messages into observations inside the child."""

    def message(self) -> bytes:
        """What the observer needs for the next step."""

    def step(self, actions: Any, faults: Mapping[int, str]) -> None:
        """Advance the live episodes; those in `faults` are lost instead."""


class Player:
    """A policy in a child of its own, playing one episode for each seed."""

    def __init__(
        self, sandbox: Sandbox, controls: Controls, source: str, seeds: Sequence[int], observer: Observer
    ) -> None:
        self._controls, self._seconds, self._episodes = controls, sandbox.seconds, len(seeds)
        self._steps, self._waited, self._patient = 0, 0.0, sandbox.patient
        self._child = sandbox.start(host, source, list(seeds), controls, observer, sandbox.seconds, sandbox.patient)
        self.pid = self._child.pid

    def act(self, message: bytes, live: Sequence[int], strict: bool = False) -> tuple[Sequence[Any], dict[int, str]]:
        """The live episodes' actions, and why any of them just lost. `strict` gives up at the first time-out."""
        # The child keeps each episode's account, but may be stuck or lying, so we keep a looser one.
        one = wall_limit(self._seconds if self._patient else allowance(self._seconds, self._steps))
        began = time.monotonic()
        final = began + self._episodes * one - self._waited
        deadline = min(began + one, final)
        self._child.send(message, deadline)
        faults: dict[int, str] = {}
        while (reply := self._child.receive(deadline))[:1] != ACTIONS:
            match parse(reply[1:]):
                case [int(episode), str(reason)] if episode in live and episode not in faults:
                    faults[episode] = reason[:500].encode(errors="replace").decode()
                case _:
                    raise ChildFailed(GARBLED)
            if strict and reason == OUT_OF_TIME:
                raise _TimedOut(reason)
            deadline = min(time.monotonic() + one, final)
        self._steps += 1
        self._waited += 0 if self._patient else time.monotonic() - began
        try:
            if len(actions := self._controls.unpack(reply[1:])) == len(live):
                return actions, faults
        except ValueError:
            pass
        raise ChildFailed(GARBLED)

    def close(self) -> None:
        self._child.close()


class _TimedOut(ChildFailed):
    """One episode used up its time, beyond doubt."""


def roll_out(
    sandbox: Sandbox,
    controls: Controls,
    source: str,
    episodes: Sequence[tuple[int, Level]],
    simulate: Callable[[list[Level]], Simulator],
    strict: bool = False,
) -> list[Outcome]:
    """Play `(seed, level)` episodes. A fault loses its episode alone; if `strict`, a hang or a crash raises Invalid.

    They share a process only where that changes nothing.
    """
    together = len(episodes) == 1 or shares_nothing(source, frozenset(controls.names()))
    outcomes = _in_one_child(sandbox, controls, source, episodes, simulate, strict) if together else {}
    for index, episode in enumerate(episodes):
        # Another episode may have taken the memory that this one lacked.
        if index not in outcomes or (outcomes[index].reason == OUT_OF_MEMORY and len(episodes) > 1):
            outcomes[index] = _in_one_child(sandbox, controls, source, [episode], simulate, strict)[0]
    return [outcomes[index] for index in range(len(episodes))]


def _in_one_child(
    sandbox: Sandbox,
    controls: Controls,
    source: str,
    episodes: Sequence[tuple[int, Level]],
    simulate: Callable[[list[Level]], Simulator],
    strict: bool,
) -> dict[int, Outcome]:
    """If the child goes down, nobody can tell which of several episodes did it, so the unfinished ones are left out."""
    simulator = simulate([level for _, level in episodes])
    try:
        player = Player(sandbox, controls, source, [seed for seed, _ in episodes], simulator.observer())
        with closing(player), closing(SharedCore(player.pid)) as core:
            while len(live := simulator.live):
                core.keep()
                simulator.step(*player.act(simulator.message(), live, strict))
    except ChildFailed as failure:
        if isinstance(failure, _TimedOut) or (strict and len(episodes) == 1):
            raise
        if len(episodes) == 1:
            simulator.step(controls.unpack(controls.pack([controls.idle])), {0: failure.reason})
    return dict(simulator.outcomes)
