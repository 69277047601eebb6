"""What workers do for the game. Each job takes a DomainSpec and plain data, and keeps no state."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from coevo.config.settings import BUILT_IN
from coevo.errors import Invalid
from coevo.game.domain import WITNESSES, Admission, Domain, Episode, Play
from coevo.game.intervals import wilson
from coevo.game.spec import DomainSpec
from coevo.records import CRASHED, Outcome, Row, Score
from coevo.sandbox.watching import TIMINGS, watching
from coevo.variation.brief import shape_of

_PICTURES = 3
_SAME_LEVEL = "It gives the same level for every seed."
_TIEBREAK = 1e-7  # below the rounding of success rates, so progress decides only between equal ones


@dataclass(frozen=True)
class Seeds:
    selection: range
    payoff: range


@dataclass(frozen=True)
class Opponent:
    """An archived environment, as policy search meets it."""

    id: str
    weight: float  # in the mixture to answer
    sampled: bool  # whether it counts toward mean_payoff
    episodes: Sequence[Episode]


def admit(
    spec: DomainSpec, source: str, seeds: Seeds, archive: Sequence[str], policy: str | None
) -> tuple[Admission, list[NDArray[np.uint8]]]:
    """An environment's levels, for selection and then for payoffs, and pictures of some that `policy` loses."""
    domain = spec.load()
    admission = domain.admit(source, [*seeds.selection, *seeds.payoff], archive)
    episodes = list(zip(seeds.selection, admission.levels, strict=False))
    success = [outcome.payoff for outcome in play(spec, policy, episodes)] if policy else [0.0] * len(episodes)
    return admission, [domain.draw(admission.levels[at]) for at in np.argsort(success, kind="stable")[:_PICTURES]]


def play(spec: DomainSpec, policy: str, episodes: Sequence[Episode]) -> list[Outcome]:
    return spec.load().score(policy, episodes, Play())


def play_gated(domain: Domain, policy: str, episodes: Sequence[Episode], how: Play) -> list[Outcome]:
    """Under `how.strict`, a policy that never gets through an episode is rejected, so that it can be repaired."""
    outcomes = domain.score(policy, episodes, how.of(policy))
    if how.strict and all(outcome.fault for outcome in outcomes):
        raise Invalid(f"failed in every episode: {outcomes[0].reason}", CRASHED)
    return outcomes


@dataclass(frozen=True)
class PolicyTrial:
    """What a policy is measured against in one round."""

    opponents: Sequence[Opponent]
    small_enough: float  # selection gives no credit for a size below this, or stubs would fill the population
    how: Play
    explain: bool
    champion: str  # the best archived policy, whose states behaviour is compared on

    def __call__(self, domain: Domain, source: str, new: bool) -> Score:
        episodes = [episode for opponent in self.opponents for episode in opponent.episodes]
        outcomes = iter(play_gated(domain, source, episodes, replace(self.how, strict=new)))
        results = [(opponent, [next(outcomes) for _ in opponent.episodes]) for opponent in self.opponents]

        def means(field: str) -> dict[str, float]:
            each = [(opponent, fmean([getattr(outcome, field) for outcome in own])) for opponent, own in results]
            return {
                "payoff": _tidy(sum(opponent.weight * mean for opponent, mean in each)),
                "mean_payoff": _tidy(fmean([mean for opponent, mean in each if opponent.sampled])),
            }

        success, progress = means("payoff"), means("progress")
        size = shape_of(domain.briefs["policy"], source).size
        standing = {name: value + _TIEBREAK * progress[name] for name, value in success.items()}
        standing["size"] = max(size, self.small_enough)
        return Score({**success, "size": size}, standing, _report(domain, results) if self.explain else "")

    def exercise(self, domain: Domain, source: str) -> None:
        """What is timed and profiled."""
        domain.score(
            source, [episode for opponent in self.opponents for episode in opponent.episodes], self.how.of(source)
        )


