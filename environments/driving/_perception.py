"""From a scene to the features that a policy sees. It takes plain geometry, so any simulator's scene will do."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules
from ._observer import COLUMNS, CURVATURE_COLUMNS, NEAREST, OTHERS_COLUMNS, POINTS, ROUTE_COLUMNS, SCALARS

# Gives the points and the directions at these indices, in a table of paths that have a point every metre.
PathLookup = Callable[[Any], tuple[Any, Any]]

_HALF_CAR = rules.LENGTH / 2
_COLUMN = {name: column for column, name in enumerate(SCALARS)}
_OBSERVED_METRES = rules.SPACING * np.arange(POINTS + 1)
_SEARCHED_METRES = np.arange(0, rules.SIGHT + 3, 2)  # road users are matched with a point of the route every 2 m
_CROSSING_SECONDS = 6  # a car that takes longer to reach the route is not reported
_EMPTY_ROAD = np.zeros(COLUMNS)
_EMPTY_ROAD[[column for name, column in _COLUMN.items() if name.endswith(("_distance", "_time"))]] = rules.NOTHING


class Agent(NamedTuple):
    """The agents' cars. Each field is an array with an entry for each episode."""

    position: Any
    direction: Any
    speed: Any
    yaw_rate: Any
    along: Any  # the distance along the route
    offset: Any  # to the left of the route


class Others(NamedTuple):
    """The other road users. Each field is an array with a row for each episode."""

    position: Any
    direction: Any
    speed: Any
    walks: Any
    present: Any


def locate(lookup: PathLookup, route_starts: Any, guess: Any, position: Any) -> tuple[Any, Any]:
    """How far along its route each position is, and how far to the left of it.

    Args:
        lookup: The table that holds the routes.
        route_starts: The index in it of each route's first point.
        guess: A distance along each route that is near the answer.
        position: One point for each route.
    """
    along = guess
    for _ in range(2):
        metre = np.maximum(along, 0).astype(int)
        point, direction = lookup(route_starts + metre)
        local = (position - point) * direction.conj()
        along = metre + local.real
    return along, local.imag


def perceive(lookup: PathLookup, route_starts: Any, agent: Agent, others: Others, **given: Any) -> NDArray[np.float64]:
    """Each episode's observation, as a row of numbers.

    Args:
        lookup: The table that holds the routes.
        route_starts: The index in it of each route's first point.
        agent: The agents' cars.
        others: Everybody else.
        given: The scalars that the geometry does not tell, by name.
    """
    seen = np.tile(_EMPTY_ROAD, (len(route_starts), 1))
    along = np.maximum(agent.along, 0)
    metre = along.astype(int)
    to_agent_frame = agent.direction.conj()

    points, ways = lookup((route_starts + metre)[:, None] + _OBSERVED_METRES)
    points_ahead = points[:, 1:] + ways[:, 1:] * (along - metre)[:, None]
    seen[:, ROUTE_COLUMNS] = ((points_ahead - agent.position[:, None]) * to_agent_frame[:, None]).view(np.float64)
    seen[:, CURVATURE_COLUMNS] = np.angle(ways[:, 1:] * ways[:, :-1].conj()) / rules.SPACING
    heading_error = np.angle(agent.direction * ways[:, 0].conj())
    scalars = {"speed": agent.speed, "yaw_rate": agent.yaw_rate, "offset": agent.offset, "heading_error": heading_error}
    for name, value in (scalars | given).items():
        seen[:, _COLUMN[name]] = value

    rows, columns = others.present.nonzero()
    place = (others.position[rows, columns] - agent.position[rows]) * to_agent_frame[rows]
    distance = abs(place)
    order = np.lexsort((distance, rows))
    order = order[distance[order] <= rules.SIGHT]
    if len(order):
        # From here on arrays have an entry for each road user in sight, by episode and then by distance.
        rows = rows[order]
        columns = columns[order]
        users = Others(*(field[rows, columns] for field in others))
        _list_nearest(seen, rows, place[order], users.direction * users.speed * to_agent_frame[rows], users.walks)
        even_metre = metre[rows] & ~1
        _classify(seen, rows, lookup, route_starts[rows] + even_metre, even_metre - along[rows], users)
    return seen


