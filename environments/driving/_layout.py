"""A level as the trusted side holds it: the calls that made it, and the roads and actors that follow from them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coevo.errors import Invalid

from ..levels.building import TAMPERED
from . import _rules as rules
from ._level import Level, through

Points = NDArray[np.complex128]
ROUTE, ONCOMING = 0, 1  # the first two paths
_ROADS, _ACTORS = ("straight", "bend", "junction"), ("lead_car", "oncoming_car", "crossing_car", "pedestrian")
_BEYOND = rules.SIGHT + 12  # the road goes on past the finish, so that there is always some to see
_TRAVEL = {"left": -1j, "right": 1j, "ahead": -1}  # of a car from that side, relative to the route


@dataclass(frozen=True)
class Layout:
    calls: tuple[tuple[Any, ...], ...]


class Junction(NamedTuple):
    line: float  # along the route
    turn: int
    green: float  # 0 if it has no lights
    red: float
    offset: float
    centre: complex
    direction: complex  # of the approach


class Actor(NamedTuple):
    path: int
    start: float  # along its path
    end: float
    speed: float
    trigger: float  # along the route
    delay: float = 0.0
    walks: bool = False
    stop_at: float = math.inf
    stop_seconds: float = 0.0
    junction: int = -1  # that a crossing car belongs to
    lines: tuple[tuple[int, float, bool], ...] = ()  # the lights that it obeys: junction, where, on the cross road


class Town(NamedTuple):
    length: float
    paths: list[Points]  # with a point every metre
    junctions: list[Junction]
    actors: list[Actor]
    steps: int  # the time limit


def checked(plain: Any) -> Layout:
    """The level is built again from what the child sent, so that its own checks hold whatever the child did."""
    level = Level()
    try:
        for name, *arguments in plain:
            if name not in _ROADS + _ACTORS:
                raise Invalid(TAMPERED)
            getattr(level, name)(*arguments)
    except ValueError as error:
        raise Invalid(str(error)[:300]) from None
    except (TypeError, OverflowError):
        raise Invalid(TAMPERED) from None
    town = town_of(layout := Layout(tuple(level._calls)))
    points, places = [town.paths[ROUTE][::4]], [np.arange(0, len(town.paths[ROUTE]), 4.0)]
    for junction in town.junctions:
        arm = np.arange(rules.BOX, rules.BOX + rules.ARM + 1, 5)
        points += [junction.centre + junction.direction * way * arm for way in (1, 1j, -1j)]
        places += [np.full(len(arm), junction.line + rules.BOX)] * 3
    every, along = np.concatenate(points), np.concatenate(places)
    if (clash := (abs(every - every[:, None]) < 3 * rules.LANE) & (along - along[:, None] > 62)).any():
        first, second = along[np.argwhere(clash)[0]]
        raise Invalid(f"the road at {second:.0f} m comes within 12 m of the road at {first:.0f} m; turn less")
    return layout


@lru_cache(maxsize=2048)
def town_of(layout: Layout) -> Town:
    pieces, crossings = [(rules.LEAD_IN, 0.0)], []  # length and curvature
    for name, *rest in layout.calls:
        if name == "straight":
            pieces.append((rest[0], 0))
        elif name == "bend":
            pieces.append((abs(math.radians(rest[0])) * rest[1], math.copysign(1 / rest[1], rest[0])))
        elif name == "junction":
            crossings.append((len(pieces), rules.TURNS[rest[0]], *(rest[1] or (0.0, 0.0, 0.0))))
            pieces += [(rules.ARM, 0), through(rules.TURNS[rest[0]]), (rules.ARM, 0)]
    lengths, curvatures = np.array([*pieces, (_BEYOND, 0)]).T
    ends = np.append(0, lengths.cumsum())
    headings = np.interp(np.arange(int(ends[-1])) + 0.5, ends, np.append(0, (lengths * curvatures).cumsum()))
    route = np.append(0, np.exp(1j * headings).cumsum())
    other = (route + 1j * rules.LANE * directions(route))[::-1]
    back = np.append(0, abs(np.diff(other)).cumsum())  # along the other lane, at each of the route's points
    paths = [route, np.interp(np.arange(int(back[-1])), back, other)]
    junctions = []
    for piece, *rest in crossings:
        line = ends.item(piece + 1)
        ahead = complex(route[int(line) - 1] - route[int(line) - 2])
        centre = complex(route[int(line) - 1]) + ahead * complex(1 + line % 1 + rules.BOX, rules.LANE / 2)
        junctions.append(Junction(line, rest[0], rest[1], rest[2], rest[3], centre, ahead))

    def against(at: float) -> float:
        return float(back[-1 - round(at)])

    actors = [_actor(call, paths, junctions, against) for call in layout.calls if call[0] in _ACTORS]
    return Town(ends.item(-2), paths, junctions, actors, _time_limit(ends.item(-2), junctions, actors))


def directions(path: Points) -> Points:
    """From each point to the next."""
    steps = np.diff(path)
    return np.append(steps / abs(steps), steps[-1] / abs(steps[-1]))


def _actor(call: tuple[Any, ...], paths: list[Points], junctions: list[Junction], against: Any) -> Actor:
    """It adds its path to `paths` if it needs one of its own."""
    lit = [(number, junction) for number, junction in enumerate(junctions) if junction.green]
    match call:
        case "lead_car", at, speed, distance, stop, trigger:
            after, seconds = stop or (math.inf, 0)
            end, lines = min(at + distance, len(paths[ROUTE]) - 2), tuple((n, j.line, False) for n, j in lit)
            return Actor(ROUTE, at, end, speed, at - trigger, stop_at=at + after, stop_seconds=seconds, lines=lines)
        case "oncoming_car", at, speed, trigger:
            lines = tuple((n, against(j.line + through(j.turn)[0]), bool(j.turn)) for n, j in lit)
            return Actor(ONCOMING, against(at), len(paths[ONCOMING]) - 2, speed, at - trigger, lines=lines)
        case "crossing_car", number, side, speed, trigger, delay, runs_red:
            junction, reach = junctions[number], rules.BOX + rules.ARM
            way = junction.direction * _TRAVEL[side]
            paths.append(junction.centre + way * (np.arange(-reach, reach + 2) - 0.5j * rules.LANE))
            lines = ((number, float(rules.ARM), side != "ahead"),) * bool(junction.green and not runs_red)
            timing = speed, junction.line - trigger, delay
            return Actor(len(paths) - 1, 0, 2 * reach, *timing, junction=number, lines=lines)
    _, at, side, speed, trigger = call
    ahead = paths[ROUTE][round(at) + 1] - paths[ROUTE][round(at)]
    across = paths[ROUTE][round(at)] + 1j * ahead * (
        np.arange(-3.0, 9.0) if side == "right" else np.arange(7.0, -5, -1)
    )
    paths.append(across)
    return Actor(len(paths) - 1, 0, 10, speed, at - trigger, walks=True)


def _time_limit(length: float, junctions: list[Junction], actors: list[Actor]) -> int:
    """The route at 7 m/s, and an allowance for each thing that can hold the agent up."""
    seconds = (
        1.5 + length / 7 + sum(junction.red + rules.YELLOW_SECONDS + 2 for junction in junctions if junction.green)
    )
    for actor in actors:
        if actor.walks:
            seconds += 1.5 + 6 / actor.speed
        elif actor.path == ROUTE:
            slower = (min(actor.end, length) - actor.start) * max(0.0, 1 / actor.speed - 1 / 7)
            seconds += 1.25 * slower + (actor.stop_seconds + 3) * math.isfinite(actor.stop_at)
    for number in range(len(junctions)):
        # A car that obeys the lights crosses while the agent waits at them anyway.
        cars = [actor for actor in actors if actor.junction == number and not any(cross for *_, cross in actor.lines)]
        seconds += max((car.delay + 50 / car.speed for car in cars), default=0)
    return round(min(seconds, 600) / rules.DT)
