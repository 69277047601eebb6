"""Comparing settings over seeds: does one really beat another?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from coevo import BadInput, Run
from coevo.records import Comparison, PairTest, SettingSummary

from .cross_play import PlayOptions
from .estimates import SEEDS_FOR_A_VERDICT, SEEDS_FOR_COVERAGE, holm, improvement, interval, iqm, p_value
from .game_metrics import game_metrics
from .metrics import Metrics
from .names import caption, run_names
from .runs import RunSource, gather, is_game, reached_its_budget, require_alike
from .settings import by_setting, files_differ
from .spend import fair_unit, total_spent
from .task_metrics import task_metrics
from .text import counted

_SIGNIFICANCE = 0.05
_LONGEST_REASON = 200  # characters that a note quotes


@dataclass(frozen=True)
class Lineup:
    """The runs that are to be compared.

    Attributes:
        groups: The runs, by the label of their setting.
        names: What each run is called.
        unit: What spend is measured in.
        spent: What each run spent in all.
        left_out: A note for each run that was named but cannot be used.
    """

    groups: dict[str, list[Run]]
    names: dict[Run, str]
    unit: str
    spent: dict[Run, float]
    left_out: list[str]

    @property
    def runs(self) -> list[Run]:
        """All the runs, setting by setting."""
        return list(self.spent)

    @property
    def cheapest(self) -> Run:
        """The run that spent the least."""
        return min(self.spent, key=self.spent.__getitem__)

    @property
    def common_spend(self) -> float:
        """The spend that all the runs have reached, and at which they are cut."""
        return self.spent[self.cheapest]


def line_up(sources: Sequence[RunSource], unit: str | None = None) -> Lineup:
    """Find the runs to compare, and group them by setting.

    Args:
        sources: Runs, sweeps or folders of runs.
        unit: What spend is measured in. By default it is one that is fair to all the runs.

    Raises:
        BadInput: The runs cannot be compared, or not in that unit.
    """
    found = gather(sources)
    require_alike(found)
    names = run_names(found)
    any_proposed = any(total_spent(run, "evaluations") for run in found)
    groups = {}
    left_out = []
    for label, group in by_setting(found).items():
        usable, notes = _usable(group, names, any_proposed)
        left_out += notes
        if usable:
            groups[label] = usable
    runs = [run for group in groups.values() for run in group]
    if not runs:
        raise BadInput("none of the runs has anything to compare yet")

    chosen_unit = unit or fair_unit(runs)
    lineup = Lineup(groups, names, chosen_unit, {run: total_spent(run, chosen_unit) for run in runs}, left_out)
    if unit and not lineup.common_spend:
        raise BadInput(f"{lineup.cheapest.path} has spent no {unit}; compare by another unit, such as evaluations")
    return lineup


def _usable(group: Sequence[Run], names: Mapping[Run, str], any_proposed: bool) -> tuple[list[Run], list[str]]:
    """One setting's runs in the order of their seeds, and a note for each that is left out.

    A run that has proposed nothing would cut all the others to nothing. A copy of a run is no further seed.
    """
    kept: dict[tuple[int, int], Run] = {}
    notes = []
    for run in sorted(group, key=lambda run: run.settings["seed"]):
        measured = run.history if is_game(run) else run.programs
        identity = (run.settings["seed"], hash(tuple(program["source"] for program in run.programs)))
        if not measured or (any_proposed and not total_spent(run, "evaluations")):
            notes.append(f"{names[run]} is left out: it has proposed nothing ({run.reason or run.status}).")
        elif identity in kept:
            notes.append(f"{names[run]} is left out: it repeats {names[kept[identity]]}.")
        else:
            kept[identity] = run
    return list(kept.values()), notes


def compare_settings(lineup: Lineup, reference: Mapping[str, float] | None, options: PlayOptions) -> Comparison:
    """Measure the runs at their common spend, summarise each setting, and test each pair of settings.

    Args:
        lineup: The runs.
        reference: For tasks, the hypervolumes' reference point, by objective.
        options: For games, how to cross-play them.

    Returns:
        The comparison, as `coevo compare --json` prints it.
    """
    metrics = _measure(lineup, reference, options)
    scores = {
        run: {name: values[index] for name, values in metrics.values.items()} for index, run in enumerate(lineup.runs)
    }
    pairs: list[PairTest] = []
    for name, description in metrics.descriptions.items():
        samples = {label: [scores[run][name] for run in group] for label, group in lineup.groups.items()}
        pairs += _pair_rows(name, description["direction"], samples)
    first = lineup.runs[0]
    return {
        "caption": caption(lineup.runs),
        "spend": {"unit": lineup.unit, "amount": lineup.common_spend},
        "reference": metrics.reference,
        "metrics": metrics.descriptions,
        "settings": [_setting_row(label, [scores[run] for run in group]) for label, group in lineup.groups.items()],
        "pairs": pairs,
        "runs": [
            {
                "setting": label,
                "seed": run.settings["seed"],
                "run": lineup.names[run],
                "spent": lineup.spent[run],
                "metrics": scores[run],
            }
            for label, group in lineup.groups.items()
            for run in group
        ],
        "sides": list(first.sides),
        "payoff_range": list(first.payoff_range) if is_game(first) else None,
        "cross_play": metrics.cross_play,
        "notes": [*_cautions(lineup), *lineup.left_out, *_spend_notes(lineup), *metrics.notes],
    }


def _measure(lineup: Lineup, reference: Mapping[str, float] | None, options: PlayOptions) -> Metrics:
    if not is_game(lineup.runs[0]):
        return task_metrics(lineup.runs, lineup.unit, lineup.common_spend, reference)
    if reference:
        raise BadInput("a reference point applies to tasks, and these runs are games")
    return game_metrics(lineup.runs, lineup.unit, lineup.common_spend, options)


def _setting_row(label: str, scores: Sequence[Mapping[str, float]]) -> SettingSummary:
    summaries = {}
    for name in scores[0]:
        values = [score[name] for score in scores]
        low, high = interval(values)
        summaries[name] = {"iqm": float(iqm(values)), "low": low, "high": high}
    return {
        "setting": label,
        "seeds": len(scores),
        "too_few_seeds": len(scores) < SEEDS_FOR_COVERAGE,
        "metrics": summaries,
    }


def _pair_rows(metric: str, direction: str, samples: Mapping[str, list[float]]) -> Iterator[PairTest]:
    sign = 1 if direction == "max" else -1
    gains = {label: [sign * value for value in values] for label, values in samples.items()}
    pairs = list(combinations(gains, 2))
    p_values = holm([p_value(gains[first], gains[second]) for first, second in pairs])
    for (first, second), p in zip(pairs, p_values, strict=True):
        probability, low, high = improvement(gains[first], gains[second])
        yield {
            "metric": metric,
            "first": first,
            "second": second,
            "probability_of_improvement": probability,
            "low": low,
            "high": high,
            "p": p,
            "verdict": _verdict(p, probability, seeds=min(len(gains[first]), len(gains[second]))),
        }


def _verdict(p: float, probability: float, seeds: int) -> str:
    if p < _SIGNIFICANCE and seeds >= SEEDS_FOR_A_VERDICT:
        return "first is better" if probability > 0.5 else "second is better"
    return "too few seeds to tell" if seeds < SEEDS_FOR_COVERAGE else "no difference shown"


def _cautions(lineup: Lineup) -> Iterator[str]:
    """Reasons to doubt the comparison."""
    fewest = min(map(len, lineup.groups.values()))
    if fewest < SEEDS_FOR_COVERAGE:
        what = "whether settings differ" if fewest < SEEDS_FOR_A_VERDICT else "any but large differences"
        yield (
            f"With {counted(fewest, 'seed')} a setting there are too few seeds to tell {what}, "
            f"and intervals cover less than 95%. Run {SEEDS_FOR_COVERAGE} or more."
        )
    if files_differ(lineup.runs):
        yield "The runs' files differ. If their evaluators do, their scores cannot be compared."
    for label, group in lineup.groups.items():
        repeated = [seed for seed, count in Counter(run.settings["seed"] for run in group).items() if count > 1]
        if repeated:
            yield (
                f"{label} has seed {repeated[0]} more than once. "
                "Such runs share random choices, so are not independent."
            )
    for run in lineup.runs:
        if run.status != "finished" and not reached_its_budget(run):
            status = "still running" if run.status == "running" else run.status
            reason = f": {run.reason[:_LONGEST_REASON].rstrip('.')}" if run.reason else ""
            yield f"{lineup.names[run]} is {status}{reason}."


def _spend_notes(lineup: Lineup) -> Iterator[str]:
    unit = lineup.unit
    end = lineup.common_spend
    if any(run.settings["budget"]["minutes"] for run in lineup.runs):
        yield f"Some runs have a budget in minutes, but they are compared at equal {unit}, not at equal time."
    longer = [amount for amount in lineup.spent.values() if amount > end]
    if longer:
        yield (
            f"Cut to the {end:,.10g} {unit} of {lineup.names[lineup.cheapest]}: "
            f"{counted(len(longer), 'run')}, from up to {max(longer):,.10g}."
        )
