"""The level that a generator builds. It lives in the confined child; `_layout` checks what comes out."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from . import _rules as rules

# The methods of a level.
ROAD_CALLS = ("straight", "bend", "junction")
ACTOR_CALLS = ("lead_car", "oncoming_car", "crossing_car", "pedestrian")
DEADLINE = "deadline"


class Level:
    """A route that begins with 15 m of straight two-lane road. Each of `straight`, `bend` and `junction` adds to its
    end, and `level.length` is how long it is so far. It may reach 1,000 m, with 8 junctions and 30 cars and
    pedestrians, and must not come near itself. `at` is always a distance along the route, which must be built by
    then. Speeds are in m/s."""

    def __init__(self) -> None:
        self.length = rules.LEAD_IN
        self._degrees = 0.0  # turned so far
        self._junctions = 0
        self._calls: list[tuple[Any, ...]] = []  # each a method's name and its arguments; they are the level
        self._actors = 0

    def straight(self, length: float) -> None:
        """A straight stretch."""
        length = _within("length", length, 1, rules.MAX_LENGTH)
        self._add_road(length, ("straight", length))

    def bend(self, degrees: float, radius: float) -> None:
        """A bend of up to 180 degrees, to the left if positive, with a radius of 10 to 500."""
        degrees = _within("degrees", degrees, -180, 180)
        radius = _within("radius", radius, 10, 500)
        self._add_road(abs(math.radians(degrees)) * radius, ("bend", degrees, radius))
        self._degrees += degrees

    def junction(self, turn: str = "straight", light: Sequence[float] | None = None) -> int:
        """A crossroads, with 30 m of road before and after it, at which the route goes "left", "straight" or "right".
        `light` is (green, red, offset) in seconds: 4 to 60 of green, 3 of yellow, 8 to 60 of red, and so on, with
        `offset` of that cycle gone as the episode starts. Returns the junction's number."""
        side = rules.TURNS[_one_of("turn", turn, rules.TURNS)]
        if light is not None:
            green, red, offset = light
            light = _within("green", green, 4, 60), _within("red", red, 8, 60), _within("offset", offset, -1e4, 1e4)
        if self._junctions == rules.MAX_JUNCTIONS:
            raise ValueError(f"the size limits allow {rules.MAX_JUNCTIONS} junctions")
        length, _ = way_over_junction(side)
        self._add_road(2 * rules.ARM + length, ("junction", str(turn), light))
        self._junctions += 1
        self._degrees += 90 * side
        return self._junctions - 1

    def lead_car(
        self, at: float, speed: float, distance: float = 60, stop: Sequence[float] | None = None, trigger: float = 30
    ) -> None:
        """A car that pulls into the agent's lane when the agent is `trigger` (10 to 200) short of `at`, drives
        `distance` (10 to 1,000) at `speed` (2 to 14), and leaves. With `stop` = (after, seconds) it brakes hard after
        that many metres, and stands for up to 20 seconds."""
        if stop is not None:
            after, seconds = stop
            stop = _within("after", after, 0, rules.MAX_LENGTH), _within("seconds", seconds, 0, 20)
        speed = _within("speed", speed, 2, 14)
        distance = _within("distance", distance, 10, rules.MAX_LENGTH)
        at = self._on_route(at)
        trigger = _within("trigger", trigger, 10, 200)
        self._add_actor(("lead_car", at, speed, distance, stop, trigger))

    def oncoming_car(self, at: float, speed: float, trigger: float = 60) -> None:
        """A car that appears in the other lane when the agent is `trigger` (10 to 200) short of `at`."""
        at = self._on_route(at)
        speed = _within("speed", speed, 2, 14)
        trigger = _within("trigger", trigger, 10, 200)
        self._add_actor(("oncoming_car", at, speed, trigger))

    def crossing_car(
        self, junction: int, side: str, speed: float, trigger: float = 35, delay: float = 0, runs_red: bool = False
    ) -> None:
        """A car that goes straight over a junction from the "left", the "right" or "ahead". It appears 30 m before
        its own stop line, `delay` (up to 20) seconds after the agent is `trigger` (5 to 200) short of the agent's. It
        has the right of way, but stops at a red light unless it `runs_red`."""
        if junction not in range(self._junctions):
            raise ValueError(f"junction {junction} is out of range: use a number that level.junction returned")
        speed = _within("speed", speed, 2, 14)
        trigger = _within("trigger", trigger, 5, 200)
        delay = _within("delay", delay, 0, 20)
        side = _one_of("side", side, ("left", "right", "ahead"))
        self._add_actor(("crossing_car", int(junction), side, speed, trigger, delay, bool(runs_red)))

    def pedestrian(self, at: float, side: str, speed: float = 1.4, trigger: float = 20) -> None:
        """Somebody who waits on the "left" or "right" pavement, and crosses at `speed` (0.8 to 4) once the agent is
        `trigger` (4 to 200) short of `at`."""
        speed = _within("speed", speed, 0.8, 4)
        trigger = _within("trigger", trigger, 4, 200)
        at = self._on_route(at)
        side = _one_of("side", side, ("left", "right"))
        self._add_actor(("pedestrian", at, side, speed, trigger))

    def deadline(self, seconds: float, speed: float = 0) -> None:
        """In place of the usual time limit, allow that many `seconds` (0 to 600), and with a `speed` (up to 15) also
        the time that the whole finished route takes at that speed. No time is added for lights and road users."""
        call = (
            DEADLINE,
            _within("seconds", seconds, 0, rules.MAX_SECONDS),
            _within("speed", speed, 0, rules.TOP_SPEED),
        )
        self._calls = [*(earlier for earlier in self._calls if earlier[0] != DEADLINE), call]

    def _add_road(self, length: float, call: tuple[Any, ...]) -> None:
        if self.length + length > rules.MAX_LENGTH:
            raise ValueError(f"the size limits allow a route of {rules.MAX_LENGTH} m")
        self.length += length
        self._calls.append(call)

    def _add_actor(self, call: tuple[Any, ...]) -> None:
        if self._actors == rules.MAX_ACTORS:
            raise ValueError(f"the size limits allow {rules.MAX_ACTORS} cars and pedestrians")
        self._actors += 1
        self._calls.append(call)

    def _on_route(self, at: float) -> float:
        return _within("at", at, rules.LEAD_IN, self.length)

    def _plain(self) -> list[tuple[Any, ...]]:
        return self._calls


def way_over_junction(side: int) -> tuple[float, float]:
    """The length and the curvature of the way over a junction, for one of the values of `rules.TURNS`."""
    radius = rules.BOX + side * rules.LANE / 2
    return (radius * math.pi / 2, side / radius) if side else (2 * rules.BOX, 0)


def _within(name: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError(f"{name} = {value:g} is out of range: it is from {low:g} to {high:g}")
    return float(value)


def _one_of(name: str, word: str, known: Collection[str]) -> str:
    if word not in known:
        raise ValueError(f"unknown {name} {word!r}: use one of {', '.join(known)}")
    return str(word)
