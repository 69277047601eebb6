"""highway-env's continuous intersection, with our observations and actions: a simulator that we did not write."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from coevo.errors import BadInput

from . import _rules as rules
from ._observer import observations
from ._perception import Agent, Others, locate, perceive
from ._simulator import HIT_CAR, OFF_ROAD
from ._town import directions

NAME = "intersection-v1"
SECONDS = 13  # its time limit
_LANES = (("o0", "ir0"), ("ir0", "il1"), ("il1", "o1"))  # of the route: the approach, the left turn and the exit
# Its 15 steps a second are too few for its bicycle model, whose yaw then diverges between 1 and 3.7 m/s.
_SUBSTEPS = 4
_EXIT = 25  # how far along its exit a car has arrived, by the task's own rule


@dataclass(frozen=True)
class Reset:
    """A level of the intersection: the seed that it is reset with."""

    seed: int


def require() -> None:
    """Import highway-env, or raise BadInput."""
    try:
        import highway_env  # noqa: F401 (registers its ids)
    except ImportError:
        raise BadInput(f"{NAME} needs the extra `highway`: in a clone, run pip install -e '.[highway]'") from None


class Intersection(gymnasium.Env[Any, Any]):
    """The task with its traffic, model of a car and time limit untouched. Its y points down, so we mirror it."""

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
        task.vehicle.step = partial(_in_substeps, task.vehicle.step)
        lanes = [task.road.network.get_lane((*ends, 0)) for ends in _LANES]
        starts = np.cumsum([0, *(lane.length for lane in lanes)])
        points = []
        for metre in np.arange(int(starts[-1])):
            lane = starts.searchsorted(metre, "right") - 1
            points.append(_point(lanes[lane].position(metre - starts[lane], 0)))
        self._route = np.array(points)
        self._directions = directions(self._route)
        self._stop_line = starts[1]
        self._length = starts[2] + _EXIT
        self._along = np.array([lanes[0].local_coordinates(task.vehicle.position)[0]])
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        car = self._task.vehicle
        _, reward, terminated, truncated, _ = self._task.step(self._their_action(action))
        observation = self._observe()
        astray = not car.on_road or abs(observation["offset"]) > 2 * rules.LANE
        reason = ""
        if car.crashed:
            reason = HIT_CAR
        elif astray:
            reason = OFF_ROAD
        info = {"is_success": terminated and not reason, "reason": reason, "progress": self._along[0] / self._length}
        return observation, reward, terminated or astray, truncated, info

    def render(self) -> Any:
        return self._task.render()

    def close(self) -> None:
        self._task.close()

    def _their_action(self, action: Any) -> Any:
        steer, throttle, brake = map(float, action)
        car = self._task.vehicle
        ranges = self._task.action_type
        acceleration = max(rules.THROTTLE * throttle - rules.BRAKE * brake, -car.speed / rules.DT)  # never reverse
        angle = math.atan(math.tan(rules.MAX_STEER * steer) * car.LENGTH / rules.WHEELBASE)  # for the same curvature
        return np.array([acceleration / ranges.acceleration_range[1], -angle / ranges.steering_range[1]]).clip(-1, 1)

    def _lookup(self, indices: Any) -> tuple[Any, Any]:
        return self._route[indices], self._directions[indices]

    def _observe(self) -> Any:
        agents_car = self._task.vehicle
        cars = [agents_car, *(car for car in self._task.road.vehicles if car is not agents_car)]
        position = np.array([_point(car.position) for car in cars])
        direction = np.exp(-1j * np.array([car.heading for car in cars]))
        speed = np.array([car.speed for car in cars])
        route_starts = np.zeros(1, np.int64)
        self._along, offset = locate(self._lookup, route_starts, self._along, position[:1])
        agent = Agent(position[:1], direction[:1], speed[:1], -np.array([agents_car.yaw_rate]), self._along, offset)
        present = np.arange(len(cars))[None] > 0  # all but the agent's
        others = Others(position[None], direction[None], speed[None], np.zeros_like(present), present)
        given = {"remaining": self._length - self._along, "time_left": SECONDS - self._task.time}
        gap = self._stop_line - self._along[0] - rules.LENGTH / 2
        if 0 <= gap <= rules.SIGHT:
            given |= {"junction_distance": gap, "turn": rules.TURNS["left"]}
        return observations(perceive(self._lookup, route_starts, agent, others, **given))[0]


def _in_substeps(step: Callable[[float], None], seconds: float) -> None:
    for _ in range(_SUBSTEPS):
        step(seconds / _SUBSTEPS)


def _point(position: Any) -> complex:
    return complex(position[0], -position[1])
