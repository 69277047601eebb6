"""Comparing programs by their objectives: dominance, the Pareto front and hypervolume."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.records import GUIDE, Directions, Program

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


def costs(
    programs: Sequence[Program], objectives: Directions, standing: bool = False, guided: bool = False
) -> NDArray[np.float64]:
    """Objectives as pymoo wants them, all minimised. Invalid rows are zeros. Only selection is `guided`."""
    signs = [-1.0 if direction == "max" else 1.0 for direction in objectives.values()]
    scores = [{**program.objectives, **(program.score.standing if standing else {})} for program in programs]
    values = [[score[name] if score else 0.0 for name in objectives] for score in scores]
    points: NDArray[np.float64] = np.array(values, np.float64).reshape(len(programs), len(objectives)) * signs
    points[:, 0] -= [score.get(GUIDE, 0.0) * guided for score in scores]
    return points


def best(programs: Sequence[Program], objectives: Directions) -> Program:
    """As selection sees them, with the objectives in order. Of equals, the newest."""
    points = costs(programs, objectives, standing=True, guided=True).tolist()
    newest = sorted(range(len(programs)), key=lambda at: programs[at].slot, reverse=True)
    return programs[min(newest, key=lambda at: (programs[at].score.violation, points[at]))]


def gain(child: Program, parent: Program, objectives: Directions, advanced: bool) -> float:
    """Child minus parent, as a share of the hypervolume of the two; so it has no unit, and lies between -1 and 1.

    On each objective the reference is as far beyond the worse of the two as the larger is from zero. A trade-off
    counts only if it `advanced` the front. A failure counts as much as falling to zero on one objective.
    """
    if not (child.valid and parent.valid):
        return -0.5 * (not child.valid)
    points = costs([child, parent], objectives, standing=True)
    points /= np.where(scale := abs(points).max(axis=0), scale, 1)
    ours, theirs = ((1 + points.max(axis=0) - points).prod(axis=1) - 1).tolist()  # what each covers alone
    return float(ours if advanced or not theirs else 0.0 if ours else -theirs) / float(1 + ours + theirs)


def front(programs: Sequence[Program], objectives: Directions) -> list[Program]:
    """The valid programs that no other dominates, in their given order."""
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

    if not (valid := [program for program in programs if program.valid]):
        return []
    best = NonDominatedSorting().do(costs(valid, objectives), only_non_dominated_front=True)
    return [valid[index] for index in sorted(best)]
