"""The confined side of a rollout: one policy, many episodes, one exchange a step."""

import json
import pickle
import reprlib
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import call
from types import FrameType
from typing import Any

from coevo.sandbox.channel import Channel
from coevo.sandbox.faults import explain
from coevo.sandbox.namespace import FILE, load, seeded_modules
from coevo.sandbox.usage import OUT_OF_TIME

ACTIONS, FAULT = b"A", b"F"
_TICK = 0.01

Observer = Callable[[bytes], tuple[Sequence[int], Sequence[Any]]]  # a step's message -> live episodes, observations


@dataclass(frozen=True)
class Controls:
    """How a domain's policies are called and how their actions travel."""

    names: Callable[[], Mapping[str, object]]  # what a policy finds in its globals
    pack: Callable[[list[Any]], bytes]  # raises TypeError or ValueError if an action is illegal
    unpack: Callable[[bytes], Sequence[Any]]  # the trusted inverse, which checks again
    idle: object  # a legal action that stands in for a lost episode's
    legal: str  # what a legal action is, in words


def allowance(seconds: float, steps: int) -> float:
    """The CPU time that an episode may have used after `steps`: `seconds` per 1,000, and a tenth to start with."""
    return seconds * (0.1 + steps / 1000)


def unpickle_one(message: bytes) -> tuple[Sequence[int], Sequence[Any]]:
    """The observer for a single episode whose observations are sent whole."""
    return [0], [pickle.loads(message)]


def host(
    channel: Channel,
    source: str,
    seeds: Sequence[int],
    controls: Controls,
    observe: Observer,
    seconds: float,
    patient: bool,
) -> None:
    """If `patient`, `seconds` is the limit for each step."""
    names = controls.names()
    code = cache(lambda: compile(source, FILE, "exec"))  # inside an episode, so that a failure is its fault
    used, lost, step = [0.0] * len(seeds), set(), 0
    live: Sequence[int] = []
    actions: list[Any] = []  # of this step so far; so the episode that is running is live[len(actions)]

    def first_step(observation: Any) -> Any:
        episode = live[len(actions)]
        acts[episode] = load(code(), "act", names, seeded_modules(seeds[episode]))
        return acts[episode](observation)

    def lose(episode: int, reason: str) -> None:
        if episode not in lost:
            lost.add(episode)
            acts[episode] = first_step  # lets go of its globals
            channel.send(FAULT + json.dumps([episode, reason]).encode())

    def charge(_: int, frame: FrameType | None) -> None:
        # Sampling the running episode costs nothing per step, unlike reading a clock around each call.
        while frame and frame.f_code.co_filename != FILE:
            frame = frame.f_back
        if frame and len(actions) < len(live):
            used[episode := live[len(actions)]] += _TICK
            if used[episode] > (seconds if patient else allowance(seconds, step)):
                lose(episode, OUT_OF_TIME)  # first, since the policy may catch the exception
                raise SystemExit

    acts: list[Callable[[Any], Any]] = [first_step] * len(seeds)
    signal.signal(signal.SIGPROF, charge)
    signal.setitimer(signal.ITIMER_PROF, _TICK, _TICK)
    while True:
        live, observations = observe(channel.receive())
        actions = []
        calls = map(call, map(acts.__getitem__, live), observations)
        while len(actions) < len(live):
            try:
                actions.extend(calls)  # keeps what came before an exception, and `calls` goes on after it
                if len(actions) < len(live):
                    raise RuntimeError("act raised StopIteration")
            except BaseException as error:  # noqa: BLE001 (whatever it is, it loses the episode and is reported)
                lose(live[len(actions)], explain(error, source))
                actions.append(controls.idle)
        try:
            packed = controls.pack(actions)
        except (TypeError, ValueError):
            for index, action in enumerate(actions):
                try:
                    controls.pack([action])
                except (TypeError, ValueError):
                    shown = reprlib.repr(action).partition(" at 0x")[0]
                    lose(live[index], f"illegal action {shown}: act must return {controls.legal}")
                    actions[index] = controls.idle
            packed = controls.pack(actions)
        channel.send(ACTIONS + packed)
        step += 1
        if patient:
            used[:] = [0.0] * len(seeds)
