"""From a learner's trials to each arm's measures, with intervals over seeds."""

from collections.abc import Sequence

from coevo.records import Row
from coevo.search.intervals import student_interval

BASELINE = "uniform"
_RECOVERED = 0.8  # of the pass@1 before the shift
_LEARNED = 0.04  # the least pass@1 that counts as recovered, since a guesser reaches less by luck


def measures(trial: Row) -> Row:
    """A trial that never recovers counts with all the steps that it had. One that had learned nothing cannot."""
    curve = trial["curve"]
    found = {name: curve[-1][name] for name in ("pass@1", "reward")} | {"novelty": trial["novelty"]}
    if after := [point for point in curve if point["shifted"]]:
        before = curve[-1 - len(after)]
        back = [point["step"] for point in after if point["pass@1"] >= _RECOVERED * before["pass@1"] >= _LEARNED]
        steps = min(back, default=curve[-1]["step"]) - before["step"]
        found |= {"pass@1_before": before["pass@1"], "recovered": bool(back), "steps_to_recover": steps}
    return found


def summarise(trials: Sequence[Row], arms: Sequence[str]) -> list[Row]:
    """`gain` is an arm's measure minus uniform replay's on the same seed, and `overhead` the ratio of their times."""
    baseline = {trial["seed"]: trial for trial in trials if trial["arm"] == BASELINE}
    rows = []
    for arm in arms:
        if not (own := [trial for trial in trials if trial["arm"] == arm]):
            continue
        names = [name for name in measures(own[0]) if name != "recovered"]
        row: Row = {"arm": arm, "seeds": len(own), "recovered": None, "gain": {}}
        row["measures"] = {name: student_interval([trial[name] for trial in own]) for name in names}
        if "recovered" in own[0]:
            row["recovered"] = sum(trial["recovered"] for trial in own)
        if arm != BASELINE and (pairs := [(t, baseline[t["seed"]]) for t in own if t["seed"] in baseline]):
            row["gain"] = {
                name: student_interval([ours[name] - theirs[name] for ours, theirs in pairs]) for name in names
            }
            ratios = [ours["cpu_seconds"] / max(theirs["cpu_seconds"], 1e-6) for ours, theirs in pairs]
            row["measures"]["overhead"] = student_interval(ratios)
        rows.append(row)
    return rows
