"""A task's front as it grew, its hypervolume, and its knee. Points are costs: every objective is minimised."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from coevo import BadInput, Run

from ._runs import once
from ._spend import spend
from ._text import Row

Array = NDArray[np.float64]
T = TypeVar("T")
EXACT = 5  # objectives; beyond that the exact hypervolume takes too long, and it is estimated


def signs(objectives: Mapping[str, str]) -> Array:
    return np.array([-1.0 if way == "max" else 1.0 for way in objectives.values()])


def costs(programs: Sequence[Row], objectives: Mapping[str, str]) -> Array:
    values = [[program["objectives"][name] for name in objectives] for program in programs]
    return np.array(values, np.float64).reshape(len(programs), len(objectives)) * signs(objectives)


@dataclass(frozen=True)
class Growth:
    """The programs that were on the front when they were measured."""

    programs: list[Row]
    points: Array
    spent: Array
    beaten_by: NDArray[np.intp]  # the first of them to dominate each

    def front(self, last: int) -> NDArray[np.intp]:
        """As it was when that one had joined."""
        return np.flatnonzero(self.beaten_by[: last + 1] > last)


def growth(run: Run, objectives: Mapping[str, str], unit: str, within: float = math.inf) -> Growth:
    places, beaten_by = _newcomers(run)
    spent = spend(run, unit)[places]
    kept = int(np.count_nonzero(spent <= within))
    programs = [run.programs[place] for place in places[:kept]]
    return Growth(programs, costs(programs, objectives), spent[:kept], beaten_by[:kept])


@once
def _newcomers(run: Run) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    valid = np.flatnonzero([program["valid"] for program in run.programs])
    points = costs([run.programs[place] for place in valid], run.objectives["program"])
    places: list[int] = []
    beaten_by, members, front = np.full(len(valid), len(valid)), np.zeros(0, np.intp), points[:0].T
    for place, point in zip(valid.tolist(), points[:, :, None], strict=True):
        if not (front <= point).all(axis=0).any():
            if (beaten := (point <= front).all(axis=0)).any():
                beaten_by[members[beaten]] = len(places)
                members, front = members[~beaten], front[:, ~beaten]
            members, front = np.append(members, len(places)), np.ascontiguousarray(np.hstack([front, point]))
            places.append(place)
    return np.array(places, np.intp), beaten_by[: len(places)]


@np.errstate(all="ignore")
def reference(
    runs: Sequence[Run], grown: Sequence[Growth], objectives: Mapping[str, str], given: Mapping[str, float] | None
) -> dict[str, float]:
    """One point for all the runs: what is given; else the `task.reference` that they agree on; else a tenth of the
    range beyond the worst value that was on any of their fronts at the end of a generation."""
    given = dict(given or {})
    for name, value in given.items():
        if name not in objectives:
            raise BadInput(f"the reference names {name!r}, which is not one of {', '.join(objectives)}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            raise BadInput(f"the reference for {name} must be a finite number, not {value!r}")
    lasting = []
    for own in grown:
        generations = np.array([*(program["generation"] for program in own.programs), -1])
        lasting.append(own.points[generations[np.minimum(own.beaten_by, len(own.programs))] != generations[:-1]])
    points = np.vstack(lasting)
    worst, span = points.max(axis=0), np.ptp(points, axis=0)
    corner = (worst + 0.1 * np.where(span > 0, span, np.maximum(abs(worst), 1))) * signs(objectives)
    point = {}
    for name, value in zip(objectives, np.nan_to_num(corner).tolist(), strict=True):
        stated = {run.settings["task"]["reference"].get(name, value) for run in runs}
        point[name] = given.get(name, stated.pop() if len(stated) == 1 else value)
    return point


def hypervolume(points: Array, corner: Array) -> float:
    import moocore

    inside = points[(points < corner).all(axis=1)]
    if len(corner) == 1 or not len(inside):
        return float((corner - inside).max(initial=0))
    if len(corner) <= EXACT:
        return float(moocore.hypervolume(inside, ref=corner))
    span = corner - inside.min(axis=0)  # the estimate needs objectives of like scales
    unit = moocore.hv_approx((inside - corner) / span, ref=0 * corner, nsamples=2**14, method="DZ2019-HW")
    return float(unit * span.prod())


@np.errstate(all="ignore")
def volumes(grown: Growth, corner: Array) -> tuple[Array, Array]:
    """Spend and hypervolume after each change of the front; if there are very many, after evenly spaced ones."""
    changes = np.flatnonzero(np.diff(grown.spent, append=math.inf))
    most = 500 if len(corner) <= 3 else 40
    changes = changes[np.unique(np.linspace(0, len(changes) - 1, most).round().astype(int))]
    return grown.spent[changes], np.array([hypervolume(grown.points[grown.front(last)], corner) for last in changes])


def bests(grown: Growth, objectives: Mapping[str, str], name: str) -> tuple[Array, Array]:
    """Spend and one objective's best so far, after each improvement."""
    column = list(objectives).index(name)
    best = np.minimum.accumulate(grown.points[:, column])
    better = np.append(True, best[1:] < best[:-1])
    return grown.spent[better], best[better] * signs(objectives)[column] + 0.0


def distinct(programs: Sequence[Row], objectives: Mapping[str, str]) -> list[Row]:
    """The first program at each point, from the best on the first objective to the worst."""
    first = np.unique(costs(programs, objectives), axis=0, return_index=True)[1]
    return [programs[at] for at in first]


def knee(front: Sequence[Row], objectives: Mapping[str, str]) -> str | None:
    """The program with the least sum of costs, each scaled to the front's range; on two objectives, the one furthest
    from the line between the ends. A front that does not bulge toward the ideal has none."""
    if len(front := distinct(front, objectives)) < 3:
        return None
    points = costs(front, objectives) / 2  # so that the range stays finite
    sums = ((points - points.min(axis=0)) / np.where((span := np.ptp(points, axis=0)) > 0, span, 1)).sum(axis=1)
    ends = sums[points.argmin(axis=0)[span > 0]]
    return str(front[sums.argmin()]["id"]) if sums.min() < ends.max() - 1e-9 else None


def evenly(items: Sequence[T], most: int) -> list[T]:
    """With the last; and the first too, if there is room for two."""
    places = np.linspace(len(items) - 1, 0, min(most, len(items))).round().astype(int)
    return [items[at] for at in places[::-1]]