@dataclass(frozen=True)
class EnvironmentTrial:
    """What a generator is measured against in one round."""

    seeds: Seeds
    mixture: Sequence[tuple[str, float]]  # policies' sources and weights
    witnesses: Sequence[str]  # the archived policies, the likeliest to do well first
    archived: Sequence[Sequence[float]]  # the features of the archived environments
    enough: Mapping[str, float]  # selection gives no credit beyond these, so that it favours what is simple
    how: Play
    explain: bool

    def __call__(self, domain: Domain, source: str, new: bool) -> Score:
        admission = domain.admit(source, [*self.seeds.selection, *self.seeds.payoff], self.witnesses if new else ())
        episodes = list(zip(self.seeds.selection, admission.levels, strict=False))
        results = [(weight, domain.score(policy, episodes, self.how.of(policy))) for policy, weight in self.mixture]
        if broken := next((o for _, outcomes in results for o in outcomes if o.broken), None):
            raise Invalid(broken.reason, CRASHED)  # or breaking down would be a way to win
        hopeless = self._never_won(domain, admission, episodes, [outcomes for _, outcomes in results])
        successes = [[1 if at in hopeless else o.payoff for at, o in enumerate(own)] for _, own in results]
        objectives = {
            "failure": _tidy(1 - sum(w * fmean(own) for (w, _), own in zip(results, successes, strict=True))),
            "novelty": _tidy(min(math.dist(admission.features, other) for other in self.archived)),
            "size": shape_of(domain.briefs["environment"], source).size,
        }
        feedback = [_SAME_LEVEL] if len(set(admission.levels)) == 1 else []
        if hopeless:
            feedback.append(f"No witness wins {len(hopeless)} of its {len(episodes)} seeds, so those add no failure.")
        if self.explain:
            outcomes = max(results, key=lambda result: result[0])[1]
            (_, level), outcome = min(zip(episodes, outcomes, strict=True), key=lambda pair: pair[1].payoff)
            lost = outcome.payoff < 1
            feedback.append(f"A level on which the most likely policy {'loses' if lost else 'wins, as it did on all'}:")
            feedback.append(domain.describe(level, outcome if lost else None))
        standing = {name: min(objectives[name], enough) for name, enough in self.enough.items()}
        return Score(objectives, standing, "\n".join(feedback))

    def exercise(self, domain: Domain, source: str) -> None:
        domain.admit(source, self.seeds.selection)

    def _never_won(
        self, domain: Domain, admission: Admission, episodes: Sequence[Episode], played: Sequence[Sequence[Outcome]]
    ) -> set[int]:
        """The episodes that may be impossible. The mixture has `played` them all."""
        if (bar := admission.bar) is None:
            return set()
        left = [at for at in range(len(episodes)) if all(outcomes[at].payoff < bar for outcomes in played)]
        tried = {policy for policy, _ in self.mixture}
        for policy in filter(None, [admission.witness, *self.witnesses[:WITNESSES]]):
            if left and policy not in tried:
                outcomes = domain.score(policy, [episodes[at] for at in left], Play())
                left = [at for at, outcome in zip(left, outcomes, strict=True) if outcome.payoff < bar]
        return set(left)


def measure(
    spec: DomainSpec, trial: PolicyTrial | EnvironmentTrial, objectives: Sequence[str], source: str, new: bool
) -> Score:
    try:
        score = trial(spec.load(), source, new)
        found = score.objectives | {"diversity": 0.0}  # the search fills that in
        if "cpu_seconds" in objectives:
            found["cpu_seconds"] = min(_time(spec.load(), trial, source) for _ in range(TIMINGS))
    except Invalid as rejection:
        return Score(reason=rejection.reason, violation=rejection.violation)
    return replace(score, objectives={name: found[name] for name in objectives})


def _time(domain: Domain, trial: PolicyTrial | EnvironmentTrial, source: str) -> float:
    with watching(source) as watch:
        trial.exercise(domain, source)
    return watch.total.cpu_seconds


def retest(spec: DomainSpec, trial: PolicyTrial | EnvironmentTrial, objectives: Sequence[str], source: str) -> Row:
    """The objectives that are rates, each with a 95% interval.

    A seed counts as one observation however many environments share it, which errs on the wide side.
    """
    score = measure(spec, trial, [name for name in objectives if name not in (*BUILT_IN, "novelty")], source, False)
    if isinstance(trial, PolicyTrial):
        varied = any(len({level for _, level in opponent.episodes}) > 1 for opponent in trial.opponents)
        count = len(trial.opponents[0].episodes) if varied else 1
    else:
        count = 1 if score.feedback.startswith(_SAME_LEVEL) else len(trial.seeds.selection)
    return {
        name: dict(zip(("value", "low", "high"), (rate, *wilson(rate, count)), strict=True))
        for name, rate in score.objectives.items()
    }


def _report(domain: Domain, results: Sequence[tuple[Opponent, list[Outcome]]]) -> str:
    """Success by environment, and the loss that matters most: a fault, else one where the weight is."""
    rates = ", ".join(f"{opponent.id} {fmean(o.payoff for o in own):.2f}" for opponent, own in results)
    losses = [
        (opponent, level, outcome)
        for opponent, own in results
        for (_, level), outcome in zip(opponent.episodes, own, strict=True)
        if outcome.payoff < 1
    ]
    if not losses:
        return "It won every episode."
    opponent, level, outcome = max(losses, key=lambda loss: (loss[2].fault, loss[0].weight))
    return (
        f"Success by environment: {rates}.\nA level of {opponent.id} that it lost:\n{domain.describe(level, outcome)}"
    )


def _tidy(value: float) -> float:
    """Rounding noise must not decide between equal programs."""
    return round(value, 6) + 0.0
