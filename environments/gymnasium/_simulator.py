"""The trusted side of an environment. Nothing that its process sends is taken on trust."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np

from coevo.errors import Invalid
from coevo.records import CRASHED
from coevo.sandbox import values
from coevo.sandbox.client import GARBLED, ChildFailed, Sandbox
from coevo.sandbox.host import Controls, Observer
from coevo.sandbox.trial import Trial
from coevo.sandbox.usage import overfull, wall_limit

from ..levels.batch import STEP_LIMIT, Batch, Picture
from ..levels.building import storable
from ..levels.codec import Codec, Description, with_live
from ..levels.domain import Play
from ._drawing import traces
from ._host import RENDER, STEP, Order, host, setup_seconds


class Broken(Invalid):
    """The environment, and not the policy, has failed."""

    def __init__(self, reason: str, seed: int | None = None) -> None:
        super().__init__(reason if seed is None else f"seed {seed}: {reason}", CRASHED)


@dataclass(frozen=True)
class Level:
    source: str  # empty if `name` is an id of gymnasium's
    name: str
    arguments: str  # JSON
    behaviour: str = ""  # a hash of what fixed actions bring about, so that seeds which play alike count as one level
    file: str = "environment.py"  # the name that its source goes by
    trusted: bool = field(default=False, compare=False)  # no model had a hand in it
    apart: bool = field(default=False, compare=False)  # its instances might share state, so each gets a process
    seed: int = field(default=0, compare=False)
    limit: int = field(default=0, compare=False)
    observations: Any = field(default=None, compare=False)  # the space's description


@dataclass
class Trajectory:
    """One episode, as the user's `score` gets it. There is one observation and info more than there are actions."""

    observations: list[Any]
    infos: list[dict[str, Any]]
    max_steps: int
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    truncated: bool = False

    @property
    def steps(self) -> int:
        return len(self.actions)


class Opaque:
    """Stands for what an info held that is not plain data. Using it must not pass for a verdict."""

    def __init__(self, kind: object) -> None:
        self._kind = str(kind)[:80]

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"an info holds a {self._kind}, which cannot leave the environment; give plain data")

    __bool__ = __eq__ = __float__ = __int__ = __getattr__ = __getitem__ = __str__ = _refuse


class Hello(NamedTuple):
    observations: Description
    actions: Description
    limit: int | None
    defaults: dict[str, Any]  # of the constructor


class Remote:
    """An environment's process, with a scratch folder in which the sandbox's files and the texts `beside` appear."""

    def __init__(self, sandbox: Sandbox, order: Order, beside: Mapping[str, str]) -> None:
        self.order, self._sandbox, self._looked = order, sandbox, time.monotonic()
        files = {name: path for name, path in sandbox.files.items() if name != order.file}
        self._trial = Trial(sandbox, order.file, order.source, files, 0)
        try:
            for name in beside.keys() - {order.file, *files}:
                (self._trial.folder / name).write_text(beside[name], "utf-8")
            placed = order._replace(file=str(self._trial.path))
            self._child = self._trial.cleanup.enter_context(sandbox.start(host, placed, grant=self._trial.grant))
            self.hello = Hello(*self.ask(None, setup_seconds(order))[0])
            self.codec = Codec(self.hello.observations)
            infos, data = self.ask(None, setup_seconds(order))
            self.first = self.observed(infos, data, len(order.episodes))
        except BaseException as error:
            self.close()
            if isinstance(error, TypeError | ValueError | LookupError | AttributeError | OverflowError):
                raise Broken(GARBLED) from None
            raise

    def ask(self, message: bytes | None, seconds: float) -> tuple[Any, bytes]:
        deadline = time.monotonic() + wall_limit(seconds)
        try:
            if message:
                self._child.send(message, deadline)
            while True:
                ready = self._child.ready(0.1)
                if (now := time.monotonic()) > self._looked + 0.1:
                    self._looked = now
                    if complaint := overfull(str(self._trial.folder), self._sandbox.memory_mb):
                        raise ChildFailed(complaint)
                if ready or now > deadline:
                    break
            head, data = self._child.receive(deadline), self._child.receive(deadline)
        except ChildFailed as failure:
            raise Broken(failure.reason) from None
        try:
            plain = values.loads(head, Opaque)
        except Exception:  # noqa: BLE001 (the message may be anything)
            raise Broken(GARBLED) from None
        match plain:
            case {"episode": int(episode), "reason": str(reason)} if episode in range(len(self.order.episodes)):
                raise Broken(self._trial.tidy(storable(reason)), self.order.episodes[episode][0])
        return plain, data

    def observed(self, plain: Any, data: bytes, count: int) -> tuple[Sequence[Any], list[dict[str, Any]]]:
        """Observations and infos."""
        try:
            [infos], observations = plain, self.codec.unpack(data)
            if len(observations) == count and len(infos) in (0, count):
                return observations, [dict(info) for info in infos] or [{} for _ in range(count)]
        except (TypeError, ValueError, ZeroDivisionError):
            pass
        raise Broken(GARBLED)

    def close(self) -> None:
        self._trial.cleanup.close()


