"""A task's front as it grew with what was spent, and the hypervolume and best values along the way."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coevo import BadInput, Run
from coevo.records import TASK_ROLE, ProgramResult
from coevo.search import hypervolume

from .arrays import Array
from .pareto import costs, signs
from .runs import Objectives, cached_per_run, objectives_by_role
from .spend import spent_by_program

Indices = NDArray[np.intp]
Curve = tuple[Array, Array]  # where a step curve steps, and its height from there on

MOST_EXACT = 5  # objectives; beyond that the exact hypervolume takes too long, and it is estimated
_MARGIN = 0.1  # of an objective's range, between its worst value and the default reference point


@dataclass(frozen=True)
class Growth:
    """The programs that were on the front when they were measured, in that order.

    Attributes:
        programs: Their rows.
        points: Their costs.
        spent: What had been spent when each joined.
        beaten_by: For each, the index of the first of them to dominate it. Past the end if none did.
    """

    programs: list[ProgramResult]
    points: Array
    spent: Array
    beaten_by: Indices

    def front_after(self, index: int) -> Indices:
        """The indices of those on the front just after the one at `index` had joined."""
        return np.flatnonzero(self.beaten_by[: index + 1] > index)

    def final_front(self) -> list[str]:
        """The ids of those on the front at the end."""
        return [self.programs[index]["id"] for index in self.front_after(len(self.programs) - 1)]


def growth_of(run: Run, objectives: Objectives, unit: str, within: float = math.inf) -> Growth:
    """How a task's front grew.

    Args:
        run: A task's run.
        objectives: Its objectives, in the order that the points are to have them.
        unit: What spend is measured in.
        within: The spend at which to cut the run.
    """
    joined, beaten_by = _joined_the_front(run)
    spent = spent_by_program(run, unit)[joined]
    count = int(np.count_nonzero(spent <= within))
    programs = [run.programs[index] for index in joined[:count]]
    return Growth(programs, costs(programs, objectives), spent[:count], beaten_by[:count])


@cached_per_run
def _joined_the_front(run: Run) -> tuple[Indices, Indices]:
    """The indices in `run.programs` of those that joined the front, and `Growth.beaten_by` for them.

    `coevo.search.non_dominated` would have to sort the whole front again for each program to tell when it was beaten.
    Here each is compared with the front once.
    """
    valid = np.flatnonzero([program["valid"] for program in run.programs])
    points = costs([run.programs[index] for index in valid], objectives_by_role(run)[TASK_ROLE])
    joined: list[int] = []
    beaten_by = np.full(len(valid), len(valid))
    front = points[:0].T  # a column for each point, which compares faster than a row
    members = np.zeros(0, np.intp)  # for each column, its index in `joined`
    for index, point in zip(valid.tolist(), points[:, :, None], strict=True):
        if (front <= point).all(axis=0).any():
            continue
        beaten = (point <= front).all(axis=0)
        if beaten.any():
            beaten_by[members[beaten]] = len(joined)
            members = members[~beaten]
            front = front[:, ~beaten]
        members = np.append(members, len(joined))
        front = np.ascontiguousarray(np.hstack([front, point]))
        joined.append(index)
    return np.array(joined, np.intp), beaten_by[: len(joined)]


def reference_point(
    growths: Mapping[Run, Growth], objectives: Objectives, given: Mapping[str, float] | None
) -> dict[str, float]:
    """One reference point for the hypervolumes of all the runs.

    For each objective it is the value that is given; else the `task.reference` that the runs agree on; else a tenth of
    the range beyond the worst value that was on any of their fronts at the end of a generation.

    Raises:
        BadInput: `given` names something other than an objective, or holds something other than a finite number.
    """
    given = dict(given or {})
    for name, value in given.items():
        if name not in objectives:
            raise BadInput(f"the reference names {name!r}, which is not one of {', '.join(objectives)}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            raise BadInput(f"the reference for {name} must be a finite number, not {value!r}")
    point = {}
    for name, default in zip(objectives, _beyond_the_worst(list(growths.values()), objectives), strict=True):
        stated = {run.settings["task"]["reference"].get(name, default) for run in growths}
        agreed = stated.pop() if len(stated) == 1 else default
        point[name] = given.get(name, agreed)
    return point


@np.errstate(all="ignore")
def _beyond_the_worst(growths: Sequence[Growth], objectives: Objectives) -> list[float]:
    points = np.vstack([_outlasted_their_generation(growth) for growth in growths])
    worst = points.max(axis=0)
    span = np.ptp(points, axis=0)
    corner = worst + _MARGIN * np.where(span > 0, span, np.maximum(abs(worst), 1))
    return list(np.nan_to_num(corner * signs(objectives)).tolist())


def _outlasted_their_generation(growth: Growth) -> Array:
    joined_in = [program["generation"] for program in growth.programs]
    never = -1
    beaten_in = np.array([*joined_in, never])[np.minimum(growth.beaten_by, len(joined_in))]
    return growth.points[np.flatnonzero(beaten_in != joined_in)]


def as_corner(reference: Mapping[str, float], objectives: Objectives) -> Array:
    """A reference point as costs."""
    return signs(objectives) * [reference[name] for name in objectives]


def hypervolume_or_estimate(points: Array, corner: Array) -> float:
    """The hypervolume of costs up to a corner; an estimate of it beyond `MOST_EXACT` objectives."""
    if len(corner) <= MOST_EXACT:
        return hypervolume(points, corner)
    import moocore

    inside = points[(points < corner).all(axis=1)]
    if not len(inside):
        return 0.0
    span = corner - inside.min(axis=0)  # the estimate needs objectives of like scales
    share = moocore.hv_approx((inside - corner) / span, ref=0 * corner, nsamples=2**14, method="DZ2019-HW")
    return float(share * span.prod())


@np.errstate(all="ignore")
def hypervolume_curve(growth: Growth, corner: Array) -> Curve:
    """Spend and hypervolume after each change of the front; if there are very many, after evenly spaced ones."""
    changes = np.flatnonzero(np.diff(growth.spent, append=math.inf))  # the last to join at each spend
    most = 500 if len(corner) <= 3 else 40  # a hypervolume takes far longer in four dimensions
    changes = changes[np.unique(np.linspace(0, len(changes) - 1, most).round().astype(int))]
    volumes = [hypervolume_or_estimate(growth.points[growth.front_after(index)], corner) for index in changes]
    return growth.spent[changes], np.array(volumes)


def best_curve(growth: Growth, objectives: Objectives, name: str) -> Curve:
    """Spend and the best value so far of the objective `name`, after each improvement."""
    column = list(objectives).index(name)
    least_cost = np.minimum.accumulate(growth.points[:, column])
    improved = np.append(True, least_cost[1:] < least_cost[:-1])
    values = least_cost[improved] * signs(objectives)[column]
    return growth.spent[improved], values + 0.0  # which turns -0.0 into 0.0
