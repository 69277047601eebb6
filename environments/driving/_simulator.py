"""Many drives stepped together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.sandbox import Controls, Observer

from ..levels.batch import WON, Batch, Picture
from ..levels.codec import with_live
from ..levels.episodes import Play
from . import _drawing
from . import _rules as rules
from ._layout import Layout
from ._observer import observe
from ._perception import Agent, Others, locate, perceive
from ._traffic import Traffic

# Why a drive was lost.
OFF_ROAD = "left the road"
HIT_CAR = "hit a car"
HIT_WALKER = "hit a pedestrian"
RAN_RED = "ran a red light"
STOOD_STILL = "stood still with nothing to wait for"

_HALF_CAR = rules.LENGTH / 2
_STALL_SECONDS = 3


class Simulator(Batch):
    """Moves the agents' cars and the traffic, and judges each drive.

    Attributes:
        agent: The agents' cars, by row.
        traffic: Everything else that moves, by row.
    """

    def __init__(self, layouts: Sequence[Layout], controls: Controls, play: Play) -> None:
        self._towns = [layout.town for layout in layouts]
        super().__init__([town.steps for town in self._towns], controls, play)
        count = len(layouts)
        self.traffic = Traffic(self._towns)
        self.agent = Agent(
            position=np.full(count, complex(rules.START)),
            direction=np.ones(count, np.complex128),
            speed=np.full(count, rules.START_SPEED),
            yaw_rate=np.zeros(count),
            along=np.full(count, rules.START),
            offset=np.zeros(count),
        )
        self._route_lengths = np.array([town.length for town in self._towns])
        self._idle_steps = np.zeros(count)

    def observer(self) -> Observer:
        return observe

    def message(self) -> bytes:
        return with_live(self.episodes, self.seen().tobytes())

    def next_junction(self) -> tuple[tuple[Any, Any], Any]:
        """Its index in the traffic's arrays, and the distance from the front bumper to its line: infinite if none."""
        gaps = self.traffic.line - (self.agent.along + _HALF_CAR)[:, None]
        gaps[gaps < 0] = np.inf
        index = np.arange(len(gaps)), gaps.argmin(axis=1)
        return index, gaps[index]

    def seen(self) -> NDArray[np.float64]:
        """The observations, as a row of numbers each."""
        traffic = self.traffic
        index, gap = self.next_junction()
        in_sight = gap <= rules.SIGHT
        return perceive(
            traffic.lookup,
            traffic.route_starts,
            self.agent,
            traffic.others,
            light=np.where(in_sight, traffic.colour[index], rules.NO_LIGHT),
            junction_distance=np.where(in_sight, gap, rules.NOTHING),
            turn=np.where(in_sight, traffic.turn[index], 0.0),
            remaining=self._route_lengths - self.agent.along,
            time_left=(self.limits - self.steps) * rules.DT,
        )

    def advance(self, actions: Any) -> dict[int, str]:
        traffic = self.traffic
        before = self.agent
        agent = self._driven(before, actions)
        self.agent = agent
        lines = traffic.line - _HALF_CAR
        crossed = (before.along[:, None] <= lines) & (agent.along[:, None] > lines)
        ran_red = crossed & (traffic.colour == rules.RED)  # by the lights that the driver saw
        traffic.step(self.steps * rules.DT, before)
        hits = collisions(agent, traffic.others)
        endings = {  # a later one overrules an earlier one
            WON: agent.along >= self._route_lengths,
            OFF_ROAD: (abs(agent.offset - rules.LANE / 2) > rules.LANE) | (agent.along < 0),
            RAN_RED: ran_red.any(axis=1),
            HIT_CAR: hits.any(axis=1),
            HIT_WALKER: (hits & traffic.walks).any(axis=1),
        }
        if self.play.cut_stalls:  # the clock is part of the observation, so no state ever repeats
            self._idle_steps = np.where((agent.speed == 0) & self._nothing_to_wait_for(), self._idle_steps + 1, 0)
            endings[STOOD_STILL] = self._idle_steps * rules.DT > _STALL_SECONDS
        return {row: reason for reason, ended in endings.items() for row in ended.nonzero()[0].tolist()}

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        super().keep_rows(kept)
        self.traffic.keep_rows(kept)
        self.agent = Agent(*(field[kept] for field in self.agent))
        self._route_lengths = self._route_lengths[kept]
        self._idle_steps = self._idle_steps[kept]

    def progress(self, row: int) -> float:
        return float(np.clip(self.agent.along[row] / self._route_lengths[row], 0, 0.99))

    def picture(self) -> Picture:
        return _drawing.around_agent(self._towns[self.episodes.item(0)], self.traffic, self.agent)

    def _driven(self, car: Agent, actions: Any) -> Agent:
        """The cars a step later. Each is a kinematic bicycle, measured at its centre."""
        steer, throttle, brake = np.asarray(actions, np.float64).T
        speed = (car.speed + rules.DT * (rules.THROTTLE * throttle - rules.BRAKE * brake)).clip(0, rules.TOP_SPEED)
        mean_speed = (car.speed + speed) / 2
        # `slip` is the sine of the slip angle. Beyond its grip a car turns less than the wheels ask for.
        max_slip = rules.GRIP * rules.WHEELBASE / 2 / np.maximum(mean_speed, 1) ** 2
        slip = np.sin(np.arctan(np.tan(rules.MAX_STEER * steer) / 2)).clip(-max_slip, max_slip)
        yaw_rate = mean_speed * slip / (rules.WHEELBASE / 2)
        half_turn = np.exp(0.5j * rules.DT * yaw_rate)
        course = car.direction * half_turn * (np.sqrt(1 - slip**2) + 1j * slip)
        position = car.position + rules.DT * mean_speed * course
        direction = car.direction * half_turn**2
        along, offset = locate(self.traffic.lookup, self.traffic.route_starts, car.along, position)
        return Agent(position, direction, speed, yaw_rate, along, offset)

    def _nothing_to_wait_for(self) -> Any:
        traffic = self.traffic
        index, gap = self.next_junction()
        on_their_way = np.isfinite(traffic.due) & (traffic.along < traffic.end)
        may_go = (gap > rules.SIGHT) | (traffic.colour[index] <= rules.GREEN)
        return ~on_their_way.any(axis=1) & may_go


def collisions(agent: Agent, others: Others) -> Any:
    """Which of the others the agent's rectangle overlaps, by the separating axis test."""
    to_agent_frame = agent.direction.conj()[:, None]
    apart = (others.position - agent.position[:, None]) * to_agent_frame
    near = others.present & (abs(apart) < rules.LENGTH + 0.5)
    if not near.any():
        return near
    turned = others.direction * to_agent_frame
    apart_in_their_frame = apart * turned.conj()
    cos = abs(turned.real)
    sin = abs(turned.imag)
    half_length = np.where(others.walks, rules.WALKER, rules.LENGTH) / 2
    half_width = np.where(others.walks, rules.WALKER, rules.WIDTH) / 2
    return (
        near
        & (abs(apart.real) < _HALF_CAR + half_length * cos + half_width * sin)
        & (abs(apart.imag) < rules.WIDTH / 2 + half_length * sin + half_width * cos)
        & (abs(apart_in_their_frame.real) < half_length + _HALF_CAR * cos + rules.WIDTH / 2 * sin)
        & (abs(apart_in_their_frame.imag) < half_width + _HALF_CAR * sin + rules.WIDTH / 2 * cos)
    )
