"""One number for each run and metric, as the run stood at a common spend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from coevo import BadInput, Run

from . import _pareto, _pool
from ._rounds import forgotten
from ._runs import names_of, side
from ._spend import by_move
from ._statistics import area
from ._text import Row


@dataclass
class Scores:
    values: dict[str, list[float]] = field(default_factory=dict)  # by metric, in the runs' order
    metrics: dict[str, Row] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reference: dict[str, float] | None = None
    cross_play: list[list[float | None]] | None = None

    def add(self, name: str, meaning: str, values: Sequence[float], direction: str = "max") -> None:
        # Equal fronts that were found in another order must tie, whatever rounding made of their sums.
        self.values[name] = [float(f"{value:.12g}") for value in values]
        self.metrics[name] = {"meaning": meaning, "direction": direction}


def of_tasks(runs: Sequence[Run], unit: str, end: float, given: Mapping[str, float] | None) -> Scores:
    objectives, scores = side(runs, None)[1], Scores()
    grown = [_pareto.growth(run, objectives, unit, end) for run in runs]
    point = _pareto.reference(runs, grown, objectives, given)
    signs = _pareto.signs(objectives)
    corner = signs * list(point.values())
    if len(objectives) > 1:
        name, what, direction, scores.reference = "hypervolume", "hypervolume", "max", point
        curves = [_pareto.volumes(own, corner) for own in grown]
        scores.notes += ["With so many objectives, hypervolumes are estimates."] * (len(objectives) > _pareto.EXACT)
    else:
        if given:
            raise BadInput("a reference point applies only to runs with several objectives")
        [(objective, direction)] = objectives.items()
        name, what, curves = "best", f"best {objective}", [_pareto.bests(own, objectives, objective) for own in grown]
    if not all(np.isfinite(values).all() for _, values in curves):
        raise BadInput("some objective is so large that the hypervolume overflows; give a nearer --reference")
    scores.add(name, f"{what}, as search measured it", [values[-1] for _, values in curves], direction)
    scores.add("auc", f"area under the {what} so far, over the spend", [area(*c, end) for c in curves], direction)

    fronts = [[own.programs[at]["id"] for at in own.front(len(own.programs) - 1)] for own in grown]
    for split, words in (("fresh", "on fresh seeds"), ("held_out", "on the held-out split")):
        if not any(row["evaluations"] > 1 or split == "held_out" for run in runs for row in getattr(run, split)):
            continue  # there is none, or it would repeat what search measured
        again = [_scored_again(run, split, front, objectives) for run, front in zip(runs, fronts, strict=True)]
        if failing := [run for run, front in zip(runs, fronts, strict=True) if _failing(run, split) & set(front)]:
            scores.notes.append(
                f"Programs that were ever invalid {words} count for nothing there, and a run that has no other "
                f"counts with its seed program: {', '.join(map(names_of(runs).__getitem__, failing))}."
            )
        if all(points is not None and len(points) for points in again):
            points = [own for own in again if own is not None]
            values = [_pareto.hypervolume(p, corner) if len(signs) > 1 else (p * signs).item() for p in points]
            scores.add(split, f"{what} {words}", values, direction)
        elif any(points is None for points in again):
            scores.notes.append(f"Scores {words} are left out: some run has none for its front at the common spend.")
        else:
            scores.notes.append(f"Scores {words} are left out: some run has no program that is valid there.")
    return scores


def _failing(run: Run, split: str) -> set[str]:
    return {row["program"] for row in getattr(run, split) if row["failures"]}


def _scored_again(run: Run, split: str, front: list[str], objectives: Mapping[str, str]) -> _pareto.Array | None:
    rows, failing = {row["program"]: row["objectives"] for row in getattr(run, split)}, _failing(run, split)
    if not rows.keys() >= set(front):
        return None
    sound = [id for id in front if id not in failing] or {"program-seed"} & rows.keys() - failing
    programs = [
        {"objectives": run.program(id)["objectives"] | {name: own["value"] for name, own in rows[id].items()}}
        for id in sound
    ]
    return _pareto.costs(programs, objectives)


def of_games(runs: Sequence[Run], unit: str, end: float, pool: int, episodes: int, **options: Any) -> Scores:
    """A game's own value is against its own environments, so it says nothing of another run's."""
    spent, scores = {run: by_move(run, unit) for run in runs}, Scores()
    moves = {run: int(np.searchsorted(spent[run], end, "right")) - 1 for run in runs}
    played = _pool.play(moves, ["meta"], pool, episodes, **options)
    suites = [_held_out(run, move, **options) for run, move in moves.items()]
    if all(suites) and all(suite.keys() == suites[0].keys() for suite in suites):
        scores.add("held_out", "mean held-out success", [fmean(own.values()) for own in suites])
    else:
        scores.notes.append("Held-out success is left out: the runs have no held-out suite in common.")
    scores.notes.append(played.note)
    if (least := min(float(spent[run][move]) for run, move in moves.items())) < end:
        scores.notes.append(f"At their last whole moves the runs had spent {least:,.10g} to {end:,.10g} {unit}.")
    curves, worst = [], []
    for place, (run, last) in enumerate(moves.items()):
        others = played.owners != place if (played.owners != place).any() else played.owners == place
        success = np.array([played.of(run, run.mixtures(move)["meta"]) for move in range(last + 1)])
        curves.append(success[:, others])
        worst.append(min(success[-1, others & played.telling], default=0.0))
    where = "the other runs' environments" if len(runs) > 1 else "its own environments"
    scores.add("cross_play", f"mean success on {where}", [own[-1].mean() for own in curves])
    scores.add("worst_case", f"worst success on {where}", worst)
    areas = [area(spent[run][: len(own)], own.mean(axis=1), end) for run, own in zip(runs, curves, strict=True)]
    scores.add("auc", "area under cross-play success, over the spend", areas)
    for name, mixture, who in (("forgetting", "meta", "meta-policy"), ("newest_forgetting", "newest", "newest policy")):
        meaning = f"how far the {who} ends below its best, on the run's own environments"
        scores.add(name, meaning, [forgotten(run, mixture, move) for run, move in moves.items()], "min")
    finals = [played.of(run, run.mixtures(move)["meta"]) for run, move in moves.items()]
    means = [[fmean(own[played.owners == at].tolist() or [math.nan]) for at in range(len(runs))] for own in finals]
    scores.cross_play = [[None if math.isnan(mean) else mean for mean in row] for row in means]
    return scores


def _held_out(run: Run, move: int, **options: Any) -> dict[str, float]:
    """As the run reported it, unless it was cut to another meta-policy or has not got that far."""
    rows, game = run.held_out, run.settings["game"]
    then, now = ({id: w for id, w in run.mixtures(at)["meta"].items() if w} for at in (move, -1))
    if game["held_out_episodes"] and (then != now if rows else run.status != "finished"):
        try:
            rows = run.evaluate(move=move, episodes=game["held_out_episodes"], **options)
        except BadInput:
            if rows:
                raise  # or else it has no suite
    return {row["environment"]: row["success"] for row in rows if row["policy"] == "meta"}
