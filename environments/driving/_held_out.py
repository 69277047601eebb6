"""Towns for reporting only. None uses the builders, and each has something that they never make."""

from collections.abc import Callable
from typing import Any

from numpy.random import Generator

from ._level import Level


def downtown(rng: Generator) -> Any:
    """Three junctions with long lights, a car to follow through them, and people crossing just after the turns."""
    level = Level()
    turns = ("left", "right", "straight") if rng.integers(2) else ("right", "straight", "left")
    level.straight(15)
    for turn in turns:
        junction = level.junction(turn, (rng.uniform(10, 18), rng.uniform(12, 18), rng.uniform(0, 40)))
        for side in ("left", "right"):
            level.crossing_car(junction, side, rng.uniform(6, 10), rng.uniform(20, 60), rng.uniform(0, 4))
        if rng.random() < 0.5:
            level.pedestrian(level.length - 26, _side(rng), rng.uniform(1, 1.6), rng.uniform(18, 28))
    level.lead_car(30, rng.uniform(6, 8), 150, trigger=30)
    return level._plain()


def hill_road(rng: Generator) -> Any:
    """Hairpins with no straight between them, oncoming cars in the bends, and a tractor."""
    level = Level()
    way = 1 if rng.random() < 0.5 else -1
    level.bend(way * 70, rng.uniform(14, 30))
    for _ in range(3):
        way = -way
        level.bend(way * 140, rng.uniform(11, 18))
        level.oncoming_car(level.length, rng.uniform(5, 8), rng.uniform(40, 70))
    level.bend(-way * 70, rng.uniform(14, 30))
    level.lead_car(rng.uniform(70, 110), rng.uniform(2, 3.5), 35, trigger=rng.uniform(20, 30))
    return level._plain()


def school_street(rng: Generator) -> Any:
    """Two groups that cross from both sides at once, some dawdling and some running, on a gentle curve."""
    level = Level()
    for _ in range(2):
        level.bend(rng.uniform(-25, 25), 80)
        level.straight(40)
        at = level.length - 20
        for _ in range(3):
            level.pedestrian(at + rng.uniform(-3, 3), _side(rng), rng.uniform(0.8, 3), rng.uniform(12, 30))
    return level._plain()


def rush_hour(rng: Generator) -> Any:
    """A convoy whose head stops twice, up to a light, against a stream of oncoming cars."""
    level = Level()
    level.straight(rng.uniform(60, 80))
    level.junction("straight", (rng.uniform(12, 20), rng.uniform(8, 12), rng.uniform(0, 35)))
    for place in range(3):
        stop = (rng.uniform(10, 50), rng.uniform(2, 5)) if place else None
        level.lead_car(25 + 13 * place, rng.uniform(7, 10), 170, stop, trigger=60)
    for place in range(5):
        level.oncoming_car(60 + 22 * place, rng.uniform(7, 10))
    return level._plain()


def left_turns(rng: Generator) -> Any:
    """A left turn across a stream at a green light, and then a junction at which somebody runs the red."""
    level = Level()
    first = level.junction("left", (45, 8, rng.uniform(0, 5)))
    for car in range(4):
        level.crossing_car(first, "ahead", rng.uniform(8, 12), 45, 2.2 * car + rng.uniform(0, 0.8))
    second = level.junction("straight", (rng.uniform(25, 45), 8, 0))
    level.crossing_car(second, _side(rng), rng.uniform(10, 14), rng.uniform(15, 35), runs_red=True)
    return level._plain()


SUITE: dict[str, Callable[[Generator], Any]] = {
    "coevo/Downtown-v0": downtown,
    "coevo/HillRoad-v0": hill_road,
    "coevo/SchoolStreet-v0": school_street,
    "coevo/RushHour-v0": rush_hour,
    "coevo/LeftTurns-v0": left_turns,
}


def _side(rng: Generator) -> str:
    return "left" if rng.random() < 0.5 else "right"
