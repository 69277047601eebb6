"""Comparing programs by their objectives: dominance, the Pareto front and hypervolume."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.records import Directions, Program

Points = NDArray[np.float64]


def non_dominated(costs: ArrayLike) -> NDArray[np.bool_]:
    """Which points no other point dominates. Equal points are all kept.

    Args:
        costs: A row for each point, and a column for each objective. All are minimised.
    """
    import moocore

    points = np.asarray(costs, np.float64)
    if not len(points):
        return np.zeros(0, np.bool_)
    return np.asarray(moocore.is_nondominated(points, keep_weakly=True))


def hypervolume(costs: ArrayLike, corner: ArrayLike) -> float:
    """The volume that the points dominate, up to a reference point.

    Args:
        costs: A row for each point, and a column for each objective. All are minimised.
        corner: The reference point. A point that does not dominate it adds nothing.
    """
    import moocore

    reference = np.asarray(corner, np.float64)
    points = np.asarray(costs, np.float64).reshape(-1, len(reference))
    inside = points[(points < reference).all(axis=1)]
    return float(moocore.hypervolume(inside, ref=reference)) if len(inside) else 0.0


def costs(programs: Sequence[Program], objectives: Directions, standing: bool = False, guided: bool = False) -> Points:
    """The programs as points to minimise. An invalid program's is all zeros.

    Args:
        programs: A row for each.
        objectives: A column for each.
        standing: Use what selection sees in place of some objectives.
        guided: Count each score's `guide` toward the first objective.
    """
    points = np.zeros((len(programs), len(objectives)))
    for point, program in zip(points, programs, strict=True):
        values = {**program.objectives, **program.score.standing} if standing else program.objectives
        if values:
            point[:] = [values[name] for name in objectives]
    points *= signs(objectives)
    if guided:
        points[:, 0] -= [program.score.guide for program in programs]
    return points


def signs(objectives: Directions) -> Points:
    """What turns each objective into a cost, and back."""
    return np.array([-1.0 if direction == "max" else 1.0 for direction in objectives.values()])


def pareto_front(programs: Sequence[Program], objectives: Directions) -> list[Program]:
    """The valid programs that no other dominates on these objectives, in their given order."""
    valid = [program for program in programs if program.valid]
    return list(compress(valid, non_dominated(costs(valid, objectives))))


def best(programs: Sequence[Program], objectives: Directions) -> Program:
    """The best program as selection sees them, with the objectives in order. Of equals, the newest."""
    newest_first = sorted(programs, key=lambda program: program.slot, reverse=True)
    points = costs(newest_first, objectives, standing=True, guided=True).tolist()
    ranks = [(program.score.violation, point) for program, point in zip(newest_first, points, strict=True)]
    return newest_first[ranks.index(min(ranks))]


def gain(child: Program, parent: Program, objectives: Directions, advanced: bool) -> float:
    """Child minus parent, as a share of the hypervolume of the two; so it has no unit, and lies between -1 and 1.

    On each objective the reference is as far beyond the worse of the two as the larger is from zero. A trade-off
    counts only if it `advanced` the front. A failure counts as much as falling to zero on one objective.
    """
    if not child.valid:
        return -0.5
    if not parent.valid:
        return 0.0
    points = costs([child, parent], objectives, standing=True)
    scale = abs(points).max(axis=0)
    points /= np.where(scale, scale, 1)
    child_alone, parent_alone = ((1 + points.max(axis=0) - points).prod(axis=1) - 1).tolist()
    both = 1 + child_alone + parent_alone
    if advanced or not parent_alone:
        return float(child_alone / both)
    return 0.0 if child_alone else float(-parent_alone / both)
