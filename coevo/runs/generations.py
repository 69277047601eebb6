"""How a search went, generation by generation, worked out from what it stored."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coevo.records import Directions, Generation, Program, Role
from coevo.runs.snapshot import Snapshot
from coevo.search.front import costs, hypervolume, non_dominated

Points = NDArray[np.float64]  # objectives as costs, so that lower is better
_MARGIN = 0.1  # of an objective's range, by which the default reference point lies beyond the front


@np.errstate(all="ignore")  # huge scores overflow, and are then shown as None
def generations(
    state: Snapshot, round: int, role: Role, objectives: Directions, reference: Mapping[str, float]
) -> list[Generation]:
    """A row for each generation of one search, or none if it has no valid program.

    Args:
        state: The run.
        round: The search's.
        role: The search's.
        objectives: Their directions by name.
        reference: The hypervolume's reference point, as far as the user has given it.
    """
    born = _by_generation(state, round, role)
    points = {number: costs([program for program in born[number] if program.valid], objectives) for number in born}
    fronts = _fronts_so_far(points, len(objectives))
    if not any(len(front) for front in fronts.values()):
        return []
    signs = np.array([-1.0 if direction == "max" else 1.0 for direction in objectives.values()])
    corner = _default_corner(list(fronts.values()))
    for at, name in enumerate(objectives):
        if name in reference:
            corner[at] = signs[at] * reference[name]

    def by_name(values: Points | None) -> dict[str, float | None]:
        if values is None:
            return dict.fromkeys(objectives)
        return {name: _finite(value) for name, value in zip(objectives, values, strict=True)}

    rows: list[Generation] = []
    for number, valid in points.items():
        front = fronts[number]
        proposed = born[number] if number > 0 else []
        volume = hypervolume(front, corner)
        gain = volume - (rows[-1]["hypervolume"] or 0) if rows else 0.0
        tokens = sum(state.tokens.get(program.id, 0) for program in proposed)
        notes = state.generations.get((round, role, number), {})
        row: Generation = {
            "round": round,
            "role": role,
            "generation": number,
            "proposals": len(born[number]),
            "valid": len(valid),
            "best": by_name(signs * front.min(axis=0) if len(front) else None),
            "mean": by_name(signs * valid.mean(axis=0) if len(valid) else None),
            "variance": by_name(valid.var(axis=0) if len(valid) else None),
            "hypervolume": _finite(volume),
            "reference": by_name(signs * corner),
            "tokens": tokens,
            "gain_per_token": _finite(gain / tokens) if tokens else None,
            "operators": dict(Counter(program.operator for program in proposed)),
            "weights": notes.get("weights", {}),
            "near_duplicates": notes.get("near_duplicates", 0),
        }
        rows.append(row)
    return rows


def _by_generation(state: Snapshot, round: int, role: Role) -> dict[int, list[Program]]:
    """A search's programs with their scores in it. Those that it began with are generation 0, which comes first."""
    scores = state.scores.get(round, {})
    born: dict[int, list[Program]] = defaultdict(list)
    for program in state.programs:
        if program.role == role and program.id in scores:
            generation = program.slot.generation if program.slot.round == round else 0
            born[generation].append(replace(program, score=scores[program.id]))
    return {number: born[number] for number in sorted(born)}


def _fronts_so_far(points: Mapping[int, Points], dimensions: int) -> dict[int, Points]:
    """For each generation, the front over it and all before it."""
    fronts = {}
    front = np.empty((0, dimensions))
    for number, new in points.items():
        distinct = np.unique(np.vstack([front, new]), axis=0)
        front = distinct[non_dominated(distinct)]
        fronts[number] = front
    return fronts


def _default_corner(fronts: Sequence[Points]) -> Points:
    """A little beyond the worst that was ever on the front, so that the extremes add to the hypervolume too."""
    points = np.vstack(fronts)
    worst = points.max(axis=0)
    span = np.ptp(points, axis=0)
    corner: Points = worst + _MARGIN * np.where(span > 0, span, np.maximum(abs(worst), 1))
    return corner


def _finite(value: float) -> float | None:
    return float(value) + 0.0 if math.isfinite(value) else None  # adding 0.0 turns -0.0 into 0.0
