"""Measuring policies and generators in a round, and telling the model how it stands. Each `domain` is a `Levels`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from coevo.errors import Invalid
from coevo.game import MixtureReferee, Move, payoff_interval, rounded
from coevo.records import CRASHED, Interval, Outcome, Row, Score
from coevo.variation import shape_of

from .episodes import ENVIRONMENT, WITNESSES, Admission, Episode, Play, episodes_of
from .scale import Scale

_SHOWN = 2  # generators in a prompt, at each of the strong and the weak end
_TRIED = 4  # episodes, of which a designer is shown the worst


@dataclass(frozen=True)
class PolicyReferee(MixtureReferee):
    """The usual payoffs, from one batch of episodes that may be cut short, and with a lost level as feedback.

    Attributes:
        how: The shortcuts that search may take.
        leader: The best archived policy, whose states behaviour is compared on.
    """

    how: Play
    leader: str

    @classmethod
    def of_levels(cls, move: Move) -> Self:
        """The referee of a move."""
        game = move.settings.game
        return cls.of(move, how=Play(game.dense_progress, game.cut_stalls), leader=move.leader.source)

    @property
    def episodes(self) -> list[Episode]:
        """Against all opponents."""
        return episodes_of([opponent.match for opponent in self.opponents])

    def play(self, domain: Any, source: str, strict: bool) -> list[list[Outcome]]:
        outcomes = iter(domain.score(source, self.episodes, replace(self.how, strict=strict).of(source)))
        return [list(islice(outcomes, len(opponent.match.seeds))) for opponent in self.opponents]

    def feedback(self, domain: Any, played: Sequence[Sequence[Outcome]]) -> str:
        """The mean by environment, and the loss that matters most: a fault, else one where the weight is."""
        scale: Scale = domain.scale
        means = []
        losses = []
        for opponent, outcomes in zip(self.opponents, played, strict=True):
            means.append(f"{opponent.id} {scale.text(fmean(outcome.payoff for outcome in outcomes))}")
            for (_, level), outcome in zip(episodes_of([opponent.match]), outcomes, strict=True):
                if outcome.payoff < scale.highest:
                    losses.append((opponent, level, outcome))
        if not losses:
            return "It won every episode." if scale.is_success else "It had the top score in every episode."
        if not scale.is_success:  # nearly every episode falls short of the top, so the worst says the most
            losses.sort(key=lambda loss: loss[2].payoff)
        opponent, level, outcome = max(losses, key=lambda loss: (loss[2].fault, loss[0].weight))
        listed = ", ".join(means)
        episode = domain.describe(level, outcome)
        if scale.is_success:
            return f"Success by environment: {listed}.\nA level of {opponent.id} that it lost:\n{episode}"
        return f"Mean score by environment: {listed}.\nThe level of {opponent.id} on which it did worst:\n{episode}"


class _Played(NamedTuple):
    """The mixture's episodes on a generator's levels."""

    episodes: list[Episode]
    outcomes: list[list[Outcome]]  # by policy and episode
    hopeless: set[int]  # the places of the episodes that may be impossible
    shares: list[list[float]]  # the payoffs as shares of the range, with 1 for a hopeless episode


@dataclass(frozen=True)
class GeneratorReferee:
    """It gives the objectives `failure`, `novelty` and `size`. `failure` is a share of the payoffs' range.

    Attributes:
        seeds: Those that are played.
        further_seeds: Those whose levels must pass the gates too.
        mixture: The policies' sources and weights.
        witnesses: The archived policies, newest first.
        archived: The features of the archived generators.
        enough: Selection gives no credit beyond these objectives, so that it favours what is simple.
        how: The shortcuts that search may take.
        wants_feedback: Whether a model will read it.
    """

    seeds: Sequence[int]
    further_seeds: Sequence[int]
    mixture: Sequence[tuple[str, float]]
    witnesses: Sequence[str]
    archived: Sequence[Any]
    enough: Mapping[str, float]
    how: Play
    wants_feedback: bool

    @classmethod
    def of(cls, move: Move) -> Self:
        """The referee of a move."""
        payoffs = move.payoffs
        policies = [policy.source for policy in payoffs.opponents]
        return cls(
            seeds=move.seeds.payoff if move.retest else move.seeds.selection,
            further_seeds=() if move.retest else move.seeds.payoff,
            mixture=[(policy, weight) for policy, weight in zip(policies, payoffs.weights, strict=True) if weight],
            witnesses=policies[::-1],
            archived=[move.entries[generator.id].features for generator in payoffs.archive],
            enough=_enough(move),
            how=Play(cut_stalls=move.settings.game.cut_stalls),
            wants_feedback=move.wants_feedback,
        )

    @property
    def likeliest(self) -> int:
        """The place in the mixture of the policy with the most weight."""
        return int(np.argmax([weight for _, weight in self.mixture]))

    def measure(self, domain: Any, source: str, new: bool) -> Score:
        admission = domain.admit(source, [*self.seeds, *self.further_seeds], self.witnesses if new else ())
        return self._score(domain, source, admission)

    def exercise(self, domain: Any, source: str) -> None:
        domain.admit(source, self.seeds)

    def estimate(self, domain: Any, source: str) -> Mapping[str, Interval]:
        """The interval is of the kind that suits the domain's payoffs, so it is found in their units."""
        scale: Scale = domain.scale
        admission = domain.admit(source, self.seeds)
        shares = self._play(domain, admission).shares
        failure = self._failure(map(fmean, shares))
        by_seed = [scale.payoff(self._failure(seed)) for seed in zip(*shares, strict=True)]
        count = 1 if _is_constant(admission) else len(self.seeds)
        interval = payoff_interval(scale.payoff(failure), count, domain.payoff_range, by_seed)
        assert interval["low"] is not None and interval["high"] is not None
        low = scale.share(interval["low"])
        high = scale.share(interval["high"])
        return {"failure": {"value": failure, "low": low, "high": high}}

    def _play(self, domain: Any, admission: Admission) -> _Played:
        episodes = list(zip(self.seeds, admission.levels, strict=False))
        played = [domain.score(policy, episodes, self.how.of(policy)) for policy, _ in self.mixture]
        for outcome in (outcome for outcomes in played for outcome in outcomes if outcome.broken):
            raise Invalid(outcome.reason, CRASHED, outcome.cause)  # or breaking down would be a way to win
        hopeless = self._never_won(domain, admission, episodes, played)
        shares = [
            [1 if at in hopeless else domain.scale.share(outcome.payoff) for at, outcome in enumerate(outcomes)]
            for outcomes in played
        ]
        return _Played(episodes, played, hopeless, shares)

    def _failure(self, shares: Iterable[float]) -> float:
        """How far the mixture falls short of the top, given each of its policies' share of the range."""
        success = 0.0
        for (_, weight), share in zip(self.mixture, shares, strict=True):
            success += weight * share
        return rounded(1 - success)

    def _score(self, domain: Any, source: str, admission: Admission) -> Score:
        episodes, played, hopeless, shares = self._play(domain, admission)
        objectives = {
            "failure": self._failure(map(fmean, shares)),
            "novelty": rounded(min(math.dist(admission.features, other) for other in self.archived)),
            "size": shape_of(domain.briefs[ENVIRONMENT], source).size,
        }
        standing = {name: min(objectives[name], enough) for name, enough in self.enough.items()}
        feedback = ["It gives the same level for every seed."] if _is_constant(admission) else []
        if hopeless:
            feedback.append(f"No witness wins {len(hopeless)} of its {len(episodes)} seeds, so those add no failure.")
        if self.wants_feedback:
            feedback.append(_hardest_level(domain, episodes, played[self.likeliest]))
        return Score(objectives, standing, "\n".join(feedback))

    def _never_won(
        self, domain: Any, admission: Admission, episodes: Sequence[Episode], played: Sequence[Sequence[Outcome]]
    ) -> set[int]:
        """The places of the episodes that may be impossible. The mixture has `played` them all."""
        bar = admission.bar
        if bar is None:
            return set()
        share = domain.scale.share
        left = [at for at in range(len(episodes)) if all(share(outcomes[at].payoff) < bar for outcomes in played)]
        tried = {policy for policy, _ in self.mixture}
        for policy in [admission.witness, *self.witnesses[:WITNESSES]]:
            if left and policy and policy not in tried:
                outcomes = domain.score(policy, [episodes[at] for at in left], Play())
                left = [at for at, outcome in zip(left, outcomes, strict=True) if share(outcome.payoff) < bar]
        return set(left)


