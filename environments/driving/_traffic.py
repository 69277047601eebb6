"""Everything but the agent, for many episodes at once: lights, cars that follow IDM, and pedestrians."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules
from ._perception import Agent, Others
from ._town import ROUTE, Actor, Junction, Town, directions

# The Intelligent Driver Model (Treiber, Hennecke and Helbing, 2000).
_ACCELERATION = 2.0
_COMFORTABLE_BRAKING = 3.0
_MIN_GAP = 2.0
_HEADWAY = 1.2

_SUDDEN_BRAKING = 5.0  # of a lead car that is to stop
_BRAKING_FOR_LIGHTS = 6  # a car that would have to brake harder drives on

# These fill the rows of towns that have fewer actors or junctions than others.
_NOBODY = Actor(ROUTE, start=0, end=0, speed=1, trigger=math.inf)
_NOWHERE = Junction(line=math.inf, turn=0, green=0, red=0, offset=0, centre=0, direction=1)


class Traffic:
    """Every array attribute has a row for each episode, and most have a column for each actor or each junction.

    Attributes:
        route_starts: The index for `lookup` of each route's first point.
        along: How far each actor is along its path.
        due: When each actor sets off; infinite until the agent has triggered it.
        moving: Whether each actor has set off, and not yet left.
        present: Whether each actor can be seen and hit. Pedestrians are there before they set off.
        line: Each junction's stop line, along the route.
        colour: Each junction's light for the route.
        until_red: The seconds until that is red; negative while it is.
        cross_green: Whether each junction's cross road has green.
        on_cross_road: By actor and junction, whether the light that it obeys is the cross road's.
    """

    def __init__(self, towns: Sequence[Town]) -> None:
        paths = [path for town in towns for path in town.paths]
        # All paths end to end. A tuple, so that `keep_rows` leaves it alone.
        self._table = np.concatenate(paths), np.concatenate([directions(path) for path in paths])
        path_starts = np.cumsum([0, *map(len, paths)])[:-1]
        first_paths = np.cumsum([0, *(len(town.paths) for town in towns)])[:-1]
        self.route_starts = path_starts[first_paths]

        junctions = _by_field([town.junctions for town in towns], _NOWHERE)
        self.line = np.array(junctions.line, np.float64)
        self.turn = np.array(junctions.turn, np.float64)
        self.green = np.array(junctions.green, np.float64)
        self._red = np.array(junctions.red, np.float64)
        self._offset = np.array(junctions.offset, np.float64)

        actors = _by_field([town.actors for town in towns], _NOBODY)
        self._path = np.array(actors.path)
        self._path_starts = path_starts[first_paths[:, None] + self._path]
        self.along = np.array(actors.start, np.float64)
        self.end = np.array(actors.end, np.float64)
        self._desired_speed = np.array(actors.speed, np.float64)
        self.trigger = np.array(actors.trigger, np.float64)
        self._delay = np.array(actors.delay, np.float64)
        self.walks = np.array(actors.walks)
        self._stop_at = np.array(actors.stop_at, np.float64)
        self._stop_seconds_left = np.array(actors.stop_seconds, np.float64)
        self.junction = np.array(actors.junction)

        self._stop_lines = np.full((*self._path.shape, self.line.shape[1]), np.inf)
        self.on_cross_road = np.zeros(self._stop_lines.shape, np.bool_)
        for row, town in enumerate(towns):
            for column, actor in enumerate(town.actors):
                for line in actor.stop_lines:
                    self._stop_lines[row, column, line.junction] = line.along
                    self.on_cross_road[row, column, line.junction] = line.on_cross_road

        self.due = np.full(self._path.shape, np.inf)
        self.speed = np.zeros(self._path.shape)
        self.moving = np.zeros(self._path.shape, np.bool_)
        self._place_actors(0.0, np.full(len(towns), rules.START))
        self._set_lights(0.0)

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                setattr(self, name, value[kept])

    def lookup(self, indices: NDArray[np.int64]) -> tuple[Any, Any]:
        """Points of the paths, and the directions there."""
        points, ways = self._table
        return points[indices], ways[indices]

    @property
    def others(self) -> Others:
        return Others(self.position, self.direction, self.speed, self.walks, self.present)

    def step(self, time: float, agent: Agent) -> None:
        """Move everything on to `time`. `agent` is as it was a step before."""
        if self.moving.any():
            driving = np.maximum(0, self.speed + rules.DT * self._acceleration(agent))
            speed = np.where(self.walks, self._walking_speed(agent), driving) * self.moving
            self.along = np.minimum(self.along + rules.DT * (self.speed + speed) / 2, self.end)
            self.speed = speed
        self._place_actors(time, agent.along)
        self._set_lights(time)

    def _place_actors(self, time: float, agent_along: NDArray[np.float64]) -> None:
        """Start those that are due, remove those that have arrived, and find everybody's position."""
        triggered = agent_along[:, None] >= self.trigger
        self.due = np.minimum(self.due, np.where(triggered, time + self._delay, np.inf))
        unfinished = self.along < self.end
        moving = unfinished & (self.due <= time + 1e-9)
        setting_off = moving & ~self.moving
        self.speed = np.where(setting_off, self._desired_speed, self.speed) * moving
        self.moving = moving
        self.present = moving | (unfinished & self.walks)
        metre = self.along.astype(int)
        point, self.direction = self.lookup(self._path_starts + metre)
        self.position = point + self.direction * (self.along - metre)

    def _set_lights(self, time: float) -> None:
        cycle = self.green + rules.YELLOW_SECONDS + self._red
        self.until_red = self.green + rules.YELLOW_SECONDS - (time + self._offset) % cycle
        # GREEN, YELLOW and RED are numbered in a row, and NO_LIGHT is 0.
        colour = rules.GREEN + (self.until_red <= rules.YELLOW_SECONDS) + (self.until_red <= 0)
        self.colour = colour * (self.green > 0)
        since_red = -self.until_red
        self.cross_green = (since_red >= rules.ALL_RED_BEFORE) & (since_red < self._red - rules.ALL_RED_AFTER)

    def _walking_speed(self, agent: Agent) -> Any:
        """Nobody walks into a car that stands in their way."""
        from_agent = (self.position - agent.position[:, None]) * agent.direction.conj()[:, None]
        beside_agent = (abs(from_agent.real) < rules.LENGTH / 2 + rules.WALKER) & (abs(from_agent.imag) < 2.5)
        return np.where(beside_agent & (agent.speed < 2)[:, None], 0.0, self._desired_speed)

    def _acceleration(self, agent: Agent) -> NDArray[np.float64]:
        """Each car heeds whatever ahead of it calls for the hardest braking. It also counts down sudden stops."""
        acceleration = np.zeros(self.speed.shape)
        cars: Any = (self.moving & ~self.walks).nonzero()  # their rows and columns
        if not len(cars[0]):
            return acceleration
        speed = self.speed[cars]
        along = self.along[cars]
        interaction = self._interaction_with_lights(cars, speed, along)
        np.maximum.at(interaction, *self._interaction_with_others(cars, speed, along, agent))
        by_model = _ACCELERATION * (1 - (speed / self._desired_speed[cars]) ** 4 - interaction)
        stopping = (along >= self._stop_at[cars]) & (self._stop_seconds_left[cars] >= 0)
        self._stop_seconds_left[cars] -= rules.DT * (stopping & (speed == 0))
        wanted = np.where(stopping, np.minimum(by_model, -_SUDDEN_BRAKING), by_model)
        acceleration[cars] = np.maximum(wanted, -rules.BRAKE)
        return acceleration

    def _interaction_with_lights(self, cars: Any, speed: Any, along: Any) -> Any:
        """For each car, with the nearest line at which it has no green and can still stop."""
        rows = cars[0]
        has_green = np.where(self.on_cross_road[cars], self.cross_green[rows], self.colour[rows] == rules.GREEN)
        gaps = self._stop_lines[cars] - (along + rules.LENGTH / 2)[:, None]
        can_stop = gaps > speed[:, None] ** 2 / (2 * _BRAKING_FOR_LIGHTS)
        gap = np.where(~has_green & can_stop, gaps, np.inf).min(axis=1)
        return _interaction(speed, gap, closing=speed)

    def _interaction_with_others(self, cars: Any, speed: Any, along: Any, agent: Agent) -> tuple[Any, Any]:
        """For each pair of a car and something else that moves: the car's index in `cars`, and their interaction."""
        rows = cars[0]
        car, column = self.moving[rows].nonzero()
        # `other` indexes all the actors, row after row, and then the agents.
        actors_per_row = len(self.speed[0])
        first_agent = self.speed.size
        other = np.concatenate([rows[car] * actors_per_row + column, first_agent + rows])
        car = np.concatenate([car, np.arange(len(rows))])

        def of_other(of_actors: NDArray[Any], of_agents: NDArray[Any]) -> Any:
            return np.concatenate([of_actors.ravel(), of_agents])[other]

        to_car_frame = self.direction[cars].conj()[car]
        other_speed = of_other(self.speed, agent.speed)
        place = (of_other(self.position, agent.position) - self.position[cars][car]) * to_car_frame
        alignment = (of_other(self.direction, agent.direction) * to_car_frame).real  # the cosine between them
        agent_path = np.where(abs(agent.offset) < 2.5, ROUTE, -1)
        same_lane = of_other(self._path, agent_path) == self._path[cars][car]
        # Cars give way to what moves across their path, but not to the agent, who must give way to them.
        crossing = (other_speed > 0.5) & (alignment > -0.5) & (other < first_agent)
        in_the_way = (abs(place.imag) < 2.2) & (place.real < 25) & ((alignment > 0.8) | crossing)
        distance = np.where(same_lane, of_other(self.along, agent.along) - along[car], place.real)
        gap = np.where((same_lane | in_the_way) & (distance > 1), distance - rules.LENGTH, np.inf)
        closing = speed[car] - other_speed * np.where(same_lane, 1, alignment)
        return car, _interaction(speed[car], gap, closing)


def _interaction(speed: NDArray[np.float64], gap: NDArray[np.float64], closing: NDArray[np.float64]) -> Any:
    """IDM's interaction term, for an obstacle `gap` ahead that a car approaches at the speed `closing`."""
    headway = _HEADWAY + closing / (2 * math.sqrt(_ACCELERATION * _COMFORTABLE_BRAKING))
    desired_gap = _MIN_GAP + np.maximum(0, speed * headway)
    return (desired_gap / np.maximum(gap, 0.1)) ** 2


def _by_field(rows: Sequence[list[Any]], filler: Any) -> Any:
    """Rows of named tuples as one named tuple, whose fields are tables. `filler` pads the rows to one length."""
    width = max(1, *map(len, rows))
    padded = [row + [filler] * (width - len(row)) for row in rows]
    fields_of_rows = [zip(*row, strict=True) for row in padded]
    return type(filler)(*zip(*fields_of_rows, strict=True))
