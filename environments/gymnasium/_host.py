"""The confined side of an environment: one instance an episode, stepped in lock step."""

import inspect
import json
import signal
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env

from coevo.sandbox import values
from coevo.sandbox.channel import Channel
from coevo.sandbox.faults import explain
from coevo.sandbox.host import allowance
from coevo.sandbox.namespace import FILE, execute, seeded_modules
from coevo.sandbox.usage import OUT_OF_TIME

from ..levels.codec import Codec, describe, split_live
from ..levels.generator import add_salt, no_clock, refuse_clock

STEP, RENDER = b"S", b"R"


class Order(NamedTuple):
    source: str  # empty if `name` is an id of gymnasium's
    name: str
    file: str
    episodes: Sequence[tuple[int, Mapping[str, Any]]]  # the seed, and the constructor's arguments
    limit: int  # of steps; 0 while an id's own is still unknown
    seconds: float
    salt: int
    check: bool  # with gymnasium's checker


def setup_seconds(order: Order) -> float:
    return order.seconds * max(1, len(order.episodes) / 20)


def host(channel: Channel, order: Order) -> None:
    """Every answer is two messages: plain values, and the observations. The first failure is the last answer."""
    _Host(channel, order).serve()


class _Host:
    def __init__(self, channel: Channel, order: Order) -> None:
        self._channel, self._order = channel, order
        self._episode = 0  # whose code is running
        self._envs: list[Any] = []

    def serve(self) -> None:
        order = self._order
        sys.path.insert(0, str(Path(order.file).parent))
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGPROF, lambda *_: self._fail(OUT_OF_TIME))
        signal.setitimer(signal.ITIMER_PROF, setup_seconds(order))
        try:
            self._begin()
            began, steps = time.process_time(), 0
            while message := self._channel.receive():
                if message == RENDER:
                    signal.setitimer(signal.ITIMER_PROF, order.seconds)
                    began -= time.process_time()
                    self._send(self._render())
                    began += time.process_time()
                    continue
                steps += 1
                left = len(self._envs) * allowance(order.seconds, steps) - (time.process_time() - began)
                signal.setitimer(signal.ITIMER_PROF, max(1e-3, min(left, order.seconds)))
                self._step(*split_live(message[1:]), steps)
        except BaseException as error:  # noqa: BLE001 (whatever it is, it is the reason for rejection)
            self._fail(explain(error, order.source))

    def _begin(self) -> None:
        order = self._order
        add_salt(order.salt)
        refuse_clock(order.source)
        self._code = compile(order.source, FILE, "exec")
        for self._episode, (_, arguments) in enumerate(order.episodes):
            self._envs.append(env := self._make(arguments))
            spaces = [describe(env.observation_space), describe(env.action_space)]
            if self._episode == 0:
                first = spaces
            elif spaces != first:
                raise ValueError("its spaces differ from one seed to another")
        self._episode = 0
        if order.check:
            _check(self._make(order.episodes[0][1]).unwrapped)
        self._observations, self._actions = Codec(first[0]), Codec(first[1], actions=True)
        defaults = {}
        for name, parameter in inspect.signature(type(env if order.source else env.unwrapped)).parameters.items():
            with suppress(TypeError, ValueError, AttributeError):  # it has none, or none that a program could write
                defaults[name] = json.loads(json.dumps(parameter.default, default=lambda array: array.tolist()))
        limit = None if order.source else env.spec.max_episode_steps
        self._send([*first, limit, defaults])
        observations, infos = [], []
        for self._episode, (seed, _) in enumerate(order.episodes):
            observation, info = self._envs[self._episode].reset(seed=seed)
            observations.append(observation)
            infos.append(info)
        self._send([infos], self._pack(range(len(infos)), observations, "the reset"))

    def _make(self, arguments: Mapping[str, Any]) -> Any:
        order = self._order
        if not order.source:
            return gymnasium.make(order.name, order.limit or None, disable_env_checker=True, **arguments)
        own = seeded_modules(order.salt)  # or instances that seed a global generator would disturb each other
        kind = execute(self._code, {"__file__": order.file}, lambda name: no_clock(name) or own(name)).get(order.name)
        if not (isinstance(kind, type) and issubclass(kind, gymnasium.Env)):
            raise TypeError(f"{order.name} must be a subclass of gymnasium.Env")
        return kind(**arguments)

    def _step(self, live: list[int], packed: bytes, step: int) -> None:
        observations, infos, signals = [], [], []
        for episode, action in zip(live, self._actions.unpack(packed), strict=True):
            self._episode = episode
            observation, reward, terminated, truncated, info = self._envs[episode].step(action)
            observations.append(observation)
            infos.append(info)
            signals.append((_number(reward), bool(terminated), bool(truncated)))
        data = self._pack(live, observations, f"step {step}")
        self._send([infos if any(infos) else []], np.array(signals).tobytes() + data)

    def _pack(self, live: Sequence[int], observations: list[Any], when: str) -> bytes:
        try:
            return self._observations.pack(observations)
        except (TypeError, ValueError):
            for self._episode, observation in zip(live, observations, strict=True):
                try:
                    self._observations.pack([observation])
                except (TypeError, ValueError) as error:
                    raise ValueError(f"the observation leaves its space at {when}: {error}") from None
            raise

    def _render(self) -> Any:
        env = self._envs[0].unwrapped
        before, env.render_mode = env.render_mode, "rgb_array"
        try:
            return [np.asarray(env.render(), np.uint8)]
        except Exception:  # noqa: BLE001 (it may not draw at all, or need a display)
            return [None]
        finally:
            env.render_mode = before

    def _send(self, plain: object, data: bytes = b"") -> None:
        self._channel.send(values.dumps(plain, lambda value: type(value).__name__))
        self._channel.send(data)

    def _fail(self, reason: str) -> None:
        self._send({"episode": self._episode, "reason": reason})
        raise SystemExit


def _number(reward: Any) -> float:
    try:
        return float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise TypeError(f"the reward must be one number, not {str(reward)[:80]}") from None


def _check(env: Any) -> None:
    try:
        env.action_space.seed(0)  # or the checker would draw from the system's entropy
        if isinstance(first := env.reset(seed=0), tuple) and isinstance(space := env.observation_space, Box):
            dtype = getattr(first[0], "dtype", space.dtype)
            assert np.can_cast(dtype, space.dtype), f"the observation is of {dtype}, and its space of {space.dtype}"
        check_env(env, skip_render_check=True, skip_close_check=True)
    except (AssertionError, gymnasium.error.Error) as error:
        advice = "; it is not deterministic: draw all randomness from self.np_random" * ("Determin" in str(error))
        raise ValueError(f"gymnasium's checker: {error}{advice}") from None
