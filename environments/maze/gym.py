"""Mazes as gymnasium environments. Importing this module registers `coevo/Maze-v0` and MiniGrid's ids."""

from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from minigrid.minigrid_env import MiniGridEnv

from coevo.errors import BadInput, Invalid

from ..levels.registering import register
from ..levels.single import Seeded
from . import _rules as rules
from ._drawing import as_picture
from ._held_out import Upstream, target_of
from ._layout import Layout
from ._simulator import Simulator

__all__ = ["FullObservation"]

_Observation = dict[str, Any]
_Step = tuple[_Observation, SupportsFloat, bool, bool, dict[str, Any]]


def _space(width: int, height: int) -> spaces.Dict:
    def pair(first: int, second: int) -> spaces.Space[Any]:
        return spaces.Tuple((spaces.Discrete(first), spaces.Discrete(second)))

    return spaces.Dict(
        image=spaces.Box(0, 255, (width, height, 3), np.uint8),
        position=pair(width, height),
        direction=spaces.Discrete(4),
        carrying=pair(len(rules.KINDS), len(rules.COLOURS)),
        target=pair(len(rules.KINDS), len(rules.COLOURS)),
    )


class FullObservation(gymnasium.ObservationWrapper[_Observation, int, Any], gymnasium.utils.RecordConstructorArgs):
    """Gives any MiniGrid environment the observation that maze policies take, and `info["is_success"]`."""

    def __init__(self, env: gymnasium.Env[Any, int]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._task: Any = env.unwrapped
        if not isinstance(self._task, MiniGridEnv):
            raise BadInput(f"{self._task} is not a MiniGrid environment")
        self._frame = (
            self._task.layout.frame if isinstance(self._task, Upstream) else (self._task.width, self._task.height)
        )
        self.observation_space = _space(*self._frame)

    def observation(self, observation: Any) -> _Observation:
        task, image = self._task, np.zeros((*self._frame, 3), np.uint8)
        image[: task.width, : task.height] = task.grid.encode()
        return {
            "image": image,
            "position": (int(task.agent_pos[0]), int(task.agent_pos[1])),
            "direction": int(task.agent_dir),
            "carrying": task.carrying.encode()[:2] if task.carrying else (0, 0),
            "target": rules.decode(task.layout.target if isinstance(task, Upstream) else target_of(task))[:2],
        }

    def step(self, action: int) -> _Step:
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated, truncated, {**info, "is_success": terminated and float(reward) > 0}


class _MazeEnv(Seeded):
    """One episode at a time in our simulator, with MiniGrid's reward. `levels` gives the level for a seed."""

    def __init__(self, levels: Callable[[int], Layout], frame: tuple[int, int], render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self._levels, self._frame = levels, frame
        self._simulator: Simulator | None = None
        self.observation_space, self.action_space = _space(*frame), spaces.Discrete(len(rules.Action))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[_Observation, dict[str, Any]]:
        layout, info = self._first_good(seed, self._fitting)
        self._simulator = Simulator([layout])
        return self._observe(self._simulator), info

    def _fitting(self, seed: int) -> Layout:
        layout = self._levels(seed)
        if layout.size[0] > self._frame[0] or layout.size[1] > self._frame[1]:
            raise Invalid(f"seed {seed}: a level of {layout.size} leaves the observation space")
        return layout

    def step(self, action: int) -> _Step:
        simulator = self._simulator
        if simulator is None or simulator.outcomes:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        if not self.action_space.contains(action):
            raise BadInput(f"illegal action {action!r}: it must be an integer from 0 to 6")
        simulator.step(np.array([action], np.uint8), {})
        outcome, limit = simulator.outcomes.get(0), simulator.layouts[0].max_steps
        x, y, _ = simulator.pose(0)
        won = bool(outcome and outcome.payoff)
        terminated = won or bool(outcome and action == rules.FORWARD and simulator.grids[0, x, y] == rules.LAVA)
        reward = 1 - 0.9 * (simulator.steps / limit) if won else 0.0
        return self._observe(simulator), reward, terminated, simulator.steps >= limit, {"is_success": won}

    def render(self) -> Any:
        if self.render_mode is None or self._simulator is None:
            return None
        cells = self._simulator.grids[0, : self._frame[0], : self._frame[1]]
        return as_picture(cells, self._simulator.pose(0), self._simulator.layouts[0].target)

    def _observe(self, simulator: Simulator) -> _Observation:
        x, y, direction = simulator.pose(0)
        return {
            "image": rules.image(simulator.grids[0, : self._frame[0], : self._frame[1]]),
            "position": (x, y),
            "direction": direction,
            "carrying": rules.decode(simulator.held[0])[:2],
            "target": rules.decode(simulator.layouts[0].target)[:2],
        }


register("maze", {"coevo/Maze-v0": ""}, seeds=32)
