"""From a scene to the features that a policy sees. It takes plain geometry, so any simulator's scene will do."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _rules as rules
from ._observer import COLUMNS, NEAREST, POINTS, SCALARS

AHEAD = np.arange(0, rules.SIGHT + 3, 2)  # the route is looked at every 2 m
_HALF, _AT = rules.LENGTH / 2, {name: at for at, name in enumerate(SCALARS)}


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
    seen, rows = np.zeros((len(first), COLUMNS)), np.arange(len(first))
    along = np.maximum(agent.along, 0)
    whole, facing = along.astype(int), agent.direction.conj()[:, None]
    points, ways = at((first + whole)[:, None] + np.arange(4 * POINTS + 1))
    route = (points[:, 4::4] + ways[:, 4::4] * (along - whole)[:, None] - agent.position[:, None]) * facing
    start = len(SCALARS)
    seen[:, start : start + 2 * POINTS] = route.view(np.float64)
    seen[:, start + 2 * POINTS : start + 3 * POINTS] = np.angle(ways[:, 4::4] * ways[:, :-4:4].conj()) / 4
    values = {name: rules.NOTHING for name in SCALARS if name.endswith(("_distance", "_time"))}
    values |= {"speed": agent.speed, "yaw_rate": agent.yaw_rate, "offset": agent.offset, **given}
    values["heading_error"] = np.angle(agent.direction * ways[:, 0].conj())
    relative = (others.position - agent.position[:, None]) * facing
    if (visible := others.present & (abs(relative) <= rules.SIGHT)).any():
        marks = (whole & ~1)[:, None] + AHEAD
        points, ways = at(first[:, None] + marks)
        values |= _road_users(points, ways, marks - along[:, None], others._replace(present=visible))
        order = rows[:, None], np.where(visible, abs(relative), np.inf).argsort(axis=1, kind="stable")[:, :NEAREST]
        place, velocity = relative[order], (others.direction * others.speed * facing)[order]
        listed = np.stack([place.real, place.imag, velocity.real, velocity.imag, 1 + others.walks[order]], axis=2)
        listed = np.where(visible[order][:, :, None], listed, 0).reshape(len(rows), -1)
        seen[:, start + 3 * POINTS :][:, : listed.shape[1]] = listed
    for name, value in values.items():
        seen[:, _AT[name]] = value
    return seen


def _road_users(points: Any, ways: Any, distances: Any, others: Others) -> dict[str, Any]:
    rows, speed = np.arange(len(points))[:, None], others.speed
    toward = points[:, None, :] - others.position[:, :, None]
    mark = rows, (toward.real**2 + toward.imag**2).argmin(axis=2)
    local, heading = (others.position - points[mark]) * ways[mark].conj(), others.direction * ways[mark].conj()
    along, offset = distances[mark] + local.real, local.imag
    ahead = others.present & (along > 0) & (abs(local) < 3 * rules.LANE)
    cars, walkers = ahead & ~others.walks, ahead & others.walks & (along > _HALF)
    lead = cars & (abs(offset) < 2.2) & ((heading.real > 0.7) | (speed < 1))
    oncoming = cars & (abs(offset - rules.LANE) < 1.5) & (heading.real < -0.9)
    walking = walkers & ((abs(offset) < 1.8) | ((speed > 0) & (offset * heading.imag < 0)))
    # Any other moving car is taken to go straight on. It is crossing if that takes it over the route ahead.
    onward = toward * others.direction.conj()[:, :, None]
    swept = (abs(onward.imag) < 2.5) & (onward.real > -_HALF - 1.5)
    meeting = swept.argmax(axis=2)
    where = distances[rows, meeting] - _HALF
    when = np.maximum(0, onward[rows, np.arange(speed.shape[1]), meeting].real - _HALF) / np.maximum(speed, 1)
    crossing = others.present & ~(others.walks | lead | oncoming) & (speed >= 1) & swept.any(axis=2)
    crossing &= (where > 0) & (when < 6)

    def first(mask: Any, by: Any, **values: Any) -> dict[str, Any]:
        if not mask.any():
            return {}
        index = rows[:, 0], np.where(mask, by, np.inf).argmin(axis=1)
        none = {name: rules.NOTHING * name.endswith(("_distance", "_time")) for name in values}
        return {name: np.where(mask[index], value[index], none[name]) for name, value in values.items()}

    gap, room, velocity = along - rules.LENGTH, along - _HALF - rules.WALKER / 2, speed * heading
    return {
        **first(lead, along, lead_distance=gap, lead_speed=velocity.real),
        **first(oncoming, along, oncoming_distance=gap, oncoming_speed=speed),
        **first(crossing, where, crossing_distance=where, crossing_time=when),
        **first(walking, along, pedestrian_distance=room, pedestrian_offset=offset, pedestrian_speed=velocity.imag),
        **first(walkers & (speed == 0), along, bystander_distance=room),
    }
