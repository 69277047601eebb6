"""Mixtures against opponents that search never saw. Nothing here flows back into a run."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import closing, suppress
from statistics import fmean
from typing import Any, cast

from coevo.errors import BadInput, Invalid
from coevo.game import jobs
from coevo.game.capabilities import Benchmark, Exploitable, HasBaselines, Match, Measures, Steps
from coevo.game.matches import distinct_episodes, match, payoff_interval
from coevo.game.meta_policy import MetaPolicy, Mixture, draw, stepping
from coevo.game.spec import DomainSpec
from coevo.game.suites import Suite, valid_outsider
from coevo.protocols import Domain
from coevo.records import Evaluation, FixedInstances, Interval, Outcome, evaluation_row, measures_of
from coevo.sandbox.workers import Pool
from coevo.search.engine import Reporter

Baseline = Callable[[Any], Any]  # the user's own agent, from observation to action, which runs unconfined
_BATCH = 100  # episodes in one job
_REFERENCE_BATCH = 5


def evaluate(
    spec: DomainSpec,
    mixtures: Mapping[str, Mixture],
    suite: Suite,
    seeds: Sequence[int],
    workers: Pool,
    reporter: Reporter,
    baselines: Mapping[str, Baseline] | None = None,
    reference: bool = False,
) -> list[Evaluation]:
    """One row for each opponent and each mixture or baseline, all on the same seeds.

    Args:
        spec: The domain.
        mixtures: By name. Each draws one member for an episode.
        suite: The opponents.
        seeds: The episodes.
        workers: Where the mixtures play.
        reporter: The progress bar.
        baselines: By name. They play in this process.
        reference: Play each episode alone, in a plain gymnasium loop.
    """
    domain = spec.load()
    if reference and not isinstance(domain, Steps):
        raise BadInput("--reference plays in a gymnasium environment, and this domain has none; leave it out")
    opponents = {name: valid_outsider(spec, name, source, seeds) for name, source in suite.items()}
    if isinstance(domain, Exploitable) and not (reference or baselines):
        return _exactly(spec, mixtures, opponents, seeds, workers, reporter)
    outcomes = _sampled(spec, mixtures, opponents, seeds, workers, reporter, reference)
    rows = []
    for name, opponent in opponents.items():
        played = Match(opponent, _seeds_against(opponent, seeds))
        for label, agent in (baselines or {}).items():
            outcomes[name][label] = [_step_through(domain, agent, opponent, seed, reference) for seed in played.seeds]
        rows += [_row(label, name, played, results, spec) for label, results in outcomes[name].items()]
    return rows


def with_baselines(spec: DomainSpec, mixtures: Mapping[str, Mixture]) -> dict[str, Mixture]:
    """The mixtures, followed by the domain's own baselines if it has any."""
    domain = spec.load()
    sources = domain.baselines if isinstance(domain, HasBaselines) else {}
    return {**mixtures, **{name: [(source, 1.0)] for name, source in sources.items() if name not in mixtures}}


def figures(
    spec: DomainSpec, mixtures: Mapping[str, Mixture], rows: Sequence[Evaluation], workers: Pool
) -> dict[str, dict[str, float]]:
    """The domain's own figures for each mixture, given its evaluation. Most domains have none."""
    by_policy: dict[str, dict[str, float]] = {name: {} for name in mixtures}
    for name in mixtures:
        measures = [measures_of(row) for row in rows if row["policy"] == name]
        if measures:
            by_policy[name] = {key: fmean(row[key] for row in measures) for key in measures[0]}
    with spec.using() as domain:
        if isinstance(domain, Exploitable):
            exploitabilities = workers.submit(_exploitability, spec, list(mixtures.values())).result()
            for name, exploitability in zip(mixtures, exploitabilities, strict=True):
                by_policy[name]["exploitability"] = exploitability
        if isinstance(domain, Benchmark):
            for name in mixtures:
                payoffs = {row["environment"]: row["payoff"] for row in rows if row["policy"] == name}
                by_policy[name] |= {key: float(value) for key, value in domain.figures(payoffs).items()}
    return by_policy


def _exploitability(spec: DomainSpec, mixtures: Sequence[Mixture]) -> list[float]:
    """A job. A mixture with a member that breaks a rule forfeits, so it is as exploitable as the range allows."""
    players = {}
    with spec.using() as domain:
        for source in dict.fromkeys(source for mixture in mixtures for source, weight in mixture if weight):
            with suppress(Invalid):
                players[source] = domain.prepare(domain.sides[0], source, [])
    lowest, highest = domain.payoff_range
    results = []
    for mixture in mixtures:
        members = [(source, weight) for source, weight in mixture if weight]
        if all(source in players for source, _ in members):
            weights = [weight for _, weight in members]
            results += jobs.exploitability(spec, [players[source] for source, _ in members], [weights])
        else:
            results.append((highest - lowest) / 2)
    return results


