"""Optional helpers for generators. All but `hurry` add a stretch of road with one kind of hazard.

Their signatures are the grammar of offline search, and their docstrings go into prompts.
"""

from typing import Annotated, Literal

from numpy.random import Generator

from ._level import Level


def avenue(level: Level, rng: Generator, oncoming: Annotated[int, range(4)]) -> None:
    """A straight stretch of 20 to 40 m, with that many oncoming cars."""
    level.straight(rng.uniform(20, 40))
    for car in range(oncoming):
        level.oncoming_car(level.length, rng.uniform(6, 10), trigger=70 - 18 * car)


def curve(level: Level, rng: Generator, radius: Annotated[int, range(10, 31, 2)]) -> None:
    """A bend of 60 to 100 degrees, which turns back toward the route's first direction."""
    to_the_right = rng.random() < 0.5 if level._degrees == 0 else level._degrees > 0
    degrees = rng.uniform(60, 100)
    level.bend(-degrees if to_the_right else degrees, radius)
    level.straight(10)


def crossroads(
    level: Level,
    rng: Generator,
    turn: Literal["left", "straight", "right"],
    lights: bool,
    cars: Annotated[int, range(4)],
) -> None:
    """A junction, with traffic lights if `lights` is True, and that many cars from random sides."""
    light = (rng.uniform(5, 9), rng.uniform(8, 10), rng.uniform(0, 22)) if lights else None
    junction = level.junction(turn, light)
    # A car from ahead crosses the route only where that turns left.
    sides = ("left", "right", "ahead") if turn == "left" else ("left", "right")
    for car in range(cars):
        side = sides[rng.integers(len(sides))]
        level.crossing_car(junction, side, rng.uniform(7, 11), rng.uniform(25, 45), delay=1.5 * car)


def slow_car(level: Level, rng: Generator, speed: Annotated[int, range(3, 10)], stops: bool) -> None:
    """A stretch of 50 m with a car ahead, which may stop suddenly for a moment."""
    level.straight(50)
    stop = (rng.uniform(10, 25), rng.uniform(1, 3)) if stops else None
    level.lead_car(level.length - 40, speed, 35, stop, trigger=rng.uniform(16, 26))


def jaywalker(level: Level, rng: Generator, warning: Annotated[int, range(8, 31, 2)]) -> None:
    """A stretch of 35 m on which somebody hurries across, setting off when the agent is about `warning` metres away."""
    level.straight(35)
    side = "right" if rng.random() < 0.7 else "left"
    speed = rng.uniform(1, 2.5) if side == "right" else rng.uniform(2, 3.5)
    level.pedestrian(level.length - rng.uniform(8, 15), side, speed, warning * rng.uniform(0.8, 1.2))


def hurry(level: Level, speed: Annotated[int, range(4, 11)]) -> None:
    """Allow only the time that the whole route takes at that mean speed, whatever holds the agent up."""
    level.deadline(1.5, speed)


BUILDERS = (avenue, curve, crossroads, slow_car, jaywalker)