Judge = Callable[[Trajectory, bool], float]  # its score; or, if the flag is set, its progress


class Simulator(Batch):
    """It keeps the step limit, and each episode's trajectory. Raises Broken at any failure of the environment."""

    def __init__(self, remote: Remote, levels: Sequence[Level], judge: Judge, controls: Controls, play: Play) -> None:
        super().__init__([level.limit for level in levels], controls, play)
        self.remote, self._levels, self._judge = remote, levels, judge
        self.trajectories = [Trajectory([o], [info], levels[0].limit) for o, info in zip(*remote.first, strict=True)]

    def observer(self) -> Observer:
        return self.remote.codec.observe

    def message(self) -> bytes:
        latest = [self.trajectories[episode].observations[-1] for episode in self.episodes.tolist()]
        return with_live(self.episodes, self.remote.codec.pack(latest))

    def advance(self, actions: Any) -> dict[int, str]:
        remote, live = self.remote, self.episodes.tolist()
        plain, data = remote.ask(STEP + with_live(self.episodes, self._controls.pack(actions)), remote.order.seconds)
        observations, infos = remote.observed(plain, data[24 * len(live) :], len(live))
        signals, endings = np.frombuffer(data, count=3 * len(live)).reshape(-1, 3), {}
        if not (finite := np.isfinite(signals[:, 0])).all():
            raise Broken(f"the reward at step {self.steps} is not finite", self._levels[live[finite.argmin()]].seed)
        for row, (reward, terminated, truncated) in enumerate(signals.tolist()):
            own = self.trajectories[live[row]]
            own.observations.append(observations[row])
            own.infos.append(infos[row])
            own.actions.append(actions[row])
            own.rewards.append(reward)
            own.terminated, own.truncated = bool(terminated), bool(truncated) or self.steps == own.max_steps
            if terminated:
                endings[row] = "the environment terminated"
            elif own.truncated:
                endings[row] = STEP_LIMIT if self.steps == own.max_steps else "the environment truncated the episode"
        return endings

    def step(self, actions: Any, faults: Any) -> None:
        if len(faults) < len(self.live):
            super().step(actions, faults)
        else:  # nobody is left to step for
            self.steps += 1
            self._end({row: faults[episode] for row, episode in enumerate(self.live.tolist())}, faults)

    def success(self, row: int, reason: str) -> float:
        return self._judge(self.trajectories[self.episodes[row]], False)

    def progress(self, row: int) -> float:
        own = self.trajectories[self.episodes[row]]
        return self._judge(own, True) if own.terminated or own.truncated else 0.0

    def signals(self) -> tuple[float, bool, bool, dict[str, Any]]:
        own, outcome = self.trajectories[0], self.outcomes.get(0)
        info = {key: value for key, value in own.infos[-1].items() if not isinstance(value, Opaque)}
        info["is_success"] = outcome.payoff if outcome else 0.0
        return own.rewards[-1], own.terminated, own.truncated, info

    def flat(self, episode: int) -> Any:
        """The episode's observations, as a row of numbers each."""
        codec, observations = self.remote.codec, self.trajectories[episode].observations
        columns = codec.columns(codec.pack(observations))
        return np.column_stack([column.reshape(len(observations), -1) for column in columns])

    def digest(self, episode: int) -> str:
        own = self.trajectories[episode]
        rest = repr((own.rewards, own.terminated, self.outcomes[episode].payoff))
        return hashlib.sha256(self.remote.codec.pack(own.observations) + rest.encode()).hexdigest()[:16]

    def rendered(self) -> Picture | None:
        match self.remote.ask(RENDER, self.remote.order.seconds)[0]:
            case [np.ndarray(shape=(height, width, 3 | 4)) as picture] if 0 < height <= 4096 and 0 < width <= 4096:
                return np.ascontiguousarray(picture[:, :, :3], np.uint8)
        return None

    def picture(self) -> Picture:
        return traces(self.flat(0), self._levels[0].limit) if (picture := self.rendered()) is None else picture

    def close(self) -> None:
        self.remote.close()
