"""Measuring a program by its payoffs against the other side's archive. It serves any side of any domain."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np

from coevo.game.capabilities import Match
from coevo.game.matches import distinct_episodes, match, payoff_interval, play_as, require_one_whole
from coevo.game.move import Move
from coevo.protocols import Domain
from coevo.records import Interval, Outcome, Role, Score, stream
from coevo.variation.brief import shape_of

_FEWEST_EPISODES = 4  # against each opponent that is played at all
_TIEBREAK = 1e-7  # below the rounding of payoffs, so that progress decides only between equal ones
_SMALL_ENOUGH = 0.75  # of the leader's size; with credit for less, stubs would fill the population


@dataclass(frozen=True)
class Opponent:
    """An archived program, as the other side's search meets it.

    Attributes:
        id: Its name in the run.
        weight: In the mixture to answer.
        sampled: Whether it counts toward `mean_payoff`. All count toward `worst_payoff`.
        match: The episodes against it.
    """

    id: str
    weight: float
    sampled: bool
    match: Match


@dataclass(frozen=True)
class MixtureReferee:
    """It gives `payoff`, `mean_payoff`, `worst_payoff` and `size`. A domain may override `play` and `feedback`.

    Attributes:
        side: Whose programs it measures.
        opponents: Samples of the mixture and of the archive, so that a candidate's cost does not grow with the run.
        small_enough: Selection gives no credit for a size below this.
        wants_feedback: Whether a model will read it.
    """

    side: Role
    opponents: Sequence[Opponent]
    small_enough: float
    wants_feedback: bool

    @classmethod
    def of(cls, move: Move, **more: Any) -> Self:
        """The referee of a move. `more` are a subclass's further fields."""
        small_enough = _SMALL_ENOUGH * move.leader.objectives.get("size", 0)
        return cls(move.payoffs.side, _opponents(move), small_enough, move.wants_feedback, **more)

    def measure(self, domain: Domain, source: str, new: bool) -> Score:
        played = self.play(domain, source, strict=new)
        if new:
            require_one_whole(played, domain)
        means = [fmean([outcome.payoff for outcome in outcomes]) for outcomes in played]
        payoffs = self._means(means)
        progress = self._means([fmean([outcome.progress for outcome in outcomes]) for outcomes in played])
        size = shape_of(domain.briefs[self.side], source).size
        standing = {name: payoffs[name] + _TIEBREAK * progress[name] for name in payoffs}
        standing["size"] = max(size, self.small_enough)
        return Score(
            objectives={**payoffs, "worst_payoff": rounded(min(means)), "size": size},
            standing=standing,
            feedback=self.feedback(domain, played) if self.wants_feedback else "",
            payoffs={opponent.id: rounded(mean) for opponent, mean in zip(self.opponents, means, strict=True)},
        )

    def exercise(self, domain: Domain, source: str) -> None:
        self.play(domain, source, strict=False)

    def estimate(self, domain: Domain, source: str) -> Mapping[str, Interval]:
        """A seed counts as one observation however many opponents share it, which errs on the wide side."""
        played = self.play(domain, source, strict=False)
        by_opponent = [fmean(outcome.payoff for outcome in outcomes) for outcomes in played]
        by_seed = [self._means([outcome.payoff for outcome in outcomes]) for outcomes in zip(*played, strict=True)]
        count = len(by_seed) if distinct_episodes(*(opponent.match for opponent in self.opponents)) > 1 else 1
        estimates = {
            name: payoff_interval(mean, count, domain.payoff_range, [seed[name] for seed in by_seed])
            for name, mean in self._means(by_opponent).items()
        }
        against_the_worst = [outcome.payoff for outcome in played[int(np.argmin(by_opponent))]]
        worst = payoff_interval(rounded(min(by_opponent)), count, domain.payoff_range, against_the_worst)
        return estimates | {"worst_payoff": worst}

    def play(self, domain: Any, source: str, strict: bool) -> list[list[Outcome]]:
        """The outcomes against each opponent, as this side sees them. With `strict` a hang may raise Invalid."""
        matches = [opponent.match for opponent in self.opponents]
        seeds = sorted({seed for _, seeds in matches for seed in seeds})
        return play_as(domain, self.side, domain.prepare(self.side, source, seeds), matches, strict)

    def feedback(self, domain: Any, played: Sequence[Sequence[Outcome]]) -> str:
        """For prompts: the mean payoff against each opponent, and the program's first fault."""
        means = [fmean(outcome.payoff for outcome in outcomes) for outcomes in played]
        listed = ", ".join(f"{opponent.id} {mean:.3g}" for opponent, mean in zip(self.opponents, means, strict=True))
        faults = [outcome.reason for outcomes in played for outcome in outcomes if outcome.fault and not outcome.broken]
        forfeits = f"\nIt forfeited {len(faults)} episodes, the first for this: {faults[0]}" if faults else ""
        return f"Mean payoff by opponent: {listed}.{forfeits}"

    def _means(self, by_opponent: Sequence[float]) -> dict[str, float]:
        pairs = list(zip(self.opponents, by_opponent, strict=True))
        return {
            "payoff": rounded(sum(opponent.weight * value for opponent, value in pairs)),
            "mean_payoff": rounded(fmean(value for opponent, value in pairs if opponent.sampled)),
        }


def rounded(value: float) -> float:
    """An objective to six decimals, so that rounding noise does not decide between equal programs."""
    return round(value, 6) + 0.0  # the sum turns -0.0 into 0.0


def _opponents(move: Move) -> list[Opponent]:
    weights = _mixture_sample(move)
    sample = _archive_sample(move, weights)
    return [
        Opponent(
            program.id, weight, at in sample, match(move.entries[program.id].player, _seeds(move, program.id, weight))
        )
        for at, (program, weight) in enumerate(zip(move.payoffs.opponents, weights, strict=True))
        if weight or at in sample
    ]


def _mixture_sample(move: Move) -> Sequence[float]:
    """The mixture's weights; or if it has too many members, those of a systematic sample, which has the same mean."""
    weights = move.payoffs.weights
    most = move.settings.game.mixture_sample
    if np.count_nonzero(weights) <= most:
        return weights
    offset = stream(move.settings.seed, move.round, "mixture").random()
    bounds = np.cumsum(weights)
    drawn = np.searchsorted(bounds, (offset + np.arange(most)) / most * bounds[-1], side="right")
    shares: list[float] = (np.bincount(drawn, minlength=len(weights)) / most).tolist()
    return shares


def _archive_sample(move: Move, weights: Sequence[float]) -> set[int]:
    """The places of the newest opponent and some others; or if no objective needs them, of one that is met anyway."""
    if move.payoffs.objectives.keys().isdisjoint(("mean_payoff", "worst_payoff")):
        return {int(np.argmax(weights))}
    newest = len(move.payoffs.opponents) - 1
    older = stream(move.settings.seed, move.round, "sample").permutation(newest)
    return {newest, *older[: move.settings.game.archive_sample - 1].tolist()}


def _seeds(move: Move, opponent: str, weight: float) -> Sequence[int]:
    """A share of the selection seeds by its weight. They change each round, so a flaw that some miss comes to light."""
    if move.retest:
        return move.seeds.payoff
    selection = move.seeds.selection
    count = max(_FEWEST_EPISODES, math.ceil(weight * len(selection)))
    order = stream(move.settings.seed, move.round, opponent).permutation(len(selection))
    return [selection[at] for at in order[:count]]