def policy_situation(move: Move, scale: Scale) -> tuple[str, Row]:
    """The template for policy search, and its variables."""
    opponents = MixtureReferee.of(move).opponents
    return "policy_situation", {"opponents": [opponent for opponent in opponents if opponent.weight], "scale": scale}


def rivals_episode(domain: Any, move: Move) -> str:
    """For a designer's prompts: the likeliest policy at play, on the archived generator that it does worst on."""
    if not move.wants_feedback:
        return ""
    likeliest = int(np.argmax(move.payoffs.weights))
    generator = move.payoffs.archive[int(np.argmin(move.matrix[likeliest]))]
    levels = move.entries[generator.id].player
    episodes = [(seed, levels[seed]) for seed in move.seeds.selection[:_TRIED]]
    outcomes = domain.score(move.payoffs.opponents[likeliest].source, episodes, Play())
    (_, level), outcome = min(zip(episodes, outcomes, strict=True), key=lambda pair: pair[1].payoff)
    return f"Here that policy plays a level of {generator.id}:\n{domain.describe(level, outcome)}"


def generator_situation(move: Move, scale: Scale, episode: str) -> tuple[str, Row]:
    """The template for the search for generators, and its variables."""
    payoffs = move.payoffs
    means = (np.array(payoffs.weights) @ move.matrix).tolist()
    ranked = sorted(zip(payoffs.archive, means, strict=True), key=lambda pair: pair[1])
    return "environment_situation", {
        "ranked": ranked,
        "shown": [pair for at, pair in enumerate(ranked) if at < _SHOWN or at >= len(ranked) - _SHOWN],
        "rival": payoffs.opponents[int(np.argmax(payoffs.weights))],
        "episode": episode,
        "room": move.room,
        "scale": scale,
        "min_failure": payoffs.settings.min_failure if _enough(move) else None,
        "min_novelty": payoffs.settings.min_novelty,
    }


def _enough(move: Move) -> dict[str, float]:
    settings = move.payoffs.settings
    if settings.archive != "simplest":
        return {}
    return {"failure": (settings.min_failure or 0) + 1e-6, "novelty": settings.min_novelty or 0.0}


def _is_constant(admission: Admission) -> bool:
    return len(set(admission.levels)) == 1


def _hardest_level(domain: Any, episodes: Sequence[Episode], outcomes: Sequence[Outcome]) -> str:
    (_, level), outcome = min(zip(episodes, outcomes, strict=True), key=lambda pair: pair[1].payoff)
    if not domain.scale.is_success:
        return f"The level on which the most likely policy does worst:\n{domain.describe(level, outcome)}"
    if outcome.payoff < 1:
        return f"A level on which the most likely policy loses:\n{domain.describe(level, outcome)}"
    return f"A level on which the most likely policy wins, as it did on all:\n{domain.describe(level, outcome)}"
