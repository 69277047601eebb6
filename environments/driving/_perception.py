"""From a scene to the features that a policy sees. It takes plain geometry, so any simulator's scene will do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules
from ._observer import COLUMNS, NEAREST, POINTS, SCALARS

AHEAD = np.arange(0, rules.SIGHT + 3, 2)  # the route is looked at every 2 m
_HALF, _AT = rules.LENGTH / 2, {name: at for at, name in enumerate(SCALARS)}
_ROUTE, _CURVATURE, _OTHERS = (len(SCALARS) + count * POINTS for count in (0, 2, 3))  # the arrays' first columns
_EVERY_FOURTH = 4 * np.arange(POINTS + 1)
_BLANK = np.zeros(COLUMNS)
_BLANK[:_ROUTE] = [rules.NOTHING * name.endswith(("_distance", "_time")) for name in SCALARS]


class Agent(NamedTuple):
    """An array each, with an entry an episode."""

    position: Any
    direction: Any
    speed: Any
    yaw_rate: Any
    along: Any  # the route
    offset: Any  # from it


class Others(NamedTuple):
    """An array each, with a row an episode."""

    position: Any
    direction: Any
    speed: Any
    walks: Any
    present: Any


def locate(at: Any, first: Any, guess: Any, position: Any) -> tuple[Any, Any]:
    """How far along a route, and how far to its left, points are. `at` gives its points and directions by index."""
    for _ in range(2):
        whole = np.maximum(guess, 0).astype(int)
        point, direction = at(first + whole)
        local = (position - point) * direction.conj()
        guess = whole + local.real
    return guess, local.imag


def perceive(at: Any, first: Any, agent: Agent, others: Others, **given: Any) -> NDArray[np.float64]:
    """A row of features an episode. `given` are those that the geometry does not tell."""
    seen, along = np.tile(_BLANK, (len(first), 1)), np.maximum(agent.along, 0)
    whole, facing = along.astype(int), agent.direction.conj()
    points, ways = at((first + whole)[:, None] + _EVERY_FOURTH)
    route = (points[:, 1:] + ways[:, 1:] * (along - whole)[:, None] - agent.position[:, None]) * facing[:, None]
    seen[:, _ROUTE:_CURVATURE] = route.view(np.float64)
    seen[:, _CURVATURE:_OTHERS] = np.angle(ways[:, 1:] * ways[:, :-1].conj()) / 4
    own = {"speed": agent.speed, "yaw_rate": agent.yaw_rate, "offset": agent.offset}
    for name, value in (own | {"heading_error": np.angle(agent.direction * ways[:, 0].conj())} | given).items():
        seen[:, _AT[name]] = value
    # From here on there is an entry for each road user in sight, by episode and then by distance.
    rows = (present := others.present.nonzero())[0]
    place = (others.position[present] - agent.position[rows]) * facing[rows]
    order = np.lexsort((distance := abs(place), rows))
    if len(order := order[distance[order] <= rules.SIGHT]):
        rows, place, index = rows[order], place[order], (rows[order], present[1][order])
        near = Others(*(part[index] for part in others))
        velocity, rank = near.direction * near.speed * facing[rows], np.arange(len(rows)) - rows.searchsorted(rows)
        listed = np.array([place.real, place.imag, velocity.real, velocity.imag, 1 + near.walks]).T
        seen[:, _OTHERS:].reshape(-1, NEAREST, 5)[rows[rank < NEAREST], rank[rank < NEAREST]] = listed[rank < NEAREST]
        mark = whole[rows] & ~1
        _road_users(seen, rows, at, first[rows] + mark, mark - along[rows], near)
    return seen


def _road_users(seen: NDArray[np.float64], rows: Any, at: Any, mark: Any, behind: Any, others: Others) -> None:
    """Fill in the nearest of each kind. `mark` indexes a point of the route, which is `behind` the agent."""
    toward = at(mark[:, None] + AHEAD)[0] - others.position[:, None]
    beside = 2 * (toward.real**2 + toward.imag**2).argmin(axis=1)
    point, way = at(mark + beside)
    local, heading, speed = (others.position - point) * way.conj(), others.direction * way.conj(), others.speed
    along, offset, velocity = behind + beside + local.real, local.imag, speed * heading
    ahead = (along > 0) & (abs(local) < 3 * rules.LANE)
    cars, walkers = ahead & ~others.walks, ahead & others.walks & (along > _HALF)
    lead = cars & (abs(offset) < 2.2) & ((heading.real > 0.7) | (speed < 1))
    oncoming = cars & (abs(offset - rules.LANE) < 1.5) & (heading.real < -0.9)
    walking = walkers & ((abs(offset) < 1.8) | (offset * velocity.imag < 0))

    def nearest(among: Any, **values: Any) -> None:
        """By the first of the values. Of several writes to one cell, the last stays."""
        if len(among):
            among = among[(-next(iter(values.values()))[among]).argsort()]
            for name, value in values.items():
                seen[rows[among], _AT[name]] = value[among]

    gap, room = along - rules.LENGTH, along - (_HALF + rules.WALKER / 2)
    nearest(lead.nonzero()[0], lead_distance=gap, lead_speed=velocity.real)
    nearest(oncoming.nonzero()[0], oncoming_distance=gap, oncoming_speed=speed)
    nearest(walking.nonzero()[0], pedestrian_distance=room, pedestrian_offset=offset, pedestrian_speed=velocity.imag)
    nearest((walkers & (speed == 0)).nonzero()[0], bystander_distance=room)
    # Any other moving car is taken to go straight on. It is crossing if that takes it over the route ahead.
    if len(rest := (~(others.walks | lead | oncoming) & (speed >= 1)).nonzero()[0]):
        onward = toward[rest] * others.direction[rest].conj()[:, None]
        swept = (abs(onward.imag) < 2.5) & (onward.real > -_HALF - 1.5)
        meeting, (where, when) = (np.arange(len(rest)), swept.argmax(axis=1)), np.zeros((2, len(rows)))
        where[rest] = behind[rest] + 2 * meeting[1] - _HALF
        when[rest] = np.maximum(0, onward[meeting].real - _HALF) / speed[rest]
        nearest(
            rest[swept[meeting] & (where[rest] > 0) & (when[rest] < 6)], crossing_distance=where, crossing_time=when
        )
