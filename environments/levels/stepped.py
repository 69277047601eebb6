"""A batch of trusted gymnasium environments, stepped one after another."""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from coevo.sandbox.host import Controls, Observer

from .batch import STEP_LIMIT, WON, Batch, Picture
from .domain import Play


class Stepped(Batch):
    """An episode is won if it ends with `info["is_success"]`. `info["progress"]` and `info["reason"]` are optional."""

    def __init__(self, envs: Sequence[tuple[Any, int]], limit: int, controls: Controls, play: Play) -> None:
        super().__init__([limit] * len(envs), controls, play)
        self._envs = [env for env, _ in envs]
        self._latest = [env.reset(seed=seed) for env, seed in envs]

    def observer(self) -> Observer:
        return pickle.loads

    def message(self) -> bytes:
        episodes = self.episodes.tolist()
        return pickle.dumps((episodes, [self._latest[episode][0] for episode in episodes]))

    def advance(self, actions: Any) -> dict[int, str]:
        endings = {}
        for row, (episode, action) in enumerate(zip(self.episodes.tolist(), actions, strict=True)):
            observation, _, terminated, truncated, info = self._envs[episode].step(action)
            self._latest[episode] = observation, info
            if terminated or truncated or self.steps == self.limits[row]:
                lost = str(info.get("reason") or "ended without success") if terminated else STEP_LIMIT
                endings[row] = WON if info.get("is_success") else lost
        return endings

    def progress(self, row: int) -> float:
        return float(np.clip(self._latest[self.episodes[row]][1].get("progress", 0), 0, 1))

    def picture(self) -> Picture | None:
        env = self._envs[self.episodes[0]]
        return np.asarray(env.render(), np.uint8) if env.render_mode == "rgb_array" else None

    def close(self) -> None:
        for env in self._envs:
            env.close()
