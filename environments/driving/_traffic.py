"""Everything but the agent, for many episodes at once: lights, cars that follow IDM, and pedestrians."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules
from ._layout import ROUTE, Actor, Junction, Town, directions
from ._perception import Agent, Others

# The Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000).
_ACCELERATION, _COMFORT, _MIN_GAP, _HEADWAY = 2.0, 3.0, 2.0, 1.2
_HARD_STOP = 5.0
_NOBODY = Actor(ROUTE, 0, 0, 1, math.inf)
_NOWHERE = Junction(math.inf, 0, 0, 0, 0, 0, 1)


class Traffic:
    """Arrays have a row an episode, and a column an actor or a junction. Indexing it keeps some of the rows."""

    def __init__(self, towns: Sequence[Town]) -> None:
        paths = [path for town in towns for path in town.paths]
        self._shared = np.concatenate(paths), np.concatenate([directions(path) for path in paths])
        firsts = np.cumsum([0, *map(len, paths)])[:-1]
        own = np.cumsum([0, *(len(town.paths) for town in towns)])[:-1]
        actors, junctions = _padded([t.actors for t in towns], _NOBODY), _padded([t.junctions for t in towns], _NOWHERE)
        columns = np.array([[actor[:-1] for actor in row] for row in actors], np.float64).transpose(2, 0, 1).copy()
        path, self.along, self.end, self.wanted, self.trigger, self.delay, walks, *stop, junction = columns
        self.path, self.walks, self.junction = path.astype(int), walks > 0, junction.astype(int)
        self._stop_at, self._stop_left = stop
        self._first, self.route_first = firsts[own[:, None] + self.path], firsts[own]
        lights = np.array([[junction[:5] for junction in row] for row in junctions]).transpose(2, 0, 1).copy()
        self.line, self.turn, self.green, self.red, self._offset = lights
        self.lines = np.full((*self.path.shape, self.line.shape[1]), np.inf)
        self.on_cross_road = np.zeros(self.lines.shape, np.bool_)
        for row, cast in enumerate(actors):
            for column, actor in enumerate(cast):
                for number, where, cross in actor.lines:
                    self.lines[row, column, number], self.on_cross_road[row, column, number] = where, cross
        self.due = np.full(self.path.shape, np.inf)  # when each sets off
        self.speed = np.zeros(self.path.shape)
        self.moving = np.zeros(self.path.shape, np.bool_)  # it has set off, and not yet left
        self._settle(0.0, np.full(len(towns), rules.START))

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Traffic":
        vars(self).update({name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)})
        return self

    def at(self, indices: NDArray[np.int64]) -> tuple[Any, Any]:
        """Points of the paths, and their directions."""
        return self._shared[0][indices], self._shared[1][indices]

    @property
    def others(self) -> Others:
        return Others(self.position, self.direction, self.speed, self.walks, self.present)

    def step(self, time: float, agent: Agent) -> None:
        """Up to `time`. `agent` is as it was a step before."""
        if self.moving.any():
            acceleration = self._acceleration(agent)
            beside = (self.position - agent.position[:, None]) * agent.direction.conj()[:, None]
            # Nobody walks into a car that stands in their way.
            barred = (abs(beside.real) < rules.LENGTH / 2 + rules.WALKER) & (abs(beside.imag) < 2.5)
            walking = self.wanted * ~(barred & (agent.speed < 2)[:, None])
            speed = np.where(self.walks, walking, np.maximum(0, self.speed + rules.DT * acceleration)) * self.moving
            self.along = np.minimum(self.along + rules.DT * (self.speed + speed) / 2, self.end)
            self.speed = speed
        self._settle(time, agent.along)

    def _settle(self, time: float, agent: NDArray[np.float64]) -> None:
        self.due = np.minimum(self.due, np.where(agent[:, None] >= self.trigger, time + self.delay, np.inf))
        left = self.along < self.end
        moving = left & (self.due <= time + 1e-9)
        self.speed = np.where(moving & ~self.moving, self.wanted, self.speed) * moving
        self.moving, self.present = moving, moving | (left & self.walks)
        whole = self.along.astype(int)
        point, self.direction = self.at(self._first + whole)
        self.position = point + self.direction * (self.along - whole)
        cycle = self.green + rules.YELLOW_SECONDS + self.red
        self.until_red = self.green + rules.YELLOW_SECONDS - (time + self._offset) % cycle
        self.colour = (self.green > 0) * (1 + (self.until_red <= rules.YELLOW_SECONDS) + (self.until_red <= 0) * 1)
        self.cross_green = (-self.until_red >= rules.ALL_RED[0]) & (-self.until_red < self.red - rules.ALL_RED[1])

    def _acceleration(self, agent: Agent) -> NDArray[np.float64]:
        """Each car heeds whatever ahead of it calls for the hardest braking."""
        acceleration, (episodes, width) = np.zeros(self.speed.shape), self.speed.shape
        if not len(rows := (cars := (self.moving & ~self.walks).nonzero())[0]):
            return acceleration
        speed, along = self.speed[cars], self.along[cars]
        go = np.where(self.on_cross_road[cars], self.cross_green[rows], self.colour[rows] == rules.GREEN)
        gaps = self.lines[cars] - (along + rules.LENGTH / 2)[:, None]
        pressure = _pressure(speed, np.where(~go & (gaps > speed[:, None] ** 2 / 12), gaps, np.inf).min(axis=1), speed)
        # Pairs of a car and something else that moves. The agents come after all the actors.
        car, column = self.moving[rows].nonzero()
        other = np.concatenate([rows[car] * width + column, episodes * width + rows])
        car = np.concatenate([car, np.arange(len(rows))])

        def theirs(actors: NDArray[Any], agents: NDArray[Any]) -> Any:
            return np.concatenate([actors.ravel(), agents])[other]

        facing, pace = self.direction[cars].conj()[car], theirs(self.speed, agent.speed)
        ahead = (theirs(self.position, agent.position) - self.position[cars][car]) * facing
        alike = (theirs(self.direction, agent.direction) * facing).real
        same_lane = theirs(self.path, np.where(abs(agent.offset) < 2.5, ROUTE, -1)) == self.path[cars][car]
        # Cars give way to what moves across their path, but not to the agent, who must give way to them.
        crossing = (pace > 0.5) & (alike > -0.5) & (other < episodes * width)
        in_the_way = (abs(ahead.imag) < 2.2) & (ahead.real < 25) & ((alike > 0.8) | crossing)
        distance = np.where(same_lane, theirs(self.along, agent.along) - along[car], ahead.real)
        gap = np.where((same_lane | in_the_way) & (distance > 1), distance - rules.LENGTH, np.inf)
        np.maximum.at(pressure, car, _pressure(speed[car], gap, speed[car] - pace * np.where(same_lane, 1, alike)))
        stopping = (along >= self._stop_at[cars]) & (self._stop_left[cars] >= 0)
        self._stop_left[cars] -= rules.DT * (stopping & (speed == 0))
        wanted = _ACCELERATION * (1 - (speed / self.wanted[cars]) ** 4 - pressure)
        acceleration[cars] = np.maximum(np.where(stopping, np.minimum(wanted, -_HARD_STOP), wanted), -rules.BRAKE)
        return acceleration


def _pressure(speed: NDArray[np.float64], gap: NDArray[np.float64], closing: NDArray[np.float64]) -> Any:
    """IDM's interaction term."""
    wanted = _MIN_GAP + np.maximum(0, speed * (_HEADWAY + closing / (2 * math.sqrt(_ACCELERATION * _COMFORT))))
    return (wanted / np.maximum(gap, 0.1)) ** 2


def _padded(rows: Sequence[list[Any]], filler: Any) -> list[list[Any]]:
    width = max(1, *map(len, rows))
    return [row + [filler] * (width - len(row)) for row in rows]
