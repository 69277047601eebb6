"""A [learner] experiment, as the engine finds it under the entry point `coevo.studies`."""

from collections.abc import Iterable, Sequence

from coevo.config.settings import StudySettings
from coevo.records import Row
from coevo.sandbox.workers import Pool

from .settings import Learner
from .study import Study
from .summary import summarise

_FEW_SEEDS = 5


class LearnerSettings(StudySettings):
    """A PPO learner under each kind of replay."""

    kind = "learner"
    raisable = ("learner.seeds",)
    changeable = ("learner.arms",)

    learner: Learner

    def describe(self) -> str:
        learner = self.learner
        return f"{len(learner.arms)} arms on {learner.seeds} seeds, {learner.steps * learner.batch:,} evaluations each"

    def plan(self, confine: bool, workers: Pool) -> Study:
        return Study(self.learner, self.seed, self.limits, confine, workers)

    def results(self, stored: Iterable[Row]) -> tuple[list[Row], list[Row]]:
        arms: list[str] = list(dict.fromkeys(self.learner.arms))
        trials = [trial for trial in stored if trial["arm"] in arms]
        trials.sort(key=lambda trial: (arms.index(trial["arm"]), trial["seed"]))
        return trials, summarise(trials, arms)

    def exports(self, trials: Sequence[Row]) -> dict[str, list[Row]]:
        finals = [{key: value for key, value in trial.items() if key != "curve"} for trial in trials]
        curves = [{"arm": trial["arm"], "seed": trial["seed"], **point} for trial in trials for point in trial["curve"]]
        return {"trials.csv": finals, "curves.csv": curves}

    def summary(self, trials: Sequence[Row], arms: Sequence[Row]) -> list[tuple[str, list[Row]]]:
        if not arms:
            return []
        means = _table(arms, "measures")
        for row, arm in zip(means, arms, strict=True):
            row["seeds"] = arm["seeds"]
            if "steps_to_recover" in row:
                row["recovered"] = arm["recovered"]
        cost = f"{trials[0]['evaluations']:,} evaluations a trial, offspring included"
        sections = [(f"Means over seeds with 95% intervals, at {cost}", means)]
        if gains := _table(arms, "gain"):
            sections.append(("Minus uniform replay on the same seed", gains))
        fewest = min(arm["seeds"] for arm in arms)
        if fewest < _FEW_SEEDS:
            seeds = "1 seed" if fewest == 1 else f"{fewest} seeds"
            sections.append((f"An arm has only {seeds}, too few to tell arms apart; raise learner.seeds.", []))
        return sections


def _table(arms: Sequence[Row], part: str) -> list[Row]:
    """A row for each arm that has that part, and a column for each measure that any of them has."""
    names = dict.fromkeys(name for arm in arms for name in arm[part])
    return [{"arm": arm["arm"], **{name: arm[part].get(name) for name in names}} for arm in arms if arm[part]]
