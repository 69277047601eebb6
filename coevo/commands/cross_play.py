"""`coevo.cross_play`: the programs of several runs against each other."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from coevo.config.arguments import PathLike
from coevo.config.plugins import file_of, label
from coevo.errors import BadInput
from coevo.game import jobs
from coevo.game.capabilities import Match
from coevo.game.matches import match
from coevo.game.spec import DomainSpec
from coevo.runs.playing import playable
from coevo.runs.progress import Display
from coevo.runs.run import Run, open
from coevo.sandbox.workers import Workers, worker_count

Entrant = tuple[PathLike | Run, str]  # a run, and the id of a program in it
_BATCH = 200  # episodes in one job


def cross_play(
    policies: Sequence[Entrant],
    environments: Sequence[Entrant],
    *,
    episodes: int = 32,
    workers: int | None = None,
    sandbox: bool = True,
    quiet: bool = False,
) -> NDArray[np.float64]:
    """The mean payoff of each policy (a row) on each environment (a column), from any runs of one domain.

    Each program has its own run's settings. A seed on which an environment fails its gates is left out for all
    policies, and if that is every seed, the column is NaN.

    Args:
        policies: Each as (run, id).
        environments: Likewise.
        episodes: Their seeds go from 0 up, and no search has used those.
        workers: Processes. By default one a core, up to 8.
        sandbox: False runs generated code unconfined.
        quiet: Show no progress.
    """
    if not 1 <= episodes <= 10_000:
        raise BadInput(f"episodes must be from 1 to 10,000, not {episodes}")
    runs = {given: open(given).stored for given, _ in (*policies, *environments)}
    specs = {given: run.domain_spec(sandbox) for given, run in runs.items()}
    domains = sorted({label(spec.name) for spec in specs.values()})
    if len(domains) > 1:
        raise BadInput(f"cross-play needs runs of one domain, and these are of {' and '.join(domains)}")
    games = sorted({_game_of(spec) for spec in specs.values()})
    if len(games) > 1:
        raise BadInput(f"cross-play needs runs of one game, and these have the options {' and '.join(games)}")
    rows = [(specs[given], runs[given].valid_source(id, runs[given].sides[0])) for given, id in policies]
    columns = [(specs[given], id, runs[given].valid_source(id, runs[given].sides[-1])) for given, id in environments]
    with Workers(worker_count(workers)) as pool, Display(quiet) as display:
        preparing = [pool.submit(playable, *column, range(episodes)) for column in columns]
        display.stage("cross-play", len(columns) + len(set(rows)))
        opponents = []
        for job in preparing:
            opponents.append(job.result())
            display.advance(1)
        batches = list(_batches([match for matches in opponents for match in matches]))
        playing = {row: [pool.submit(_payoffs, *row, batch) for batch in batches] for row in dict.fromkeys(rows)}
        means = {}
        for row, parts in playing.items():
            means[row] = _means([payoff for part in parts for payoff in part.result()], opponents)
            display.advance(1)
    return np.array([means[row] for row in rows]).reshape(len(policies), len(environments))


def _game_of(spec: DomainSpec) -> str:
    """What tells one symmetric game of a domain from another. Files do not, since each run has its own copies."""
    if len(spec.sides) > 1:
        return ""
    options = sorted(spec.options.items())
    return str({key: value for key, value in options if key != "description" and not file_of(value)})


def _batches(matches: Sequence[Match]) -> Iterator[list[Match]]:
    """All their episodes in order, cut and joined into jobs of one size."""
    batch: list[Match] = []
    room = _BATCH
    for player, seeds in matches:
        while seeds:
            some, seeds = seeds[:room], seeds[room:]
            batch.append(match(player, some))
            room -= len(some)
            if not room:
                yield batch
                batch = []
                room = _BATCH
    if batch:
        yield batch


def _payoffs(spec: DomainSpec, source: str, matches: Sequence[Match]) -> list[float]:
    return [outcome.payoff for outcomes in jobs.play_source(spec, source, matches) for outcome in outcomes]


def _means(payoffs: Sequence[float], opponents: Sequence[Sequence[Match]]) -> list[float]:
    """By opponent, from all their episodes' payoffs in order."""
    remaining = iter(payoffs)
    by_opponent = [[next(remaining) for _, seeds in matches for _ in seeds] for matches in opponents]
    return [fmean(played) if played else math.nan for played in by_opponent]
