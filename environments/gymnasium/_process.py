"""The trusted end of the channel to an environment's process. Nothing that the process sends is taken on trust."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from coevo.sandbox import GARBLED, ChildFailed, Sandbox, Trial, overfull, values, wall_limit

from ..levels.batch import Picture, cause_of
from ..levels.building import storable
from ..levels.codec import Codec, Description, with_live
from ._host import BASES, RENDER, STEP, Request, host
from ._level import Broken

_DISK_CHECK_SECONDS = 0.1
_MAX_PICTURE_SIDE = 4096
_SIGNAL_BYTES = 3 * 8  # an episode's reward, terminated and truncated, as doubles

Infos = list[dict[str, Any]]


class Interface(NamedTuple):
    """What an environment says about itself as it starts."""

    observations: Description
    actions: Description
    limit: int | None  # of steps, if it is registered with one
    defaults: dict[str, Any]  # of the constructor's arguments, and of attributes


class Opaque:
    """Stands for a value in an info that is not plain data. Any use of it raises, so that it cannot sway a score."""

    def __init__(self, kind: object) -> None:
        self._kind = str(kind)[:80]

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"an info holds a {self._kind}, which cannot leave the environment; give plain data")

    __bool__ = __eq__ = __float__ = __int__ = __getattr__ = __getitem__ = __str__ = _refuse


class EnvironmentProcess:
    """Starts a confined process with one instance of an environment for each episode, and resets them.

    Args:
        sandbox: Where environments run. Its files appear in the process's scratch folder.
        request: What to run.
        extra_files: Further texts for that folder, by file name.

    Attributes:
        interface: The environment's spaces and defaults.
        codec: For its observations.
        first_observations: What each episode's reset returned.
        first_infos: Likewise.

    Raises:
        Broken: Here and in every method, at any failure of the environment.
    """

    def __init__(self, sandbox: Sandbox, request: Request, extra_files: Mapping[str, str]) -> None:
        self._sandbox = sandbox
        self._request = request
        self._last_disk_check = time.monotonic()
        files = {name: path for name, path in sandbox.files.items() if name != request.file}
        self._scratch = Trial(sandbox, request.file, request.source, files, 0)
        try:
            for name in extra_files.keys() - {request.file, *files}:
                (self._scratch.folder / name).write_text(extra_files[name], "utf-8")
            child = sandbox.start(host, request._replace(file=str(self._scratch.path)), grant=self._scratch.grant)
            self._child = self._scratch.cleanup.enter_context(child)
            interface, _ = self._exchange(None, request.setup_seconds)
            self.interface = Interface(*interface)
            self.codec = Codec(self.interface.observations)
            plain, data = self._exchange(None, request.setup_seconds)
            self.first_observations, self.first_infos = self._unpack(plain, data, len(request.episodes))
        except BaseException as error:
            self.close()
            if isinstance(error, TypeError | ValueError | LookupError | AttributeError | OverflowError):
                raise Broken(GARBLED) from None
            raise

    def step(self, episodes: NDArray[np.int64], actions: bytes) -> tuple[Sequence[Any], Infos, NDArray[np.float64]]:
        """Step these episodes. Returns their observations, their infos, and rows of reward, terminated, truncated."""
        count = len(episodes)
        plain, data = self._exchange(STEP + with_live(episodes, actions), self._request.seconds)
        observations, infos = self._unpack(plain, data[_SIGNAL_BYTES * count :], count)
        return observations, infos, np.frombuffer(data, count=3 * count).reshape(-1, 3)

    def render(self) -> Picture | None:
        """The environment's picture of the first episode, if it gives one that is usable."""
        plain, _ = self._exchange(RENDER, self._request.seconds)
        match plain:
            case [np.ndarray(shape=(height, width, 3 | 4)) as picture]:
                if 0 < height <= _MAX_PICTURE_SIDE and 0 < width <= _MAX_PICTURE_SIDE:
                    return np.ascontiguousarray(picture[:, :, :3], np.uint8)
        return None

    def bases(self) -> list[str]:
        """The texts of the classes that the first episode's environment inherits from. For an id, its own too."""
        plain, _ = self._exchange(BASES, self._request.seconds)
        return list(map(str, plain))

    def close(self) -> None:
        self._scratch.cleanup.close()

    def _exchange(self, message: bytes | None, seconds: float) -> tuple[Any, bytes]:
        """Send the message, if there is one. Returns the two parts of the next answer: plain values, and bytes."""
        deadline = time.monotonic() + wall_limit(seconds)
        try:
            if message:
                self._child.send(message, deadline)
            self._wait(deadline)
            head = self._child.receive(deadline)
            data = self._child.receive(deadline)
        except ChildFailed as failure:
            raise Broken(failure.reason, cause=cause_of(failure.reason)) from None
        try:
            plain = values.loads(head, Opaque)
        except Exception:  # noqa: BLE001 (the message may be anything)
            raise Broken(GARBLED) from None
        match plain:
            case {"episode": int(episode), "reason": str(reason)} if episode in range(len(self._request.episodes)):
                seed, _ = self._request.episodes[episode]
                raise Broken(self._scratch.tidy(storable(reason)), seed, cause_of(reason))
        return plain, data

    def _wait(self, deadline: float) -> None:
        """Until an answer is ready or the deadline has passed. Meanwhile the scratch folder must not grow too large."""
        while True:
            ready = self._child.ready(_DISK_CHECK_SECONDS)
            now = time.monotonic()
            if now > self._last_disk_check + _DISK_CHECK_SECONDS:
                self._last_disk_check = now
                if complaint := overfull(str(self._scratch.folder), self._sandbox.memory_mb):
                    raise ChildFailed(complaint)
            if ready or now > deadline:
                return

    def _unpack(self, plain: Any, data: bytes, count: int) -> tuple[Sequence[Any], Infos]:
        """The observations and infos of `count` episodes. Infos that are all empty are not sent."""
        try:
            [infos] = plain
            observations = self.codec.unpack(data)
            if len(observations) == count and len(infos) == 0:
                return observations, [{} for _ in range(count)]
            if len(observations) == count and len(infos) == count:
                return observations, [dict(info) for info in infos]
        except (TypeError, ValueError, ZeroDivisionError):
            pass
        raise Broken(GARBLED)
