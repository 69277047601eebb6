"""How a search went, generation by generation, worked out from what it stored."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coevo.records import Directions, Program, Row
from coevo.runs.snapshot import Snapshot
from coevo.search.front import costs, hypervolume, non_dominated

Points = NDArray[np.float64]


def generations(
    state: Snapshot, round: int, role: str, objectives: Directions, reference: Mapping[str, float]
) -> list[Row]:
    """`best` and `hypervolume` are over all programs so far; `mean` and `variance` over the generation's valid ones."""
    born: dict[int, list[Program]] = defaultdict(list)
    for program in state.programs:
        if program.role == role and (score := state.scores.get(round, {}).get(program.id)):
            born[program.slot.generation if program.slot.round == round else 0].append(replace(program, score=score))
    signs = np.array([-1.0 if direction == "max" else 1.0 for direction in objectives.values()])
    points = {number: costs([p for p in born[number] if p.valid], objectives) for number in sorted(born)}
    fronts, so_far = {}, np.empty((0, len(objectives)))
    for number in points:
        fronts[number] = so_far = _front(np.vstack([so_far, points[number]]))
    if not len(so_far):
        return []
    corner = _corner(list(fronts.values()))
    corner = np.array(
        [sign * reference.get(name, sign * own) for name, sign, own in zip(objectives, signs, corner, strict=True)]
    )

    def named(values: Points | None) -> Row:
        return {name: None if values is None else _finite(values[at]) for at, name in enumerate(objectives)}

    rows: list[Row] = []
    with np.errstate(all="ignore"):
        for number, own in points.items():
            volume = hypervolume(fronts[number], corner)
            gain = volume - (rows[-1]["hypervolume"] or 0) if rows else 0.0
            tokens = sum(state.tokens.get(program.id, 0) for program in born[number]) if number else 0
            rows.append(
                {
                    "round": round,
                    "role": role,
                    "generation": number,
                    "proposals": len(born[number]),
                    "valid": len(own),
                    "best": named(signs * fronts[number].min(axis=0) if len(fronts[number]) else None),
                    "mean": named(signs * own.mean(axis=0) if len(own) else None),
                    "variance": named(own.var(axis=0) if len(own) else None),
                    "hypervolume": _finite(volume),
                    "reference": named(signs * corner),
                    "tokens": tokens,
                    "gain_per_token": _finite(gain / tokens) if tokens else None,
                    "operators": dict(Counter(program.operator for program in born[number])) if number else {},
                    "weights": {},
                    "near_duplicates": 0,
                    **{k: v for k, v in state.generations.get((round, role, number), {}).items() if k != "programs"},
                }
            )
    return rows


def _front(points: Points) -> Points:
    distinct = np.unique(points, axis=0)
    return distinct[non_dominated(distinct)]


@np.errstate(all="ignore")
def _corner(fronts: Sequence[Points]) -> Points:
    """A tenth of their range beyond the worst that was ever on the front, so that the extremes count too."""
    points = np.vstack(fronts)
    worst, span = points.max(axis=0), np.ptp(points, axis=0)
    corner: Points = worst + 0.1 * np.where(span > 0, span, np.maximum(abs(worst), 1))
    return corner


def _finite(value: float) -> float | None:
    return float(value) + 0.0 if math.isfinite(value) else None
