"""Success on environments that search never saw. Nothing here flows back into a run."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from coevo.config.files import read_text
from coevo.config.plugins import file_of
from coevo.errors import BadInput, Invalid
from coevo.game import jobs
from coevo.game.domain import Domain, Episode
from coevo.game.equilibrium import best_single
from coevo.game.intervals import wilson
from coevo.game.meta_policy import MetaPolicy, Mixture, draw
from coevo.game.spec import DomainSpec
from coevo.records import Outcome, Row
from coevo.sandbox.workers import Pool
from coevo.search.engine import Reporter
from coevo.variation.syntax import parse

Trusted = Callable[[Any], Any]
_BATCH, _REFERENCE_BATCH = 100, 5


def weights(game: Row) -> dict[str, dict[str, float]]:
    """The meta-policy and what it is compared with, all chosen by the payoff matrix alone, as weights by id."""
    ids = game["policies"]
    return {
        "meta": dict(zip(ids, game["policy_weights"], strict=True)),
        "newest": {ids[-1]: 1.0},
        "uniform": dict.fromkeys(ids, 1 / len(ids)),
        "best-single": {game.get("champion") or ids[best_single(np.array(game["payoff"]))]: 1.0},
        "seed": {ids[0]: 1.0},
    }


def baselines(game: Row, sources: Mapping[str, str]) -> dict[str, Mixture]:
    return {name: [(sources[id], weight) for id, weight in own.items()] for name, own in weights(game).items()}


def evaluate(
    spec: DomainSpec,
    workers: Pool,
    mixtures: Mapping[str, Mixture],
    trusted: Mapping[str, Trusted],
    environments: Mapping[str, str | None],
    seeds: Sequence[int],
    reference: bool,
    reporter: Reporter,
) -> list[Row]:
    """One row for each environment and policy, all on the same seeds.

    `environments` maps a name to a generator's source, or to None if the domain knows the name.
    """
    domain = spec.load()
    suite = {
        name: list(zip(seeds, levels_of(domain, name, source, seeds), strict=True))
        for name, source in environments.items()
    }
    drawn = {label: [mixture[draw(mixture, seed)][0] for seed in seeds] for label, mixture in mixtures.items()}
    needed: dict[str, dict[int, None]] = {}  # an episode that several mixtures give to one policy is played once
    for sources in drawn.values():
        for index, source in enumerate(sources):
            needed.setdefault(source, {})[index] = None
    job, size = (_play_reference, _REFERENCE_BATCH) if reference else (jobs.play, _BATCH)
    batches = [(source, list(own)[at : at + size]) for source, own in needed.items() for at in range(0, len(own), size)]
    playing = {
        name: [workers.submit(job, spec, source, [episodes[index] for index in batch]) for source, batch in batches]
        for name, episodes in suite.items()
    }
    reporter.stage("evaluation", len(suite) * len(batches))
    for future in as_completed(future for futures in playing.values() for future in futures):
        future.result()
        reporter.advance(1)
    rows = []
    for name, episodes in suite.items():
        played = {
            (source, index): outcome
            for (source, batch), future in zip(batches, playing[name], strict=True)
            for index, outcome in zip(batch, future.result(), strict=True)
        }
        results = {label: [played[source, at] for at, source in enumerate(sources)] for label, sources in drawn.items()}
        for label, policy in trusted.items():
            results[label] = [_step_through(domain, policy, episode, reference) for episode in episodes]
        distinct = len({level for _, level in episodes})
        rows += [_row(label, name, outcomes, distinct) for label, outcomes in results.items()]
    return rows


def suite_of(names: Sequence[str], own: Mapping[str, str]) -> dict[str, str | None]:
    """Each name with its source: one of a run's `own`, a file's, or None if it is for the domain to know."""
    files = {
        name: file_of(name) or name for name in names if name not in own and (file_of(name) or Path(name).is_file())
    }
    return {name: read_text(Path(files[name]), "the environment") if name in files else own.get(name) for name in names}


def held_out(spec: DomainSpec, names: Sequence[str] | None) -> dict[str, str | None]:
    """`game.held_out`, or the domain's suite. Files go by their names alone, which stay when a run is moved."""
    suite = suite_of(spec.load().held_out if names is None else names, {})
    short = {name if source is None else Path(name).name: source for name, source in suite.items()}
    if len(short) < len(suite):
        raise BadInput("game.held_out: two files have the same name")
    return short


def levels_of(domain: Domain, name: str, source: str | None, seeds: Sequence[int]) -> Sequence[Any]:
    try:
        if source is not None:
            parse(source)
        return domain.load(name, seeds, source)
    except Invalid as rejection:
        raise BadInput(f"the environment {name} is rejected: {rejection.reason}") from None


def _play_reference(spec: DomainSpec, source: str, episodes: Sequence[Episode]) -> list[Outcome]:
    with MetaPolicy(spec.load(), [""], [(source, 1.0)]) as policy:
        return [_step_through(spec.load(), policy, episode, reference=True) for episode in episodes]


def _step_through(domain: Domain, policy: Trusted, episode: Episode, reference: bool) -> Outcome:
    """A plain gymnasium loop."""
    (seed, level), steps = episode, 0
    with closing(domain.episode(level, reference)) as env:
        observation, _ = env.reset(seed=seed)
        if isinstance(policy, MetaPolicy):
            policy.reset(seed)
        elif hasattr(policy, "reset"):
            policy.reset()
        while True:
            try:
                action = policy(observation)
            except Invalid as fault:
                return Outcome(0.0, steps, fault.reason, fault=True)
            try:
                observation, _, terminated, truncated, info = env.step(action)
            except Invalid as fault:
                return Outcome(0.0, steps, fault.reason, fault=True)
            steps += 1
            if terminated or truncated:
                return Outcome(float(info["is_success"]), steps)


def _row(policy: str, environment: str, outcomes: Sequence[Outcome], levels: int) -> Row:
    success = fmean(outcome.payoff for outcome in outcomes)
    low, high = wilson(success, len(outcomes) if levels > 1 else 1)  # one level, however often, is one observation
    faults = [outcome.reason for outcome in outcomes if outcome.fault]
    return {
        "policy": policy,
        "environment": environment,
        "episodes": len(outcomes),
        "success": success,
        "low": low,
        "high": high,
        "steps": sum(outcome.steps for outcome in outcomes),
        "levels": levels,
        "faults": len(faults),
        "first_fault": faults[0] if faults else None,
    }
