"""The confined side of a rollout: one policy, many episodes, one exchange a step. `rollouts` is the trusted side.

Each step's message is answered with a `FAULT` for every episode that is lost in it, and then with the `ACTIONS`.
"""

import json
import pickle
import reprlib
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import call
from types import CodeType, FrameType
from typing import Any

from coevo.sandbox.channel import Channel
from coevo.sandbox.faults import explain
from coevo.sandbox.namespace import FILE, load, seeded_modules
from coevo.sandbox.usage import OUT_OF_TIME

ACTIONS = b"A"  # followed by the packed actions
FAULT = b"F"  # followed by the episode's index and the reason, as JSON
_TICK = 0.01  # seconds of CPU time between two samples

# Turns a step's message into the indices of the live episodes and their observations.
Observer = Callable[[bytes], tuple[Sequence[int], Sequence[Any]]]


@dataclass(frozen=True)
class Controls:
    """How a domain's policies are called and how their actions travel. All of it must be picklable.

    Attributes:
        names: Gives what a policy finds in its globals.
        pack: Encodes a list of actions in the child. It raises TypeError or ValueError if one is illegal.
        unpack: The trusted inverse, which checks them again and raises ValueError.
        idle: A legal action that stands in for a lost episode's.
        legal: What a legal action is, in words.
        entry: The function that a policy defines.
        adapt: If that is no function from observation to action, this makes one of it, anew for each episode.
    """

    names: Callable[[], Mapping[str, object]]
    pack: Callable[[list[Any]], bytes]
    unpack: Callable[[bytes], Sequence[Any]]
    idle: object
    legal: str
    entry: str = "act"
    adapt: Callable[[Any], Callable[[Any], Any]] | None = None


def allowance(seconds: float, steps: int) -> float:
    """The CPU time that an episode may have used so far.

    Args:
        seconds: The limit for 1,000 steps. An episode has a tenth of it to start with.
        steps: The number of steps that it has taken.
    """
    return seconds * (0.1 + steps / 1000)


def unpickle_one(message: bytes) -> tuple[Sequence[int], Sequence[Any]]:
    """The `Observer` for a single episode whose message is its pickled observation."""
    return [0], [pickle.loads(message)]


def serve_policy(
    channel: Channel,
    sources: Sequence[str],
    seeds: Sequence[int],
    controls: Controls,
    observe: Observer,
    seconds: float,
    patient: bool,
) -> None:
    """The child's job: play one episode for each source and seed, until the child is killed.

    `seconds` is the limit of `allowance`, or if `patient` the limit for each step.
    """
    episodes = _Episodes(channel, sources, seeds, controls, seconds, patient)
    signal.signal(signal.SIGPROF, episodes.charge_tick)
    signal.setitimer(signal.ITIMER_PROF, _TICK, _TICK)
    episodes.play(observe)


class _Episodes:
    """The episodes of a child, each with its own globals and its own account of time."""

    def __init__(
        self,
        channel: Channel,
        sources: Sequence[str],
        seeds: Sequence[int],
        controls: Controls,
        seconds: float,
        patient: bool,
    ) -> None:
        self._channel = channel
        self._sources = sources
        self._seeds = seeds
        self._controls = controls
        self._seconds = seconds
        self._patient = patient
        self._names = controls.names()
        self._compiled: dict[str, CodeType] = {}
        self._acts: list[Callable[[Any], Any]] = [self._first_step] * len(seeds)  # each episode's function `act`
        self._seconds_used = [0.0] * len(seeds)
        self._lost: set[int] = set()
        self._steps = 0
        self._live: Sequence[int] = []
        self._actions: list[Any] = []  # of this step so far

    def play(self, observe: Observer) -> None:
        channel = self._channel
        controls = self._controls
        act_of = self._acts.__getitem__
        while True:
            live, observations = observe(channel.receive())
            self._live = live
            actions = self._actions = []
            calls = map(call, map(act_of, live), observations)  # lazy, and faster than a loop in Python
            while len(actions) < len(live):
                try:
                    actions.extend(calls)  # keeps what came before an exception, and `calls` goes on after it
                    if len(actions) < len(live):
                        raise RuntimeError(f"{controls.entry} raised StopIteration")
                except BaseException as error:  # noqa: BLE001 (whatever it is, it loses the episode and is reported)
                    episode = self._running_episode()
                    self._lose(episode, explain(error, self._sources[episode]))
                    actions.append(controls.idle)
            try:
                packed = controls.pack(actions)
            except (TypeError, ValueError):
                self._replace_illegal_actions()
                packed = controls.pack(actions)
            channel.send(ACTIONS + packed)
            self._steps += 1
            if self._patient:
                self._seconds_used = [0.0] * len(self._seeds)

    def charge_tick(self, _: int, frame: FrameType | None) -> None:
        """Charge a tick to the episode whose code is running, and interrupt it if that was one too many.

        Sampling like this costs nothing per step, unlike reading a clock around each call.
        """
        while frame and frame.f_code.co_filename != FILE:
            frame = frame.f_back
        if frame is None or len(self._actions) >= len(self._live):
            return
        episode = self._running_episode()
        self._seconds_used[episode] += _TICK
        limit = self._seconds if self._patient else allowance(self._seconds, self._steps)
        if self._seconds_used[episode] > limit:
            self._lose(episode, OUT_OF_TIME)  # first, since the policy may catch the exception
            raise SystemExit

    def _running_episode(self) -> int:
        """The first live episode that has no action yet."""
        return self._live[len(self._actions)]

    def _first_step(self, observation: Any) -> Any:
        """Load the program for the running episode and call it. A failure to load is thus that episode's fault."""
        episode = self._running_episode()
        source = self._sources[episode]
        if source not in self._compiled:
            self._compiled[source] = compile(source, FILE, "exec")
        controls = self._controls
        function = load(self._compiled[source], controls.entry, self._names, seeded_modules(self._seeds[episode]))
        self._acts[episode] = controls.adapt(function) if controls.adapt else function
        return self._acts[episode](observation)

    def _replace_illegal_actions(self) -> None:
        controls = self._controls
        for index, action in enumerate(self._actions):
            try:
                controls.pack([action])
            except (TypeError, ValueError):
                shown = reprlib.repr(action).partition(" at 0x")[0]
                self._lose(self._live[index], f"illegal action {shown}: act must return {controls.legal}")
                self._actions[index] = controls.idle

    def _lose(self, episode: int, reason: str) -> None:
        if episode not in self._lost:
            self._lost.add(episode)
            self._acts[episode] = self._first_step  # lets go of its globals
            self._channel.send(FAULT + json.dumps([episode, reason]).encode())
