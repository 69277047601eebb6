"""A front's points and its knee. A point is a program's costs: its objectives, signed so that all are minimised."""

from collections.abc import Sequence

import numpy as np

from coevo import Run
from coevo.records import ProgramResult

from .arrays import Array
from .runs import Objectives


def signs(objectives: Objectives) -> Array:
    """What turns values into costs and back: -1 for each objective that is maximised, and 1 for the others."""
    return np.array([-1.0 if direction == "max" else 1.0 for direction in objectives.values()])


def costs(programs: Sequence[ProgramResult], objectives: Objectives) -> Array:
    """A row for each program, and a column for each objective."""
    values = [[program["objectives"][name] for name in objectives] for program in programs]
    return np.array(values, np.float64).reshape(len(programs), len(objectives)) * signs(objectives)


def front_of(run: Run, role: str) -> list[ProgramResult]:
    """The programs of one role that are on the run's front."""
    return [program for program in run.front if program["role"] == role]


def contenders(run: Run, role: str) -> list[ProgramResult]:
    """The valid programs that the front was chosen from: in a game, those that the side's last round scored."""
    programs = [program for program in run.programs if program["role"] == role]
    last_round = max((program["scored_in"] for program in programs), default=0)
    return [p for p in programs if p["valid"] and p["objectives"] and p["scored_in"] == last_round]


def distinct(programs: Sequence[ProgramResult], objectives: Objectives) -> list[ProgramResult]:
    """The first program at each point, from the best on the first objective to the worst."""
    _, firsts = np.unique(costs(programs, objectives), axis=0, return_index=True)
    return [programs[index] for index in firsts]


def knee(front: Sequence[ProgramResult], objectives: Objectives) -> str | None:
    """The id of the program with the least sum of costs, each scaled to the front's range.

    On two objectives that is the one furthest from the line between the ends. A front that does not bulge toward the
    ideal point has no knee.
    """
    programs = distinct(front, objectives)
    if len(programs) < 3:
        return None
    points = costs(programs, objectives) / 2  # so that the range stays finite
    span = np.ptp(points, axis=0)
    scaled = (points - points.min(axis=0)) / np.where(span > 0, span, 1)
    sums = scaled.sum(axis=1)
    ends = points.argmin(axis=0)[span > 0]  # the best on each objective that varies
    if sums.min() < sums[ends].max() - 1e-9:
        return programs[int(sums.argmin())]["id"]
    return None
