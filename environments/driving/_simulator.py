"""Many drives stepped together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.sandbox.host import Controls, Observer

from ..levels.batch import WON, Batch, Picture
from ..levels.codec import with_live
from ..levels.domain import Play
from . import _drawing
from . import _rules as rules
from ._layout import Layout, town_of
from ._observer import observe
from ._perception import Agent, Others, locate, perceive
from ._traffic import Traffic

_HALF = rules.LENGTH / 2
OFF_ROAD, HIT_CAR, HIT_WALKER, RAN_RED = "left the road", "hit a car", "hit a pedestrian", "ran a red light"


class Simulator(Batch):
    by_row = ("traffic", "lengths", "_position", "_direction", "_speed", "_yaw_rate", "_along", "_offset", "_idle")

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play) -> None:
        self._towns, count = [town_of(layout) for layout in layouts], len(layouts)
        super().__init__([town.steps for town in self._towns], controls, play)
        self.traffic, self.lengths = Traffic(self._towns), np.array([town.length for town in self._towns])
        self._position, self._direction = np.full(count, complex(rules.START)), np.ones(count, np.complex128)
        self._speed, self._along = np.full(count, rules.START_SPEED), np.full(count, rules.START)
        self._yaw_rate, self._offset, self._idle = np.zeros((3, count))

    @property
    def agent(self) -> Agent:
        return Agent(self._position, self._direction, self._speed, self._yaw_rate, self._along, self._offset)

    def observer(self) -> Observer:
        return observe

    def message(self) -> bytes:
        return with_live(self.episodes, self.seen().tobytes())

    def next_junction(self) -> tuple[tuple[Any, Any], Any]:
        """Its index in the traffic's arrays, and the distance from the front bumper to its line."""
        gaps = self.traffic.line - (self._along + _HALF)[:, None]
        gaps[gaps < 0] = np.inf
        index = np.arange(len(gaps)), gaps.argmin(axis=1)
        return index, gaps[index]

    def seen(self) -> NDArray[np.float64]:
        traffic, (index, gap) = self.traffic, self.next_junction()
        return perceive(
            traffic.at,
            traffic.route_first,
            self.agent,
            traffic.others,
            light=traffic.colour[index] * (in_sight := gap <= rules.SIGHT),
            junction_distance=np.where(in_sight, gap, rules.NOTHING),
            turn=traffic.turn[index] * in_sight + 0.0,
            remaining=self.lengths - self._along,
            time_left=(self.limits - self.steps) * rules.DT,
        )

    def advance(self, actions: Any) -> dict[int, str]:
        steer, throttle, brake = np.asarray(actions, np.float64).T
        traffic, before = self.traffic, self.agent
        speed = (before.speed + rules.DT * (rules.THROTTLE * throttle - rules.BRAKE * brake)).clip(0, rules.TOP_SPEED)
        mean = (before.speed + speed) / 2
        # A kinematic bicycle, measured at its centre. Beyond its grip it turns less than the wheels ask for.
        most = rules.GRIP * rules.WHEELBASE / 2 / np.maximum(mean, 1) ** 2
        slip = np.sin(np.arctan(np.tan(rules.MAX_STEER * steer) / 2)).clip(-most, most)
        self._speed, self._yaw_rate = speed, mean * slip / (rules.WHEELBASE / 2)
        half_turn = np.exp(0.5j * rules.DT * self._yaw_rate)
        course = before.direction * half_turn * (np.sqrt(1 - slip**2) + 1j * slip)
        self._position, self._direction = before.position + rules.DT * mean * course, before.direction * half_turn**2
        self._along, self._offset = locate(traffic.at, traffic.route_first, before.along, self._position)
        line = traffic.line - _HALF
        ran = (before.along[:, None] <= line) & (self._along[:, None] > line) & (traffic.colour == rules.RED)
        traffic.step(self.steps * rules.DT, before)
        hits = collisions(self.agent, traffic.others)
        endings = {
            WON: self._along >= self.lengths,
            OFF_ROAD: (abs(self._offset - rules.LANE / 2) > rules.LANE) | (self._along < 0),
            RAN_RED: ran.any(axis=1),
            HIT_CAR: hits.any(axis=1),
            HIT_WALKER: (hits & traffic.walks).any(axis=1),
        }
        if self._play.cut_stalls:
            self._idle = np.where((speed == 0) & self._nothing_to_wait_for(), self._idle + 1, 0)
            endings["stood still with nothing to wait for"] = self._idle * rules.DT > 3
        return {row: reason for reason, ended in endings.items() for row in ended.nonzero()[0].tolist()}

    def _nothing_to_wait_for(self) -> Any:
        traffic, (index, gap) = self.traffic, self.next_junction()
        coming = np.isfinite(traffic.due) & (traffic.along < traffic.end)
        return ~coming.any(axis=1) & ((gap > rules.SIGHT) | (traffic.colour[index] <= rules.GREEN))

    def progress(self, row: int) -> float:
        return float(np.clip(self._along[row] / self.lengths[row], 0, 0.99))

    def picture(self) -> Picture:
        return _drawing.around(self._towns[self.episodes.item(0)], self.traffic, self.agent)


def collisions(agent: Agent, others: Others) -> Any:
    """Which of the others the agent's rectangle overlaps: those that no side of either separates from it."""
    facing = agent.direction.conj()[:, None]
    apart = (others.position - agent.position[:, None]) * facing
    if not (near := others.present & (abs(apart) < rules.LENGTH + 0.5)).any():
        return near
    turned = others.direction * facing
    theirs, cos, sin = apart * turned.conj(), abs(turned.real), abs(turned.imag)
    length, width = (np.where(others.walks, rules.WALKER, size) / 2 for size in (rules.LENGTH, rules.WIDTH))
    return (
        near
        & (abs(apart.real) < _HALF + length * cos + width * sin)
        & (abs(apart.imag) < rules.WIDTH / 2 + length * sin + width * cos)
        & (abs(theirs.real) < length + _HALF * cos + rules.WIDTH / 2 * sin)
        & (abs(theirs.imag) < width + _HALF * sin + rules.WIDTH / 2 * cos)
    )
