"""A batch of trusted gymnasium environments, stepped one after another."""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from coevo.sandbox import Controls, Observer

from .batch import STEP_LIMIT, WON, Batch, Picture
from .episodes import Play


class Stepped(Batch):
    """An episode is won if it ends with `info["is_success"]`. `info["progress"]` and `info["reason"]` are optional.

    Args:
        envs: Each episode's environment, with the seed to reset it with.
        limit: The step limit.
        controls: How actions are packed into bytes.
        play: Whether to measure progress.

    Attributes:
        observations: Each episode's latest observation.
    """

    def __init__(self, envs: Sequence[tuple[Any, int]], limit: int, controls: Controls, play: Play) -> None:
        super().__init__([limit] * len(envs), controls, play)
        self._envs = [env for env, _ in envs]
        resets = [env.reset(seed=seed) for env, seed in envs]
        self.observations = [reset[0] for reset in resets]
        self._infos = [reset[1] for reset in resets]

    def observer(self) -> Observer:
        return pickle.loads

    def message(self) -> bytes:
        episodes = self.episodes.tolist()
        return pickle.dumps((episodes, [self.observations[episode] for episode in episodes]))

    def advance(self, actions: Any) -> dict[int, str]:
        endings = {}
        for row, (episode, action) in enumerate(zip(self.episodes.tolist(), actions, strict=True)):
            observation, _, terminated, truncated, info = self._envs[episode].step(action)
            self.observations[episode] = observation
            self._infos[episode] = info
            if terminated or truncated or self.steps == self.limits[row]:
                endings[row] = _ending(terminated, info)
        return endings

    def progress(self, row: int) -> float:
        info = self._infos[self.episodes[row]]
        return float(np.clip(info.get("progress", 0), 0, 1))

    def picture(self) -> Picture | None:
        env = self._envs[self.episodes[0]]
        return np.asarray(env.render(), np.uint8) if env.render_mode == "rgb_array" else None

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _ending(terminated: bool, info: dict[str, Any]) -> str:
    if info.get("is_success"):
        return WON
    if terminated:
        return str(info.get("reason") or "ended without success")
    return STEP_LIMIT
