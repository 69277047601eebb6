"""The metrics by which tasks' runs are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coevo import BadInput, Run
from coevo.records import ProgramResult, Retest

from .arrays import Array, area
from .growth import (
    MOST_EXACT,
    Curve,
    Growth,
    as_corner,
    best_curve,
    growth_of,
    hypervolume_curve,
    hypervolume_or_estimate,
    reference_point,
)
from .metrics import Metrics
from .names import run_names
from .pareto import costs, signs
from .roles import TASK_SEED
from .runs import Objectives, shared_objectives


@dataclass(frozen=True)
class _Quality:
    """One number for a front: its hypervolume or, if there is only one objective, the best value."""

    objectives: Objectives
    corner: Array

    @property
    def is_hypervolume(self) -> bool:
        return len(self.objectives) > 1

    @property
    def words(self) -> str:
        return "hypervolume" if self.is_hypervolume else f"best {next(iter(self.objectives))}"

    @property
    def direction(self) -> str:
        return "max" if self.is_hypervolume else next(iter(self.objectives.values()))

    def curve(self, growth: Growth) -> Curve:
        if self.is_hypervolume:
            return hypervolume_curve(growth, self.corner)
        return best_curve(growth, self.objectives, next(iter(self.objectives)))

    def of(self, points: Array) -> float:
        if self.is_hypervolume:
            return hypervolume_or_estimate(points, self.corner)
        return float((points * signs(self.objectives)).item())


def task_metrics(runs: Sequence[Run], unit: str, end: float, reference: Mapping[str, float] | None) -> Metrics:
    """Measure each task's front as it stood at a common spend.

    Args:
        runs: Tasks with the same objectives.
        unit: What spend is measured in.
        end: The spend at which the runs are cut.
        reference: The hypervolumes' reference point, for the objectives where the user fixed it.
    """
    objectives = shared_objectives(runs)
    growths = {run: growth_of(run, objectives, unit, end) for run in runs}
    point = reference_point(growths, objectives, reference)
    quality = _Quality(objectives, as_corner(point, objectives))

    metrics = Metrics()
    if quality.is_hypervolume:
        metrics.reference = point
    elif reference:
        raise BadInput("a reference point applies only to runs with several objectives")
    if len(objectives) > MOST_EXACT:
        metrics.notes.append("With so many objectives, hypervolumes are estimates.")

    curves = [quality.curve(growth) for growth in growths.values()]
    if not all(np.isfinite(values).all() for _, values in curves):
        raise BadInput("some objective is so large that the hypervolume overflows; give a nearer --reference")
    name = "hypervolume" if quality.is_hypervolume else "best"
    finals = [values[-1] for _, values in curves]
    areas = [area(spent, values, end) for spent, values in curves]
    metrics.add(name, f"{quality.words}, as search measured it", finals, quality.direction)
    metrics.add("auc", f"area under the {quality.words} so far, over the spend", areas, quality.direction)

    fronts = {run: growth.final_front() for run, growth in growths.items()}
    if any(row["evaluations"] > 1 for run in runs for row in run.fresh):  # a single one repeats what search measured
        _add_retest(metrics, "fresh", "on fresh seeds", {run: run.fresh for run in runs}, fronts, quality)
    if any(run.held_out for run in runs):
        _add_retest(metrics, "held_out", "on the held-out split", {run: run.held_out for run in runs}, fronts, quality)
    return metrics


def _add_retest(
    metrics: Metrics,
    name: str,
    where: str,
    retests: Mapping[Run, Sequence[Retest]],
    fronts: Mapping[Run, list[str]],
    quality: _Quality,
) -> None:
    """Add the fronts' quality as they were scored again after the search, or a note on why it is left out."""
    failing = [run for run, front in fronts.items() if _ever_invalid(retests[run]) & set(front)]
    if failing:
        names = run_names(list(fronts))
        metrics.notes.append(
            f"Programs that were ever invalid {where} count for nothing there, and a run that has no other "
            f"counts with its seed program: {', '.join(names[run] for run in failing)}."
        )
    if not all(set(front) <= {row["program"] for row in retests[run]} for run, front in fronts.items()):
        metrics.notes.append(f"Scores {where} are left out: some run has none for its front at the common spend.")
        return
    retested = [_retested_costs(run, retests[run], front, quality.objectives) for run, front in fronts.items()]
    if all(len(points) for points in retested):
        metrics.add(name, f"{quality.words} {where}", map(quality.of, retested), quality.direction)
    else:
        metrics.notes.append(f"Scores {where} are left out: some run has no program that is valid there.")


def _ever_invalid(retests: Sequence[Retest]) -> set[str]:
    return {row["program"] for row in retests if row["failures"]}


def _retested_costs(run: Run, retests: Sequence[Retest], front: list[str], objectives: Objectives) -> Array:
    """Those of the front's programs that stayed valid; if none did, those of the seed program if that did."""
    invalid = _ever_invalid(retests)
    estimates = {row["program"]: row["objectives"] for row in retests if row["program"] not in invalid}
    ids = [id for id in front if id in estimates]
    if not ids and TASK_SEED in estimates:
        ids = [TASK_SEED]
    programs: list[ProgramResult] = []
    for id in ids:
        values = {name: estimate["value"] for name, estimate in estimates[id].items()}
        program = run.program(id)
        programs.append({**program, "objectives": program["objectives"] | values})
    return costs(programs, objectives)