def _exactly(
    spec: DomainSpec,
    mixtures: Mapping[str, Mixture],
    opponents: Mapping[str, Any],
    seeds: Sequence[int],
    workers: Pool,
    reporter: Reporter,
) -> list[Evaluation]:
    """In an exact game each member plays once, and counts by its weight, since drawing members would only add noise."""
    matches = [match(opponent, seeds[:1]) for opponent in opponents.values()]
    sources = dict.fromkeys(source for mixture in mixtures.values() for source, weight in mixture if weight)
    playing = {source: workers.submit(jobs.play_source, spec, source, matches) for source in sources}
    _wait(list(playing.values()), reporter)
    payoff_range = spec.load().payoff_range
    rows = []
    for at, name in enumerate(opponents):
        for label, mixture in mixtures.items():
            members = [(playing[source].result()[at][0], weight) for source, weight in mixture if weight]
            mean = math.fsum(outcome.payoff * weight for outcome, weight in members)
            telling = max((outcome for outcome, _ in members), key=lambda outcome: outcome.fault)
            payoff = Interval(value=mean, low=mean, high=mean)
            rows.append(evaluation_row(label, name, [telling] * len(seeds), payoff, len(seeds), payoff_range))
    return rows


def _sampled(
    spec: DomainSpec,
    mixtures: Mapping[str, Mixture],
    opponents: Mapping[str, Any],
    seeds: Sequence[int],
    workers: Pool,
    reporter: Reporter,
    reference: bool,
) -> dict[str, dict[str, list[Outcome]]]:
    """By opponent and mixture, the outcome of each episode, which a drawn member plays."""
    alike: dict[Sequence[int], list[str]] = {}  # the opponents that are met on the same seeds
    for name, opponent in opponents.items():
        alike.setdefault(_seeds_against(opponent, seeds), []).append(name)
    drawn: dict[str, Mapping[str, list[tuple[str, int]]]] = {}  # by opponent and mixture: sources and seeds
    batches: list[tuple[str, list[int], Sequence[str]]] = []
    for shared, group in alike.items():
        episodes = {
            label: [(mixture[draw(mixture, seed)][0], seed) for seed in shared] for label, mixture in mixtures.items()
        }
        drawn |= dict.fromkeys(group, episodes)
        batches += _batches(list(episodes.values()), group, _REFERENCE_BATCH if reference else _BATCH)

    job = _play_alone if reference else jobs.play_source
    playing = [
        workers.submit(job, spec, source, [match(opponents[name], some) for name in names])
        for source, some, names in batches
    ]
    _wait(playing, reporter)
    played: dict[tuple[str, str, int], Outcome] = {}
    for (source, some, names), future in zip(batches, playing, strict=True):
        for name, results in zip(names, future.result(), strict=True):
            played |= {(name, source, seed): outcome for seed, outcome in zip(some, results, strict=True)}
    return {
        name: {label: [played[name, *episode] for episode in episodes] for label, episodes in drawn[name].items()}
        for name in opponents
    }


def _seeds_against(opponent: Any, seeds: Sequence[int]) -> Sequence[int]:
    if isinstance(opponent, FixedInstances):
        return range(seeds[0], seeds[0] + len(opponent))
    return tuple(seeds)


def _batches(
    drawn: Sequence[Sequence[tuple[str, int]]], opponents: Sequence[str], size: int
) -> Iterator[tuple[str, list[int], Sequence[str]]]:
    """For each job of up to `size` episodes: a source, its seeds, and its opponents.

    An episode that several mixtures give to one member is played once.
    """
    needed: dict[str, list[int]] = {}
    for source, seed in dict.fromkeys(episode for episodes in drawn for episode in episodes):
        needed.setdefault(source, []).append(seed)
    for source, seeds in needed.items():
        for first in range(0, len(seeds), size):
            some = seeds[first : first + size]
            at_once = size // len(some)
            for at in range(0, len(opponents), at_once):
                yield source, some, opponents[at : at + at_once]


def _wait(futures: Sequence[Future[Any]], reporter: Reporter) -> None:
    reporter.stage("evaluation", len(futures))
    for future in as_completed(futures):
        future.result()  # the first failure ends it
        reporter.advance(1)


def _play_alone(spec: DomainSpec, source: str, matches: Sequence[Match]) -> list[list[Outcome]]:
    domain = spec.load()
    with MetaPolicy(domain, [""], [(source, 1.0)]) as agent:
        return [[_step_through(domain, agent, column, seed, True) for seed in seeds] for column, seeds in matches]


def _step_through(domain: Domain, agent: Baseline, column: Any, seed: int, reference: bool) -> Outcome:
    """One episode in a plain gymnasium loop."""
    steps = 0
    with closing(stepping(domain).open_episode(column, seed, reference)) as env:
        observation, _ = env.reset(seed=seed)
        if isinstance(agent, MetaPolicy):
            agent.reset(seed)
        elif hasattr(agent, "reset"):
            agent.reset()
        while True:
            try:
                observation, _, terminated, truncated, info = env.step(agent(observation))
            except Invalid as fault:
                return Outcome(domain.payoff_range[0], steps, fault.reason, fault=True, cause=fault.cause)
            steps += 1
            if terminated or truncated:
                return Outcome(float(info["is_success"]), steps)


def _row(label: str, opponent: str, played: Match, outcomes: Sequence[Outcome], spec: DomainSpec) -> Evaluation:
    distinct = distinct_episodes(played)
    count = len(outcomes) if distinct > 1 else 1  # one instance, however often, is one observation
    payoffs = [outcome.payoff for outcome in outcomes]
    with spec.using() as domain:
        measures = domain.measures(*played, outcomes) if isinstance(domain, Measures) else {}
    payoff = payoff_interval(fmean(payoffs), count, domain.payoff_range, payoffs)
    row = evaluation_row(label, opponent, outcomes, payoff, distinct, domain.payoff_range)
    return cast(Evaluation, {**row, **{name: float(value) for name, value in measures.items()}})
