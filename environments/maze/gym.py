"""Mazes as gymnasium environments. Importing this module registers `coevo/Maze-v0` and MiniGrid's ids."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from minigrid.minigrid_env import MiniGridEnv

from coevo.errors import BadInput

from ..levels.registering import ANY_GENERATOR, register
from . import _rules as rules
from ._minigrid import Upstream, target_of

__all__ = ["FullObservation", "WindowObservation"]

_Observation = dict[str, Any]


def observation_space(width: int, height: int) -> spaces.Dict:
    """The space of a maze policy's observations, for an image of this size."""

    def pair(first: int, second: int) -> spaces.Space[Any]:
        return spaces.Tuple((spaces.Discrete(first), spaces.Discrete(second)))

    return spaces.Dict(
        image=spaces.Box(0, 255, (width, height, 3), np.uint8),
        position=pair(width, height),
        direction=spaces.Discrete(4),
        carrying=pair(len(rules.KINDS), len(rules.COLOURS)),
        target=pair(len(rules.KINDS), len(rules.COLOURS)),
    )


def window_space(size: int) -> spaces.Dict:
    """The space of the observations of a policy that sees through a window of this size."""
    return spaces.Dict(image=spaces.Box(0, 255, (size, size, 3), np.uint8), direction=spaces.Discrete(4))


class _Observing(gymnasium.ObservationWrapper[_Observation, int, Any]):
    """It reads observations off the MiniGrid task itself, and adds `info["is_success"]`."""

    def __init__(self, env: gymnasium.Env[Any, int]) -> None:
        super().__init__(env)
        self._task: Any = env.unwrapped
        if not isinstance(self._task, MiniGridEnv):
            raise BadInput(f"{self._task} is not a MiniGrid environment")

    def step(self, action: int) -> tuple[_Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated, truncated, {**info, "is_success": terminated and float(reward) > 0}


class FullObservation(_Observing, gymnasium.utils.RecordConstructorArgs):
    """Gives any MiniGrid environment the observation that maze policies take, and `info["is_success"]`.

    Args:
        env: A MiniGrid environment, wrapped or not.

    Raises:
        BadInput: It is some other environment.
    """

    def __init__(self, env: gymnasium.Env[Any, int]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        if isinstance(self._task, Upstream):
            self._frame = self._task.layout.frame
        else:
            self._frame = (self._task.width, self._task.height)
        self.observation_space = observation_space(*self._frame)

    def observation(self, observation: Any) -> _Observation:
        task = self._task
        target = task.layout.target if isinstance(task, Upstream) else target_of(task)
        image = np.zeros((*self._frame, 3), np.uint8)
        image[: task.width, : task.height] = task.grid.encode()
        return {
            "image": image,
            "position": (int(task.agent_pos[0]), int(task.agent_pos[1])),
            "direction": int(task.agent_dir),
            "carrying": task.carrying.encode()[:2] if task.carrying else (0, 0),
            "target": rules.decode(target)[:2],
        }


class WindowObservation(_Observing, gymnasium.utils.RecordConstructorArgs):
    """The same for policies that see through a window. The view is the one that MiniGrid itself cuts.

    Args:
        env: A MiniGrid environment, wrapped or not. Its own two settings are replaced.
        view: As `game.options.view`.
        see_through_walls: As `game.options.see_through_walls`.

    Raises:
        BadInput: It is some other environment.
    """

    def __init__(self, env: gymnasium.Env[Any, int], view: int = 5, see_through_walls: bool = True) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, view=view, see_through_walls=see_through_walls)
        super().__init__(env)
        self._task.agent_view_size = view
        self._task.see_through_walls = see_through_walls
        self.observation_space = window_space(view)

    def observation(self, observation: Any) -> _Observation:
        return {"image": self._task.gen_obs()["image"], "direction": int(self._task.agent_dir)}


register("maze", {"coevo/Maze-v0": ANY_GENERATOR}, seeds=32)
