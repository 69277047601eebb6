"""Stored policies on stored environments, afresh: across runs, or to watch."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from coevo.config.arguments import PathLike
from coevo.config.plugins import label
from coevo.errors import BadInput, Invalid
from coevo.game import films, jobs
from coevo.game.domain import Episode
from coevo.game.spec import DomainSpec
from coevo.game.table import seeds_of
from coevo.records import Row
from coevo.runs.progress import Display
from coevo.runs.run import Run, open
from coevo.sandbox.workers import Workers, worker_count

Stored = tuple[PathLike | Run, str]  # a run, and the id of a program in it
_BATCH = 200  # episodes in one rollout


def cross_play(
    policies: Sequence[Stored],
    environments: Sequence[Stored],
    *,
    episodes: int = 32,
    workers: int | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> NDArray[np.float64]:
    """Success of each policy (a row) on each environment (a column). Both are given as (run, id), from any runs.

    Each is run with its own run's settings, on the seeds from 0 up, which no search has used. A seed on which an
    environment fails its gates is left out for all policies. If that is every seed, the column is NaN.
    """
    if not 1 <= episodes <= 10_000:
        raise BadInput(f"episodes must be from 1 to 10,000, not {episodes}")
    runs = {run: open(run) for run, _ in (*policies, *environments)}
    specs = {key: run._spec(sandbox) for key, run in runs.items()}
    if len(domains := sorted({label(spec.name) for spec in specs.values()})) > 1:
        raise BadInput(f"cross-play needs runs of one domain, and these are of {' and '.join(domains)}")
    sources = [(specs[run], runs[run]._source(id, "policy")) for run, id in policies]
    generators = [(specs[run], id, runs[run]._source(id, "environment")) for run, id in environments]
    with Workers(worker_count(workers)) as pool, Display(quiet) as display:
        building = [pool.submit(_episodes, *generator, range(episodes)) for generator in generators]
        display.stage("cross-play", len(generators) + len(set(sources)))
        columns = []
        for job in building:
            columns.append(job.result())
            display.advance(1)
        flat = [episode for column in columns for episode in column]
        batches = [flat[at : at + _BATCH] for at in range(0, len(flat), _BATCH)]
        playing = {key: [pool.submit(_successes, *key, batch) for batch in batches] for key in dict.fromkeys(sources)}
        rows = {}
        for key, own in playing.items():
            played = iter([success for batch in own for success in batch.result()])
            rows[key] = [fmean([next(played) for _ in column] or [math.nan]) for column in columns]
            display.advance(1)
    return np.array([rows[key] for key in sources]).reshape(len(policies), len(environments))


def animate(
    run: Run,
    pairs: Sequence[tuple[str, str]],
    *,
    seconds: float | None = None,
    workers: int | None = None,
    sandbox: bool = True,
) -> list[Row]:
    """Rows in the pairs' order. Those that are not done within `seconds` are left out."""
    spec, seeds = run._spec(sandbox), seeds_of(run._game_settings()).payoff[:1]
    policies = {policy: run._source(policy, "policy") for policy, _ in pairs}
    environments = {environment: run._source(environment, "environment") for _, environment in pairs}
    deadline, rows = seconds and time.monotonic() + seconds, []

    def left() -> float | None:
        return None if deadline is None else max(0.0, deadline - time.monotonic())

    count = worker_count(workers)
    with Workers(count) as pool, suppress(TimeoutError):
        levels: dict[str, Future[list[Episode]]] = {}
        clips: dict[object, Future[bytes | None]] = {}  # many policies take the same way through a level
        # A few at a time, so that the first are whole by the time that it has to stop.
        for at in range(0, len(pairs), 8 * count):
            some = pairs[at : at + 8 * count]
            for id in dict.fromkeys(id for _, id in some if id not in levels):
                levels[id] = pool.submit(_episodes, spec, id, environments[id], seeds)
            playing = {
                (policy, id): pool.submit(jobs.play, spec, policies[policy], episodes)
                for policy, id in some
                if (episodes := levels[id].result(left()))
            }
            outcomes = {pair: job.result(left())[0] for pair, job in playing.items()}
            for (_, id), outcome in outcomes.items():
                if (id, outcome) not in clips:
                    clips[id, outcome] = pool.submit(films.clip, spec, levels[id].result()[0], outcome)
            for (policy, id), outcome in outcomes.items():
                facts = {"success": outcome.payoff, "steps": outcome.steps, "reason": outcome.reason}
                rows.append({"policy": policy, "environment": id, **facts, "gif": clips[id, outcome].result(left())})
    return rows


def _episodes(spec: DomainSpec, id: str, source: str, seeds: Sequence[int]) -> list[Episode]:
    """Of the seeds on which it passes its gates. Admission proved other seeds than these."""
    try:
        return list(zip(seeds, spec.load().load(id, seeds, source), strict=True))
    except Invalid:
        return [episode for seed in seeds if len(seeds) > 1 for episode in _episodes(spec, id, source, [seed])]


def _successes(spec: DomainSpec, policy: str, episodes: Sequence[Episode]) -> list[float]:
    return [outcome.payoff for outcome in jobs.play(spec, policy, episodes)]
