"""The roads and the actors that follow from a level's calls."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules
from ._level import ACTOR_CALLS, DEADLINE, way_over_junction

Path = NDArray[np.complex128]  # with a point every metre
Calls = tuple[tuple[Any, ...], ...]  # each the name of a method of `Level`, and its arguments

# The first two of a town's paths.
ROUTE = 0
ONCOMING = 1

_BEYOND_FINISH = rules.SIGHT + 12  # the road goes on past the finish, so that there is always some to see
_TRAVEL = {"left": -1j, "right": 1j, "ahead": -1}  # the direction of a car from that side, relative to the route
_USUAL_SPEED = 7  # that the time limit allows for


class Junction(NamedTuple):
    line: float  # the agent's stop line, along the route
    turn: int
    green: float  # in seconds; 0 if it has no lights
    red: float
    offset: float
    centre: complex
    direction: complex  # of the approach


class StopLine(NamedTuple):
    """Where an actor obeys a light."""

    junction: int
    along: float  # the actor's path
    on_cross_road: bool


class Actor(NamedTuple):
    """A car or a pedestrian."""

    path: int
    start: float  # along its path
    end: float
    speed: float
    trigger: float  # it sets off `delay` seconds after the agent is this far along the route
    delay: float = 0.0
    walks: bool = False
    stop_at: float = math.inf
    stop_seconds: float = 0.0
    junction: int = -1  # that a crossing car belongs to
    stop_lines: tuple[StopLine, ...] = ()


class Town(NamedTuple):
    length: float  # of the route
    paths: list[Path]
    junctions: list[Junction]
    actors: list[Actor]
    steps: int  # the time limit


@lru_cache(maxsize=2048)
def build_town(calls: Calls) -> Town:
    """Lay out the roads, place the actors on them, and set the time limit."""
    roads = _Roads(calls)
    actors = [getattr(roads, name)(*arguments) for name, *arguments in calls if name in ACTOR_CALLS]
    deadline = next((arguments for name, *arguments in calls if name == DEADLINE), None)
    if deadline:
        seconds, speed = deadline
        seconds += roads.length / speed if speed else 0
    else:
        seconds = _usual_seconds(roads.length, roads.junctions, actors)
    steps = max(1, round(min(seconds, rules.MAX_SECONDS) / rules.DT))
    return Town(roads.length, roads.paths, roads.junctions, actors, steps)


def directions(path: Path) -> Path:
    """The direction from each point to the next. The last point keeps the one before it."""
    steps = np.diff(path)
    return np.append(steps / abs(steps), steps[-1] / abs(steps[-1]))


class _Roads:
    """A level's roads. For each of `Level`'s calls that adds an actor, the method of that name makes the actor."""

    def __init__(self, calls: Calls) -> None:
        pieces, junction_calls = _pieces(calls)
        lengths, curvatures = np.array([*pieces, (_BEYOND_FINISH, 0)]).T
        starts = np.append(0, lengths.cumsum())  # of each piece, and then the end of the last
        start_headings = np.append(0, (lengths * curvatures).cumsum())
        headings = np.interp(np.arange(int(starts[-1])) + 0.5, starts, start_headings)
        route = np.append(0, np.exp(1j * headings).cumsum())

        other_lane = (route + 1j * rules.LANE * directions(route))[::-1]
        self._along_other_lane = np.append(0, abs(np.diff(other_lane)).cumsum())  # at each of those points
        oncoming = np.interp(np.arange(int(self._along_other_lane[-1])), self._along_other_lane, other_lane)

        self.length: float = starts.item(-2)
        self.paths: list[Path] = [route, oncoming]
        self.junctions = [_junction(route, starts.item(piece), turn, light) for piece, turn, light in junction_calls]
        self._with_lights = {number: junction for number, junction in enumerate(self.junctions) if junction.green}

    def lead_car(self, at: float, speed: float, distance: float, stop: Sequence[float] | None, trigger: float) -> Actor:
        after, seconds = (math.inf, 0) if stop is None else stop
        end = min(at + distance, len(self.paths[ROUTE]) - 2)
        lines = tuple(StopLine(number, junction.line, False) for number, junction in self._with_lights.items())
        return Actor(ROUTE, at, end, speed, at - trigger, stop_at=at + after, stop_seconds=seconds, stop_lines=lines)

    def oncoming_car(self, at: float, speed: float, trigger: float) -> Actor:
        lines = []
        for number, junction in self._with_lights.items():
            # It comes in where the route leaves the junction, which after a turn is on the cross road.
            length, _ = way_over_junction(junction.turn)
            lines.append(StopLine(number, self._opposite(junction.line + length), junction.turn != 0))
        end = len(self.paths[ONCOMING]) - 2
        return Actor(ONCOMING, self._opposite(at), end, speed, at - trigger, stop_lines=tuple(lines))

    def crossing_car(self, number: int, side: str, speed: float, trigger: float, delay: float, runs_red: bool) -> Actor:
        junction = self.junctions[number]
        reach = rules.BOX + rules.ARM
        way = junction.direction * _TRAVEL[side]
        path = self._add_path(junction.centre + way * (np.arange(-reach, reach + 2) - 0.5j * rules.LANE))
        obeys_lights = junction.green and not runs_red
        lines = (StopLine(number, float(rules.ARM), side != "ahead"),) if obeys_lights else ()
        return Actor(path, 0, 2 * reach, speed, junction.line - trigger, delay, junction=number, stop_lines=lines)

    def pedestrian(self, at: float, side: str, speed: float, trigger: float) -> Actor:
        route = self.paths[ROUTE]
        point = route[round(at)]
        ahead = route[round(at) + 1] - point
        offsets = np.arange(-3.0, 9.0) if side == "right" else np.arange(7.0, -5, -1)  # from pavement to pavement
        path = self._add_path(point + 1j * ahead * offsets)
        return Actor(path, 0, 10, speed, at - trigger, walks=True)

    def _add_path(self, path: Any) -> int:
        self.paths.append(path)
        return len(self.paths) - 1

    def _opposite(self, at: float) -> float:
        """The distance along the oncoming lane that lies beside this distance along the route."""
        return float(self._along_other_lane[-1 - round(at)])


def _pieces(calls: Calls) -> tuple[list[tuple[float, float]], list[tuple[int, int, Any]]]:
    """The route as pieces with a length and a curvature; and for each junction its middle piece, turn and light."""
    pieces = [(rules.LEAD_IN, 0.0)]
    junctions = []
    for call in calls:
        match call:
            case "straight", length:
                pieces.append((length, 0))
            case "bend", degrees, radius:
                pieces.append((abs(math.radians(degrees)) * radius, math.copysign(1 / radius, degrees)))
            case "junction", turn, light:
                junctions.append((len(pieces) + 1, rules.TURNS[turn], light))
                pieces += [(rules.ARM, 0), way_over_junction(rules.TURNS[turn]), (rules.ARM, 0)]
    return pieces, junctions


def _junction(route: Path, line: float, turn: int, light: Sequence[float] | None) -> Junction:
    green, red, offset = (0.0, 0.0, 0.0) if light is None else light
    before = int(line) - 1  # a point on the straight approach
    ahead = complex(route[before] - route[before - 1])
    centre = complex(route[before]) + ahead * complex(1 + line % 1 + rules.BOX, rules.LANE / 2)
    return Junction(line, turn, green, red, offset, centre, ahead)


def _usual_seconds(length: float, junctions: list[Junction], actors: list[Actor]) -> float:
    """The route at the usual speed, and an allowance for each thing that can hold the agent up."""
    at_lights = sum(junction.red + rules.YELLOW_SECONDS + 2 for junction in junctions if junction.green)
    seconds = 1.5 + length / _USUAL_SPEED + at_lights
    for actor in actors:
        if actor.walks:
            seconds += 1.5 + 6 / actor.speed
        elif actor.path == ROUTE:
            following = (min(actor.end, length) - actor.start) * max(0.0, 1 / actor.speed - 1 / _USUAL_SPEED)
            standing = actor.stop_seconds + 3 if math.isfinite(actor.stop_at) else 0.0
            seconds += 1.25 * following + standing
    for number in range(len(junctions)):
        cars = [actor for actor in actors if actor.junction == number]
        # A car that obeys the cross road's lights crosses while the agent waits at them anyway.
        in_the_way = [car for car in cars if not any(line.on_cross_road for line in car.stop_lines)]
        seconds += max((car.delay + 50 / car.speed for car in in_the_way), default=0)
    return seconds
