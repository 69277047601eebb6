"""The bridge to the `minigrid` package: its resets as our levels, and our levels in its stepper. For reporting only."""

import contextlib
import io
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from minigrid import envs
from minigrid.core import world_object as objects
from minigrid.core.mission import MissionSpace
from minigrid.envs.obstructedmaze import ObstructedMazeEnv
from minigrid.minigrid_env import MiniGridEnv

from coevo.config import suggestion
from coevo.errors import BadInput

from . import _rules as rules
from ._layout import Layout

# Tasks that add exactly one rule to MiniGrid's: picking up `env.obj` wins.
_PICK_UP_STEPS = {
    task.step for task in (envs.KeyCorridorEnv, envs.UnlockPickupEnv, envs.BlockedUnlockPickupEnv, ObstructedMazeEnv)
}
_CLASSES = {kind: getattr(objects, kind.capitalize()) for kind in rules.KINDS[rules.WALL :]}


def make(name: str) -> Any:
    """The MiniGrid environment with this id. Raises BadInput if there is none, or if it does not play by our rules."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about newer versions of the id
            env = gymnasium.make(name, disable_env_checker=True)
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv):
        raise BadInput(f"{name} is not a gymnasium id or a file{suggestion(name, gymnasium.registry)}") from None
    except (gymnasium.error.Error, ImportError, ValueError, TypeError) as error:
        raise BadInput(f"cannot make {name}: {error}") from None
    task = type(env.unwrapped)
    if not issubclass(task, MiniGridEnv):
        raise BadInput(f"{name} is not a MiniGrid environment")
    if task.step is not MiniGridEnv.step and task.step not in _PICK_UP_STEPS:
        raise BadInput(
            f"{name} has rules of its own ({task.__name__}.step); a maze ends at a goal or a picked-up target"
        )
    return env


def load(name: str, seeds: Sequence[int]) -> list[Layout]:
    """The level that the environment has after a reset with each seed."""
    layouts = []
    with contextlib.closing(make(name)) as env:
        for seed in seeds:
            try:
                with contextlib.redirect_stdout(io.StringIO()):  # some generators print as they retry
                    env.reset(seed=seed)
            except (gymnasium.error.Error, ImportError, OSError) as error:
                raise BadInput(f"cannot reset {name}: {error}") from None
            layouts.append(_layout(name, env.unwrapped, env.spec.max_episode_steps))
    return layouts


def target_of(task: Any) -> int:
    """The object that a MiniGrid task wants picked up, or NOTHING."""
    if type(task).step in _PICK_UP_STEPS:
        return rules.encode(*task.obj.encode())
    if isinstance(task, envs.FetchEnv):
        return rules.encode(rules.KINDS.index(task.targetType), rules.COLOURS.index(task.targetColor))
    return rules.NOTHING


def _layout(name: str, task: Any, time_limit: int | None) -> Layout:
    size = (task.width, task.height)
    if max(size) > rules.MAX_PLAYED_SIDE:
        raise BadInput(f"{name} is {size[0]}x{size[1]}; the simulator takes up to {rules.MAX_PLAYED_SIDE} cells a side")
    cells = np.array([_cell(name, thing) for thing in task.grid.grid], np.uint16).reshape(size[::-1]).T
    target = target_of(task)
    if target:
        if sum(rules.is_or_holds(cell, target) for cell in cells.ravel().tolist()) != 1:
            raise BadInput(f"{name} has rules of its own: only one of several objects that look alike is its target")
    elif not (cells & rules.KIND_BITS == rules.GOAL).any():
        raise BadInput(f"{name} has rules of its own: it has neither a goal nor a target")
    agent = (int(task.agent_pos[0]), int(task.agent_pos[1]), int(task.agent_dir))
    max_steps = min(task.max_steps, time_limit) if time_limit else task.max_steps
    return Layout(size, cells.tobytes(), agent, target, max_steps, frame=size, origin=name)


def _cell(name: str, thing: Any) -> int:
    if thing is None:
        return rules.EMPTY
    contents = _cell(name, thing.contains) if thing.contains else rules.NOTHING
    is_usual = type(thing) is _CLASSES.get(thing.type)
    # A box holds nothing, or one object with nothing inside it.
    has_legal_contents = not contents or (rules.kind_of(contents) in rules.PORTABLE and not rules.contents_of(contents))
    if not (is_usual and has_legal_contents):
        raise BadInput(f"{name} has rules of its own: mazes have no such {type(thing).__name__}")
    kind, colour, state = thing.encode()
    return rules.encode(kind, colour, state, contents)


class Upstream(MiniGridEnv):  # type: ignore[misc]
    """One of our levels, stepped by the `minigrid` package."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        super().__init__(MissionSpace(lambda: "solve the maze"), None, *layout.size, max_steps=layout.max_steps)

    def _gen_grid(self, width: int, height: int) -> None:
        for (x, y), cell in np.ndenumerate(self.layout.cells):
            self.grid.set(x, y, _object(int(cell)))
        self.agent_pos = self.layout.agent[:2]
        self.agent_dir = self.layout.agent[2]

    def step(self, action: int) -> Any:
        observation, reward, terminated, truncated, info = super().step(action)
        if self.carrying and rules.encode(*self.carrying.encode()) == self.layout.target:
            reward = self._reward()
            terminated = True
        return observation, reward, terminated, truncated, info


def _object(cell: int) -> Any:
    kind, colour, state, contents = rules.decode(cell)
    thing = objects.WorldObj.decode(kind, colour, state)
    if contents:
        thing.contains = _object(contents)
    return thing
