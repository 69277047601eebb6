"""Scoring a task's front again. Picking the best of noisy scores flatters them; scores on fresh seeds are unbiased."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import mean, stdev

from coevo.errors import OutOfBudget
from coevo.records import FINAL, Program, Row, Score
from coevo.search.answering import Submit
from coevo.search.engine import Reporter
from coevo.tasks.measuring import measure_once
from coevo.tasks.spec import TaskSpec


def retest(
    spec: TaskSpec,
    programs: Sequence[Program],
    baselines: Mapping[str, str],
    seeds: Mapping[str, range],
    noisy: bool,
    submit: Submit,
    reporter: Reporter,
) -> dict[str, list[Row]]:
    """Rows for each split. An evaluator that is not known to be noisy gets one try at showing that it is."""
    sources = {program.id: program.source for program in programs} | dict(baselines)
    names = [name for name in spec.task.objectives if not (name == "diversity" and programs[0].score.features)]

    results = {split: {id: list[Score]() for id in sources} for split in seeds}

    def score(wanted: Sequence[tuple[str, int]]) -> None:
        """Seed by seed, so that a budget which ends midway leaves all programs about as many."""
        reporter.stage("scoring the front again", len(sources) * len(wanted))
        jobs = [
            (split, id, submit(id + FINAL, measure_once, spec, source, seed, split))
            for split, seed in wanted
            for id, source in sources.items()
        ]
        for split, id, job in jobs:
            with suppress(OutOfBudget):
                results[split][id].append(job.result())
            reporter.advance(1)

    score([(split, own[0]) for split, own in reversed(list(seeds.items()))])
    first = results["train"]
    pairs = ((p.objectives[name], first[p.id][0].objectives.get(name, math.inf)) for p in programs for name in names)
    # In a replay the last digits are another machine's.
    if not noisy and not all(math.isclose(*pair) for pair in pairs):
        noisy = True
        reporter.say("The evaluator gave another score the second time. With task.repeats, search would average them.")
    score([(split, own[at]) for at in range(1, len(seeds["train"])) for split, own in seeds.items() if noisy])
    return {split: [_row(id, own, names, noisy) for id, own in results[split].items() if own] for split in results}


def _row(id: str, scores: Sequence[Score], names: Sequence[str], noisy: bool) -> Row:
    valid = [score for score in scores if score.reason is None]
    return {
        "program": id,
        "evaluations": len(scores),
        "failures": len(scores) - len(valid),
        "reason": next((score.reason for score in scores if score.reason), None),
        "objectives": {name: interval([score.objectives[name] for score in valid], noisy) for name in names if valid},
    }


def interval(values: Sequence[float], noisy: bool = True) -> Row:
    """The mean with Student's 95% interval. One noisy value has none."""
    from scipy.special import stdtrit

    middle, half = mean(values), math.inf if noisy else 0.0
    if len(values) > 1:
        half = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    known = math.isfinite(abs(middle) + half)
    return {"value": middle, "low": middle - half if known else None, "high": middle + half if known else None}