def _list_nearest(seen: NDArray[np.float64], rows: Any, place: Any, velocity: Any, walks: Any) -> None:
    """Fill in the array `others`. Places and velocities are in the agent's frame."""
    rank = np.arange(len(rows)) - rows.searchsorted(rows)  # within its episode
    listed = rank < NEAREST
    entries = np.array([place.real, place.imag, velocity.real, velocity.imag, 1 + walks]).T
    seen[:, OTHERS_COLUMNS].reshape(-1, NEAREST, 5)[rows[listed], rank[listed]] = entries[listed]


def _classify(
    seen: NDArray[np.float64], rows: Any, lookup: PathLookup, origin: Any, origin_along: Any, users: Others
) -> None:
    """Fill in the scalars for the nearest road user of each kind.

    Args:
        seen: The observations.
        rows: Each road user's row in them.
        lookup: The table that holds the routes.
        origin: For each road user, the index of the point from which the route is searched.
        origin_along: How far that point is ahead of the agent, which is 0 or less.
        users: The road users.
    """
    # Each road user in the frame of the route's point that is nearest to it.
    to_route = lookup(origin[:, None] + _SEARCHED_METRES)[0] - users.position[:, None]
    nearest_metre = 2 * (to_route.real**2 + to_route.imag**2).argmin(axis=1)
    point, way = lookup(origin + nearest_metre)
    local = (users.position - point) * way.conj()
    heading = users.direction * way.conj()
    along = origin_along + nearest_metre + local.real
    offset = local.imag
    speed = users.speed
    velocity = speed * heading

    ahead = (along > 0) & (abs(local) < 3 * rules.LANE)
    cars = ahead & ~users.walks
    walkers = ahead & users.walks & (along > _HALF_CAR)
    lead = cars & (abs(offset) < 2.2) & ((heading.real > 0.7) | (speed < 1))  # in our lane; going our way, or standing
    oncoming = cars & (abs(offset - rules.LANE) < 1.5) & (heading.real < -0.9)
    pedestrians = walkers & ((abs(offset) < 1.8) | (offset * velocity.imag < 0))  # in our lane, or heading for it
    bystanders = walkers & (speed == 0)

    def report(candidates: Any, **scalars: Any) -> None:
        """Report each episode's nearest candidate. The first of the scalars is the distance."""
        if len(candidates):
            distance = next(iter(scalars.values()))
            farthest_first = candidates[(-distance[candidates]).argsort()]  # of several writes to a cell the last stays
            for name, values in scalars.items():
                seen[rows[farthest_first], _COLUMN[name]] = values[farthest_first]

    car_gap = along - rules.LENGTH
    walker_gap = along - (_HALF_CAR + rules.WALKER / 2)
    report(lead.nonzero()[0], lead_distance=car_gap, lead_speed=velocity.real)
    report(oncoming.nonzero()[0], oncoming_distance=car_gap, oncoming_speed=speed)
    report(
        pedestrians.nonzero()[0],
        pedestrian_distance=walker_gap,
        pedestrian_offset=offset,
        pedestrian_speed=velocity.imag,
    )
    report(bystanders.nonzero()[0], bystander_distance=walker_gap)

    # Any other moving car is taken to go straight on. It is crossing if that takes it over the route ahead.
    rest = (~(users.walks | lead | oncoming) & (speed >= 1)).nonzero()[0]
    if len(rest):
        route = to_route[rest] * users.direction[rest].conj()[:, None]  # in each car's frame
        swept = (abs(route.imag) < 2.5) & (route.real > -_HALF_CAR - 1.5)
        first_swept = swept.argmax(axis=1)
        meeting = (np.arange(len(rest)), first_swept)
        distance, seconds = np.zeros((2, len(rows)))
        distance[rest] = origin_along[rest] + 2 * first_swept - _HALF_CAR
        seconds[rest] = np.maximum(0, route[meeting].real - _HALF_CAR) / speed[rest]
        crossing = swept[meeting] & (distance[rest] > 0) & (seconds[rest] < _CROSSING_SECONDS)
        report(rest[crossing], crossing_distance=distance, crossing_time=seconds)
