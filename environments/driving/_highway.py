"""highway-env's continuous intersection, with our observations and actions: a simulator that we did not write."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from coevo.errors import BadInput

from . import _rules as rules
from ._layout import directions
from ._observer import observations
from ._perception import Agent, Others, locate, perceive
from ._simulator import HIT_CAR, OFF_ROAD

NAME, SECONDS = "intersection-v1", 13
_EXIT = 25  # how far along its exit a car has arrived, by the task's own rule


@dataclass(frozen=True)
class Reset:
    seed: int


def require() -> None:
    try:
        import highway_env  # noqa: F401 (registers its ids)
    except ImportError:
        raise BadInput(f"{NAME} needs the extra `highway`: in a clone, run pip install -e '.[highway]'") from None


class Intersection(gymnasium.Env[Any, Any]):
    """Its y points down, so the scene is conjugated. Its traffic, dynamics and time limit are untouched."""

    def __init__(self) -> None:
        require()
        # It decides once a second, and may add a car each time. We decide more often, and keep the cars a second.
        config = {"policy_frequency": round(1 / rules.DT), "spawn_probability": 0.6 * rules.DT, "duration": SECONDS}
        with warnings.catch_warnings(action="ignore"):  # about newer versions of the id
            made = gymnasium.make(NAME, config=config, render_mode="rgb_array", disable_env_checker=True)
        self._task: Any = made.unwrapped
        self.render_mode = "rgb_array"

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        task = self._task
        task.reset(seed=seed)
        lanes = [task.road.network.get_lane((*ends, 0)) for ends in (("o0", "ir0"), ("ir0", "il1"), ("il1", "o1"))]
        starts = np.cumsum([0, *(lane.length for lane in lanes)])
        own = starts.searchsorted(metres := np.arange(int(starts[-1])), "right") - 1
        self._route = np.array([_point(lanes[i].position(s - starts[i], 0)) for i, s in zip(own, metres, strict=True)])
        self._ways, self._line, self._length = directions(self._route), starts[1], starts[2] + _EXIT
        self._along = np.array([lanes[0].local_coordinates(task.vehicle.position)[0]])
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        task, (steer, throttle, brake) = self._task, map(float, action)
        car, ranges = task.vehicle, task.action_type
        acceleration = max(rules.THROTTLE * throttle - rules.BRAKE * brake, -car.speed / rules.DT)  # never reverse
        angle = math.atan(math.tan(rules.MAX_STEER * steer) * car.LENGTH / rules.WHEELBASE)  # for the same curvature
        theirs = np.array([acceleration / ranges.acceleration_range[1], -angle / ranges.steering_range[1]])
        _, reward, terminated, truncated, _ = task.step(theirs.clip(-1, 1))
        observation = self._observe()
        astray = not car.on_road or abs(observation["offset"]) > 2 * rules.LANE
        reason = HIT_CAR if car.crashed else OFF_ROAD if astray else ""
        info = {"is_success": terminated and not reason, "reason": reason, "progress": self._along[0] / self._length}
        return observation, reward, terminated or astray, truncated, info

    def render(self) -> Any:
        return self._task.render()

    def close(self) -> None:
        self._task.close()

    def _at(self, indices: Any) -> tuple[Any, Any]:
        return self._route[indices], self._ways[indices]

    def _observe(self) -> Any:
        car, first = self._task.vehicle, np.zeros(1, np.int64)
        cars = [car, *(other for other in self._task.road.vehicles if other is not car)]
        position, speed = np.array([_point(each.position) for each in cars]), np.array([each.speed for each in cars])
        direction = np.exp(-1j * np.array([each.heading for each in cars]))
        self._along, offset = locate(self._at, first, self._along, position[:1])
        agent = Agent(position[:1], direction[:1], speed[:1], -np.array([car.yaw_rate]), self._along, offset)
        present = np.arange(len(cars))[None] > 0
        others = Others(position[None], direction[None], speed[None], np.zeros_like(present), present)
        gap = self._line - self._along[0] - rules.LENGTH / 2
        junction = {"junction_distance": gap, "turn": 1} if 0 <= gap <= rules.SIGHT else {}
        rest = {"remaining": self._length - self._along, "time_left": SECONDS - self._task.time}
        return observations(perceive(self._at, first, agent, others, **junction, **rest))[0]


def _point(position: Any) -> complex:
    return complex(position[0], -position[1])
