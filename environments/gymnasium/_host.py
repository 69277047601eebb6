"""The confined side of an environment: one instance an episode, stepped in lock step."""

import signal
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env

from coevo.sandbox import FILE, OUT_OF_TIME, Channel, allowance, execute, explain, seeded_modules, values

from ..levels.codec import Codec, describe, split_live
from ..levels.generator import add_salt, no_clock, refuse_clock
from ._making import defaults_of, inherited_sources, made_with, require_kept

# The first byte of a message to the host.
STEP = b"S"
RENDER = b"R"
BASES = b"B"

_EPISODES_PER_TIME_LIMIT = 20  # while they are made and reset


class Request(NamedTuple):
    """What an environment's process is to run."""

    source: str  # empty if `name` is an id of gymnasium's
    name: str
    file: str
    episodes: Sequence[tuple[int, Mapping[str, Any]]]  # the seed, and the constructor's arguments
    limit: int  # of steps; 0 while the one that an id is registered with is still unknown
    seconds: float  # limits.seconds
    salt: int  # the seed of the global random generators
    check: bool  # whether to run gymnasium's checker

    @property
    def setup_seconds(self) -> float:
        """The CPU time for making and resetting all the instances."""
        return self.seconds * max(1, len(self.episodes) / _EPISODES_PER_TIME_LIMIT)


def host(channel: Channel, request: Request) -> None:
    """Send the environment's interface and the resets, and then answer each STEP, RENDER or BASES.

    Every answer is two messages: plain values, and bytes such as the observations. A failure is the last answer.
    """
    _Host(channel, request).serve()


class _Host:
    def __init__(self, channel: Channel, request: Request) -> None:
        self._channel = channel
        self._request = request
        self._running = 0  # the episode whose code is running, and which a failure is put down to
        self._envs: list[Any] = []
        self._attributes: list[Mapping[str, Any]] = []  # that were set on each

    def serve(self) -> None:
        sys.path.insert(0, str(Path(self._request.file).parent))
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGPROF, lambda *_: self._fail(OUT_OF_TIME))
        signal.setitimer(signal.ITIMER_PROF, self._request.setup_seconds)
        try:
            self._make_all()
            self._reset_all()
            self._answer_messages()
        except BaseException as error:  # noqa: BLE001 (whatever it is, it is the reason for rejection)
            self._fail(explain(error, self._request.source))

    def _make_all(self) -> None:
        """Make an instance for each episode, and send the interface."""
        request = self._request
        add_salt(request.salt)
        refuse_clock(request.source)
        self._code = compile(request.source, FILE, "exec")
        first_spaces = []
        for episode, (_, arguments) in enumerate(request.episodes):
            self._running = episode
            env, attributes = self._make(arguments)
            self._envs.append(env)
            self._attributes.append(attributes)
            spaces = [describe(env.observation_space), describe(env.action_space)]
            if episode == 0:
                first_spaces = spaces
            elif spaces != first_spaces:
                raise ValueError("its spaces differ from one seed to another")
        self._running = 0
        if request.check:
            _, arguments = request.episodes[0]
            spare, _ = self._make(arguments)
            _check(spare.unwrapped)
        observation_space, action_space = first_spaces
        self._observations = Codec(observation_space)
        self._actions = Codec(action_space, actions=True)
        defaults = defaults_of(env if request.source else env.unwrapped)
        limit = None if request.source else env.spec.max_episode_steps
        self._send([observation_space, action_space, limit, defaults])

    def _make(self, arguments: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
        request = self._request
        if not request.source:
            create = partial(gymnasium.make, request.name, request.limit or None, disable_env_checker=True)
            return made_with(create, arguments)
        # Each instance has private random modules, or those that seed a global generator would disturb each other.
        private_module = seeded_modules(request.salt)
        names = execute(self._code, {"__file__": request.file}, lambda name: no_clock(name) or private_module(name))
        env_class = names.get(request.name)
        if not (isinstance(env_class, type) and issubclass(env_class, gymnasium.Env)):
            raise TypeError(f"{request.name} must be a subclass of gymnasium.Env")
        return made_with(env_class, arguments)

    def _reset_all(self) -> None:
        observations = []
        infos = []
        for episode, (seed, _) in enumerate(self._request.episodes):
            self._running = episode
            observation, info = self._envs[episode].reset(seed=seed)
            require_kept(self._envs[episode], self._attributes[episode])
            observations.append(observation)
            infos.append(info)
        self._send([infos], self._pack(range(len(infos)), observations, "the reset"))

    def _answer_messages(self) -> None:
        """The instances share one allowance of CPU time, which grows with the steps. Rendering is not charged to it."""
        seconds = self._request.seconds
        began = time.process_time()
        rendering = 0.0
        steps = 0
        while message := self._channel.receive():
            now = time.process_time()
            if message == RENDER:
                signal.setitimer(signal.ITIMER_PROF, seconds)
                self._send([self._render()])
                rendering += time.process_time() - now
            elif message == BASES:
                self._send(inherited_sources(self._envs[0].unwrapped))
            else:
                steps += 1
                remaining = len(self._envs) * allowance(seconds, steps) - (now - began - rendering)
                signal.setitimer(signal.ITIMER_PROF, max(1e-3, min(remaining, seconds)))  # 0 would stop the timer
                live, actions = split_live(message[1:])
                self._step(live, actions, steps)

    def _step(self, live: list[int], actions: bytes, step: int) -> None:
        observations = []
        infos = []
        signals = []
        for episode, action in zip(live, self._actions.unpack(actions), strict=True):
            self._running = episode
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
            # Find the episode that is to blame.
            for episode, observation in zip(live, observations, strict=True):
                self._running = episode
                try:
                    self._observations.pack([observation])
                except (TypeError, ValueError) as error:
                    raise ValueError(f"the observation leaves its space at {when}: {error}") from None
            raise

    def _render(self) -> Any:
        env = self._envs[0].unwrapped
        render_mode = env.render_mode
        env.render_mode = "rgb_array"
        try:
            return np.asarray(env.render(), np.uint8)
        except Exception:  # noqa: BLE001 (it may not draw at all, or need a display)
            return None
        finally:
            env.render_mode = render_mode

    def _send(self, plain: object, data: bytes = b"") -> None:
        self._channel.send(values.dumps(plain, lambda value: type(value).__name__))
        self._channel.send(data)

    def _fail(self, reason: str) -> None:
        self._send({"episode": self._running, "reason": reason})
        raise SystemExit


def _number(reward: Any) -> float:
    try:
        return float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise TypeError(f"the reward must be one number, not {str(reward)[:80]}") from None


def _check(env: Any) -> None:
    """Run gymnasium's checker, after a check of the observation's type whose message is clearer than the checker's."""
    try:
        env.action_space.seed(0)  # or the checker would draw from the system's entropy
        reset = env.reset(seed=0)
        space = env.observation_space if isinstance(reset, tuple) else None
        if isinstance(space, Box):
            dtype = getattr(reset[0], "dtype", space.dtype)
            assert np.can_cast(dtype, space.dtype), f"the observation is of {dtype}, and its space of {space.dtype}"
        check_env(env, skip_render_check=True, skip_close_check=True)
    except (AssertionError, gymnasium.error.Error) as error:
        reason = f"gymnasium's checker: {error}"
        if "Determin" in str(error):
            reason += "; it is not deterministic: draw all randomness from self.np_random"
        raise ValueError(reason) from None
