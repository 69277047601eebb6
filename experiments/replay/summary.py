"""From a learner's trials to each arm's measures, with intervals over seeds."""

from collections.abc import Mapping, Sequence

from coevo.records import Row
from coevo.search.intervals import student_interval

BASELINE = "uniform"
_RECOVERED = 0.8  # of the pass@1 before the shift
_LEARNED = 0.04  # the least pass@1 that counts as recovered, since a guesser reaches less by luck
_SHORTEST_SECONDS = 1e-6  # keeps a ratio of times finite


def measures(trial: Row) -> Row:
    """What a trial has reached, and how it has recovered if its problem shifts."""
    curve = trial["curve"]
    found = {"pass@1": curve[-1]["pass@1"], "reward": curve[-1]["reward"], "novelty": trial["novelty"]}
    if any(point["shifted"] for point in curve):
        found |= _recovery(curve)
    return found


def _recovery(curve: Sequence[Row]) -> Row:
    """A trial that never recovers counts with all the steps that it had. One that had learned nothing cannot."""
    after = [point for point in curve if point["shifted"]]
    before = curve[-1 - len(after)]
    target = _RECOVERED * before["pass@1"]
    recovered_at = [point["step"] for point in after if point["pass@1"] >= target >= _LEARNED]
    steps = min(recovered_at, default=curve[-1]["step"]) - before["step"]
    return {"pass@1_before": before["pass@1"], "recovered": bool(recovered_at), "steps_to_recover": steps}


def summarise(trials: Sequence[Row], arms: Sequence[str]) -> list[Row]:
    """A row for each arm that has trials.

    `gain` is an arm's measure minus uniform replay's on the same seed, and `overhead` the ratio of their times.
    """
    baseline = {trial["seed"]: trial for trial in trials if trial["arm"] == BASELINE}
    by_arm = {arm: [trial for trial in trials if trial["arm"] == arm] for arm in arms}
    return [_summarise_arm(arm, by_arm[arm], baseline) for arm in arms if by_arm[arm]]


def _summarise_arm(arm: str, trials: Sequence[Row], baseline: Mapping[int, Row]) -> Row:
    names = [name for name in measures(trials[0]) if name != "recovered"]
    row: Row = {"arm": arm, "seeds": len(trials), "recovered": None, "gain": {}}
    row["measures"] = {name: student_interval([trial[name] for trial in trials]) for name in names}
    if "recovered" in trials[0]:
        row["recovered"] = sum(trial["recovered"] for trial in trials)
    pairs = [(trial, baseline[trial["seed"]]) for trial in trials if trial["seed"] in baseline]
    if arm != BASELINE and pairs:
        for name in names:
            row["gain"][name] = student_interval([ours[name] - theirs[name] for ours, theirs in pairs])
        ratios = [ours["cpu_seconds"] / max(theirs["cpu_seconds"], _SHORTEST_SECONDS) for ours, theirs in pairs]
        row["measures"]["overhead"] = student_interval(ratios)
    return row
