"""Playing prepared programs against each other, from either side's point of view."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from coevo.errors import BadInput, Invalid
from coevo.game.capabilities import Batches, Match
from coevo.protocols import Domain
from coevo.records import CRASHED, SUCCESS_RANGE, Instances, Interval, Outcome, Role
from coevo.search.intervals import student_interval, wilson_interval


def match(player: Any, seeds: Sequence[int]) -> Match:
    """Episodes against a prepared program, with no more of it than they need."""
    if isinstance(player, Instances):
        player = Instances({seed: player[seed] for seed in seeds})
    return Match(player, seeds)


def distinct_episodes(*matches: Match) -> int:
    """The most different episodes in any of these matches. A generator may build the same instance for many seeds."""
    counts = (
        len({player[seed] for seed in seeds}) if isinstance(player, Instances) else len(seeds)
        for player, seeds in matches
    )
    return max(counts)


def play_as(
    domain: Domain, side: Role, player: Any, matches: Sequence[Match], strict: bool = False
) -> list[list[Outcome]]:
    """Each match's outcomes as that side sees them: a higher payoff is better, and `broken` is the opponent's fault.

    In a symmetric game each seed is played from both seats. With `strict`, a domain may raise Invalid at a hang.
    """
    if side != domain.sides[0]:
        return _as_column(domain, player, matches)
    if isinstance(domain, Batches):
        return domain.play_all(player, matches, strict)
    as_row = [_play(domain, player, column, seeds) for column, seeds in matches]
    if len(domain.sides) > 1:
        return as_row
    seats = zip(as_row, _as_column(domain, player, matches), strict=True)
    return [list(map(from_both_seats, first, second)) for first, second in seats]


def from_both_seats(first: Outcome, second: Outcome) -> Outcome:
    """The mean of a program's outcomes in the two seats of one seed, both as it sees them.

    It has the reason of the one that says more: a fault of this program's, then any fault, then a loss.
    """
    telling = min(first, second, key=lambda outcome: (not outcome.fault, outcome.broken, outcome.payoff))
    return replace(telling, payoff=(first.payoff + second.payoff) / 2, steps=first.steps + second.steps, actions=b"")


def require_one_whole(played: Sequence[Sequence[Outcome]], domain: Domain) -> None:
    """Reject a program that has a fault in every episode, if only in one seat, so that it can be repaired."""
    lowest, _ = domain.payoff_range
    outcomes = [outcome for outcomes in played for outcome in outcomes]
    if all(outcome.fault and (outcome.payoff == lowest or not outcome.broken) for outcome in outcomes):
        raise Invalid(f"failed in every episode: {outcomes[0].reason}", CRASHED, outcomes[0].cause)


def mirrored(payoff: Any, payoff_range: tuple[float, float]) -> Any:
    """A payoff, or an array of them, as the other side sees it. It lies in the same range."""
    return sum(payoff_range) - payoff


def payoff_interval(
    mean: float, count: int, payoff_range: tuple[float, float], payoffs: Sequence[float] = ()
) -> Interval:
    """The 95% interval of a mean payoff: Wilson's for success rates and for wins and losses, and else Student's.

    Args:
        mean: The estimate.
        count: The independent episodes behind it.
        payoff_range: The domain's.
        payoffs: Those episodes' own. Without them the interval is Wilson's, which errs on the wide side.
    """
    lowest, highest = payoff_range
    if count > 1 and tuple(payoff_range) != SUCCESS_RANGE and any(lowest < payoff < highest for payoff in payoffs):
        student = student_interval(payoffs)
        if student["low"] is not None and student["high"] is not None:
            half = (student["high"] - student["low"]) / 2
            return {"value": mean, "low": max(lowest, mean - half), "high": min(highest, mean + half)}
    span = highest - lowest
    share = min(1.0, max(0.0, (mean - lowest) / span))  # rounding may have taken it past an end
    low, high = wilson_interval(share, count)
    return {"value": mean, "low": lowest + span * low, "high": lowest + span * high}


def _as_column(domain: Domain, player: Any, matches: Sequence[Match]) -> list[list[Outcome]]:
    return [[_flipped(outcome, domain) for outcome in _play(domain, row, player, seeds)] for row, seeds in matches]


def _play(domain: Domain, row: Any, column: Any, seeds: Sequence[int]) -> list[Outcome]:
    try:
        outcomes = list(domain.play(row, column, seeds))
    except Invalid as fault:  # nobody could tell whose it is
        advice = "catch it, and return an Outcome in which the program at fault forfeits"
        raise BadInput(f"game.domain: `play` let a program's fault pass ({fault.reason}); {advice}") from None
    if len(outcomes) != len(seeds) or not all(isinstance(outcome, Outcome) for outcome in outcomes):
        raise BadInput("game.domain: `play` must return an Outcome for each seed")
    lowest, highest = domain.payoff_range
    for outcome in outcomes:
        if not (isinstance(outcome.payoff, Real) and lowest <= outcome.payoff <= highest):
            raise BadInput(f"game.domain: `play` gave {outcome.payoff!r}, outside payoff_range = {lowest, highest}")
    return [replace(outcome, payoff=float(outcome.payoff)) for outcome in outcomes]


def _flipped(outcome: Outcome, domain: Domain) -> Outcome:
    """`progress` says how near the row came, so the column has none."""
    payoff = mirrored(outcome.payoff, domain.payoff_range)
    return replace(outcome, payoff=payoff, progress=0.0, broken=outcome.fault and not outcome.broken)
