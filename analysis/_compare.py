"""`coevo compare`: does one setting really beat another?"""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from coevo import BadInput, Run

from . import _scores
from ._chart import FORMATS, save
from ._output import writing
from ._pool import EPISODES, POOL
from ._runs import Named, caption, gather, is_game, names_of, require_alike
from ._seeds import seeds
from ._settings import by_setting, files_differ
from ._spend import fair_unit, total
from ._statistics import ENOUGH, FEWEST, holm, improvement, interval, iqm, p_value
from ._tables import tabulate
from ._text import Row, counted

TOO_FEW, NONE_SHOWN = "too few seeds to tell", "no difference shown"


def compare(
    *folders: Named,
    spend: str | None = None,
    reference: Mapping[str, float] | None = None,
    pool: int = POOL,
    episodes: int = EPISODES,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> Row:
    """Compare runs, sweeps or folders of runs by setting, over seeds, at the spend that all of them have reached.

    `spend` is its unit: evaluations, calls, tokens or usd. `reference` fixes the hypervolumes' point, by objective.
    Games cross-play on a `pool` of their environments, for `episodes` each. `out` is a folder for tables and figures.
    """
    require_alike(found := gather(folders))
    names, notes = names_of(found), list[str]()
    groups = {label: kept for label, own in by_setting(found).items() if (kept := _usable(own, found, names, notes))}
    if not (runs := [run for group in groups.values() for run in group]):
        raise BadInput("none of the runs has anything to compare yet")
    unit = spend or fair_unit(runs)
    spent = {run: total(run, unit) for run in runs}
    end = spent[least := min(runs, key=spent.__getitem__)]
    if spend and not end:
        raise BadInput(f"{least.path} has spent no {unit}; compare by another unit, such as evaluations")
    if out is not None:
        with writing():
            Path(out).mkdir(parents=True, exist_ok=True)
    if not is_game(runs[0]):
        scores = _scores.of_tasks(runs, unit, end, reference)
    elif reference:
        raise BadInput("a reference point applies to tasks, and these runs are games")
    else:
        scores = _scores.of_games(runs, unit, end, pool, episodes, workers=workers, sandbox=sandbox, quiet=quiet)
    own = {run: {name: values[at] for name, values in scores.values.items()} for at, run in enumerate(runs)}
    samples = {
        name: {label: [own[run][name] for run in group] for label, group in groups.items()} for name in scores.metrics
    }
    if any(run.settings["budget"]["minutes"] for run in runs):
        notes.append(f"Some runs have a budget in minutes, but they are compared at equal {unit}, not at equal time.")
    if cut := sum(amount > end for amount in spent.values()):
        most = max(spent.values())
        notes.append(
            f"Cut to the {end:,.10g} {unit} of {names[least]}: {counted(cut, 'run')}, from up to {most:,.10g}."
        )
    comparison = {
        "caption": caption(runs),
        "spend": {"unit": unit, "amount": end},
        "reference": scores.reference,
        "metrics": scores.metrics,
        "settings": [
            {
                "setting": label,
                "seeds": len(group),
                "too_few_seeds": len(group) < ENOUGH,
                "metrics": {name: _summary(sample[label]) for name, sample in samples.items()},
            }
            for label, group in groups.items()
        ],
        "pairs": [pair for name, sample in samples.items() for pair in _pairs(name, sample, scores.metrics[name])],
        "runs": [
            {
                "setting": label,
                "seed": run.settings["seed"],
                "run": names[run],
                "spent": spent[run],
                "metrics": own[run],
            }
            for label, group in groups.items()
            for run in group
        ],
        "cross_play": scores.cross_play,
        "notes": [*_cautions(groups, names), *notes, *scores.notes],
    }
    if out is not None:
        _write(comparison, Path(out))
    return comparison


def _usable(group: Sequence[Run], found: Sequence[Run], names: Mapping[Run, str], notes: list[str]) -> list[Run]:
    """A run that has proposed nothing would cut all the others to nothing. A copy is no further seed."""
    others_began = any(total(run, "evaluations") for run in found)
    kept: dict[object, Run] = {}
    for run in sorted(group, key=lambda run: run.settings["seed"]):
        key = (run.settings["seed"], hash(tuple(program["source"] for program in run.programs)))
        if not (run.history if is_game(run) else run.programs) or (others_began and not total(run, "evaluations")):
            notes.append(f"{names[run]} is left out: it has proposed nothing ({run.reason or run.status}).")
        elif kept.setdefault(key, run) is not run:
            notes.append(f"{names[run]} is left out: it repeats {names[kept[key]]}.")
    return list(kept.values())


def _summary(values: Sequence[float]) -> Row:
    low, high = interval(values)
    return {"iqm": float(iqm(values)), "low": low, "high": high}


def _pairs(name: str, sample: Mapping[str, list[float]], metric: Row) -> Iterator[Row]:
    sign = 1 if metric["direction"] == "max" else -1
    gains = {label: [sign * value for value in values] for label, values in sample.items()}
    pairs = list(combinations(gains, 2))
    for (first, second), p in zip(pairs, holm([p_value(gains[a], gains[b]) for a, b in pairs]), strict=True):
        chance, low, high = improvement(gains[first], gains[second])
        count = min(len(gains[first]), len(gains[second]))
        verdict = TOO_FEW if count < ENOUGH else NONE_SHOWN
        if p < 0.05 and count >= FEWEST:
            verdict = "first is better" if chance > 0.5 else "second is better"
        facts = {"probability_of_improvement": chance, "low": low, "high": high, "p": p, "verdict": verdict}
        yield {"metric": name, "first": first, "second": second, **facts}


def _cautions(groups: Mapping[str, Sequence[Run]], names: Mapping[Run, str]) -> Iterator[str]:
    runs = [run for group in groups.values() for run in group]
    if (fewest := min(map(len, groups.values()))) < ENOUGH:
        yield (
            f"With {counted(fewest, 'seed')} a setting there are too few seeds to tell"
            + (" whether settings differ" if fewest < FEWEST else " any but large differences")
            + f", and intervals cover less than 95%. Run {ENOUGH} or more."
        )
    if files_differ(runs):
        yield "The runs' files differ. If their evaluators do, their scores cannot be compared."
    for label, group in groups.items():
        if twice := [seed for seed, count in Counter(run.settings["seed"] for run in group).items() if count > 1]:
            yield f"{label} has seed {twice[0]} more than once. Such runs share random choices, so are not independent."
    for run in runs:
        if run.status != "finished" and not (run.reason or "").startswith("budget."):
            yield f"{names[run]} is {'still ' * (run.status == 'running')}{run.status}" + (
                f": {run.reason[:200].rstrip('.')}." if run.reason else "."
            )


def _write(comparison: Row, folder: Path) -> None:
    texts = {"md": tabulate(comparison, "markdown"), "tex": tabulate(comparison, "latex")}
    with writing():
        for suffix, text in (texts | {"json": json.dumps(comparison, indent=1, allow_nan=False)}).items():
            (folder / f"comparison.{suffix}").write_text(text + "\n", encoding="utf-8")
    for name in comparison["metrics"]:
        save(seeds(comparison, name), folder / f"seeds-{name}", FORMATS)
