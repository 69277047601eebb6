"""What workers do for a game. Each job takes a DomainSpec and plain data, and keeps no state."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game.capabilities import Admits, Exploitable, Match, Referee
from coevo.game.matches import play_as
from coevo.game.move import Entry, Seeds
from coevo.game.spec import DomainSpec
from coevo.protocols import Domain, Probe
from coevo.records import Interval, Outcome, Role, Score
from coevo.sandbox.watching import TIMINGS, watching


def enter(
    spec: DomainSpec, side: Role, source: str, seeds: Seeds, rivals: Sequence[str], likeliest: str | None
) -> Entry:
    """A program as its archive is to keep it. Raises Invalid."""
    with spec.using() as domain:
        if isinstance(domain, Admits):
            return domain.enter(side, source, seeds, rivals, likeliest)
        return Entry(domain.prepare(side, source, seeds.both))


def play(spec: DomainSpec, row: Any, matches: Sequence[Match]) -> list[list[Outcome]]:
    """A prepared row's outcomes in each match."""
    with spec.using() as domain:
        return play_as(domain, domain.sides[0], row, matches)


def play_source(spec: DomainSpec, source: str, matches: Sequence[Match]) -> list[list[Outcome]]:
    """The same, for a row that is yet to be prepared. If that fails, it forfeits every episode."""
    with spec.using() as domain:
        try:
            row = domain.prepare(domain.sides[0], source, sorted({seed for _, seeds in matches for seed in seeds}))
        except Invalid as fault:
            forfeit = Outcome(domain.payoff_range[0], reason=fault.reason, fault=True, cause=fault.cause)
            return [[forfeit] * len(seeds) for _, seeds in matches]
    return play(spec, row, matches)


def measure(spec: DomainSpec, referee: Referee, objectives: Sequence[str], source: str, new: bool) -> Score:
    """A program's score on these objectives."""
    try:
        with spec.using() as domain:
            score = referee.measure(domain, source, new)
            values = {**score.objectives, "diversity": 0.0}  # the search fills that in
            if "cpu_seconds" in objectives:
                values["cpu_seconds"] = min(_time(domain, referee, source) for _ in range(TIMINGS))
    except Invalid as rejection:
        return Score.rejected(rejection)
    return replace(score, objectives={name: values[name] for name in objectives})


def estimate(spec: DomainSpec, referee: Referee, objectives: Sequence[str], source: str) -> dict[str, Interval]:
    """Those of the objectives that depend on the seeds, with their intervals. A program that fails now has none."""
    with suppress(Invalid), spec.using() as domain:
        estimates = referee.estimate(domain, source)
        return {name: estimates[name] for name in objectives if name in estimates}
    return {}


def exploitability(spec: DomainSpec, players: Sequence[Any], weights: Sequence[Sequence[float]]) -> list[float]:
    """That of some mixtures of prepared rows, each given by its weights. The domain must be `Exploitable`."""
    with spec.using() as domain:
        assert isinstance(domain, Exploitable)
        return [float(figure) for figure in domain.exploitability(players, np.array(weights))]


def probe(spec: DomainSpec, referee: Referee, kind: Probe, source: str) -> Any:
    """A closer look at a valid program, for a method."""
    with spec.using() as domain:
        if kind != "profile":
            return getattr(domain, kind)(referee, source)
        with watching(source, True) as watch, suppress(Invalid):
            referee.exercise(domain, source)
        return watch.hot_spots()


def _time(domain: Domain, referee: Referee, source: str) -> float:
    with watching(source) as watch:
        referee.exercise(domain, source)
    return watch.total.cpu_seconds
