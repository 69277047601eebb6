"""Scoring a task's front again. Picking the best of noisy scores flatters them; scores on fresh seeds are unbiased."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

from coevo.errors import OutOfBudget
from coevo.records import FINAL, Program, Retest, Score
from coevo.search.answering import Submit
from coevo.search.engine import Reporter
from coevo.search.intervals import student_interval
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
) -> dict[str, list[Retest]]:
    """A table for each split.

    Args:
        spec: The task.
        programs: Valid ones, with the scores that search gave them.
        baselines: Further sources by name.
        seeds: By split, as many for each. `train` comes first.
        noisy: Whether the evaluator is known to be. If not, it gets one seed to show that it is, and else no more.
        submit: Starts the evaluations.
        reporter: The progress bar.
    """
    sources = {program.id: program.source for program in programs} | dict(baselines)
    names = list(spec.task.objectives)
    if programs[0].score.features:  # then it is the built-in objective, which one program alone does not have
        names = [name for name in names if name != "diversity"]
    scores: dict[str, dict[str, list[Score]]] = {split: {id: [] for id in sources} for split in seeds}

    def measure(wanted: Sequence[tuple[str, int]]) -> None:
        """Seed by seed, so that a budget which ends midway leaves all programs about as many."""
        reporter.stage("scoring the front again", len(sources) * len(wanted))
        jobs = [
            (split, id, submit(id + FINAL, measure_once, spec, source, seed, split))
            for split, seed in wanted
            for id, source in sources.items()
        ]
        for split, id, job in jobs:
            with suppress(OutOfBudget):
                scores[split][id].append(job.result())
            reporter.advance(1)

    measure([(split, seeds[split][0]) for split in reversed(list(seeds))])
    if not noisy and not all(_repeats(program, scores["train"][program.id][0], names) for program in programs):
        noisy = True
        reporter.say("The evaluator gave another score the second time. With task.repeats, search would average them.")
    if noisy:
        measure([(split, seeds[split][at]) for at in range(1, len(seeds["train"])) for split in seeds])
    return {
        split: [_row(id, measured, names, noisy) for id, measured in by_id.items() if measured]
        for split, by_id in scores.items()
    }


def _repeats(program: Program, again: Score, names: Sequence[str]) -> bool:
    """Not to the last digit, which in a replay is another machine's."""
    return all(math.isclose(program.objectives[name], again.objectives.get(name, math.inf)) for name in names)


def _row(id: str, scores: Sequence[Score], names: Sequence[str], noisy: bool) -> Retest:
    valid = [score.objectives for score in scores if score.reason is None]
    return {
        "program": id,
        "evaluations": len(scores),
        "failures": len(scores) - len(valid),
        "reason": next((score.reason for score in scores if score.reason), None),
        "objectives": {name: student_interval([values[name] for values in valid], noisy) for name in names if valid},
    }
