"""A level as the trusted side holds it: the calls that made it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coevo.errors import Invalid

from ..levels.building import TAMPERED
from . import _rules as rules
from ._level import ACTOR_CALLS, DEADLINE, ROAD_CALLS, Level
from ._town import ROUTE, Calls, Town, build_town

_LEAST_GAP = 3 * rules.LANE  # between two parts of the road
_SAME_PART = 62  # points that are at most this far apart along the route may lie closer than that


@dataclass(frozen=True)
class Layout:
    """A level that has been checked."""

    calls: Calls

    @property
    def town(self) -> Town:
        return build_town(self.calls)


def checked(plain: Any) -> Layout:
    """The level is built again from what the child sent, so that its own checks hold whatever the child did."""
    level = Level()
    try:
        for name, *arguments in plain:
            if name not in (*ROAD_CALLS, *ACTOR_CALLS, DEADLINE):
                raise Invalid(TAMPERED)
            getattr(level, name)(*arguments)
    except ValueError as error:
        raise Invalid(str(error)[:300]) from None
    except (TypeError, OverflowError):
        raise Invalid(TAMPERED) from None
    layout = Layout(tuple(level._calls))
    _check_roads_stay_apart(layout.town)
    return layout


def _check_roads_stay_apart(town: Town) -> None:
    # Sample the route and the junctions' arms, each point with its distance along the route.
    route = town.paths[ROUTE]
    samples = [route[::4]]
    distances = [np.arange(0, len(route), 4.0)]
    arm = np.arange(rules.BOX, rules.BOX + rules.ARM + 1, 5)
    for junction in town.junctions:
        for way in (1, 1j, -1j):
            samples.append(junction.centre + junction.direction * way * arm)
            distances.append(np.full(len(arm), junction.line + rules.BOX))
    points = np.concatenate(samples)
    along = np.concatenate(distances)
    clashes = (abs(points - points[:, None]) < _LEAST_GAP) & (along - along[:, None] > _SAME_PART)
    if clashes.any():
        first, second = along[np.argwhere(clashes)[0]]
        raise Invalid(f"the road at {second:.0f} m comes within 12 m of the road at {first:.0f} m; turn less")
