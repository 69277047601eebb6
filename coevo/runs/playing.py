"""Playing finished programs afresh: evaluating them, and watching them."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coevo.config import experiment
from coevo.config.arguments import PathLike
from coevo.config.files import writing
from coevo.errors import BadInput, Invalid
from coevo.game import evaluation, films, jobs
from coevo.game.capabilities import Match
from coevo.game.evaluation import Baseline
from coevo.game.meta_policy import Mixture, draw
from coevo.game.spec import DomainSpec
from coevo.game.suites import Suite, held_out, outsider, suite_of
from coevo.records import SUCCESS_RANGE, Animation, Evaluations, Outcome, summary_of
from coevo.runs.progress import Display
from coevo.sandbox.workers import Pool, Workers, worker_count

_MOST_EPISODES = 100_000
_AT_ONCE = 8  # animations for each worker; few, so that the first are whole by the time that it has to stop


@dataclass(frozen=True)
class Lineup:
    """What is to be evaluated: a run's mixtures, or a file of the user's.

    Attributes:
        spec: The domain.
        mixtures: By name. The first is the one that GIFs show.
        held_out: `game.held_out`.
        opponents: The sources of a run's own columns, by id.
        folder: Where `gifs` goes by default.
        guest: Whether it is a file of the user's, which gets the time that it needs.
    """

    spec: DomainSpec
    mixtures: Mapping[str, Mixture]
    held_out: Sequence[str] | None
    opponents: Mapping[str, str] = field(default_factory=dict)
    folder: Path = Path()
    guest: bool = False


def evaluate(
    lineup: Lineup,
    *,
    on: PathLike | Sequence[PathLike] = (),
    episodes: int = 100,
    seed: int = 0,
    reference: bool = False,
    policies: Mapping[str, Baseline] | None = None,
    gif: PathLike | bool = False,
    workers: int | None = None,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Evaluations:
    """A row for each mixture or baseline on each opponent. `coevo.evaluate` explains the arguments."""
    seeds = _seeds(seed, episodes)
    baselines = policies or {}
    are_callables = isinstance(baselines, Mapping) and all(map(callable, baselines.values()))
    spec = lineup.spec.limited(experiment.limits(set or {}))
    if lineup.guest:
        spec = spec.for_a_guest()
    mixtures = evaluation.with_baselines(spec, lineup.mixtures)
    if not are_callables or mixtures.keys() & baselines:
        raise BadInput(f"policies must map names, other than {', '.join(mixtures)}, to callables")
    suite = _suite(lineup, spec, on)
    paths = _gif_paths(lineup.folder / "gifs" if gif is True else Path(gif), list(suite)) if gif else {}
    shown, mixture = next(iter(lineup.mixtures.items()))
    with Workers(worker_count(workers)) as pool, Display(quiet) as display:
        rows = Evaluations(evaluation.evaluate(spec, mixtures, suite, seeds, pool, display, baselines, reference))
        rows.summary = summary_of(rows, evaluation.figures(spec, mixtures, rows, pool))
        source, _ = mixture[draw(mixture, seed)]
        shots = {name: pool.submit(films.shoot, spec, source, name, suite[name], seed) for name in paths}
        written = _write_gifs({name: shot.result() for name, shot in shots.items()}, paths, display)
    for row in rows:
        if row["policy"] == shown and row["environment"] in written:
            row["gif"] = str(paths[row["environment"]])
    return rows


def animate(
    spec: DomainSpec,
    pairs: Sequence[tuple[str, str]],
    sources: Mapping[str, str],
    seed: int,
    seconds: float | None,
    workers: int | None,
) -> list[Animation]:
    """One episode of each (row, column), in their order. Those that are not done within `seconds` are left out."""
    count = worker_count(workers)
    animations: list[Animation] = []
    with Workers(count) as pool, suppress(TimeoutError):
        studio = _Studio(spec, sources, seed, pool, time.monotonic() + seconds if seconds else None)
        for at in range(0, len(pairs), _AT_ONCE * count):
            for animation in studio.film(pairs[at : at + _AT_ONCE * count]):
                animations.append(animation)  # one by one, so that a timeout keeps those before it
    return animations


def playable(spec: DomainSpec, id: str, source: str, seeds: Sequence[int]) -> list[Match]:
    """A job: a run's column on those of the seeds where it passes its gates, as its admission proved other seeds."""
    try:
        return [Match(outsider(spec, id, source, seeds), seeds)]
    except Invalid:
        if len(seeds) == 1:
            return []
        return [match for seed in seeds for match in playable(spec, id, source, [seed])]


class _Studio:
    """It prepares each column once, and draws each way through it once, since many rows take the same."""

    def __init__(
        self, spec: DomainSpec, sources: Mapping[str, str], seed: int, pool: Pool, deadline: float | None
    ) -> None:
        self._spec = spec
        self._sources = sources
        self._seed = seed
        self._pool = pool
        self._deadline = deadline
        self._columns: dict[str, Future[list[Match]]] = {}
        self._clips: dict[tuple[str, Outcome], Future[bytes | None]] = {}

    def film(self, pairs: Sequence[tuple[str, str]]) -> Iterator[Animation]:
        outcomes = self._play(pairs)
        for (_, column), outcome in outcomes.items():
            if (column, outcome) not in self._clips:
                [match] = self._columns[column].result()
                self._clips[column, outcome] = self._pool.submit(
                    films.clip, self._spec, match.player, self._seed, outcome
                )
        for (row, column), outcome in outcomes.items():
            animation: Animation = {
                "policy": row,
                "environment": column,
                "payoff": outcome.payoff,
                "steps": outcome.steps,
                "reason": outcome.reason,
                "gif": self._clips[column, outcome].result(self._seconds_left()),
            }
            if tuple(self._spec.load().payoff_range) == SUCCESS_RANGE:
                animation["success"] = outcome.payoff
            yield animation

    def _play(self, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Outcome]:
        for _, column in pairs:
            if column not in self._columns:
                source = self._sources[column]
                self._columns[column] = self._pool.submit(playable, self._spec, column, source, [self._seed])
        playing = {}
        for row, column in pairs:
            if matches := self._columns[column].result(self._seconds_left()):
                playing[row, column] = self._pool.submit(jobs.play_source, self._spec, self._sources[row], matches)
        return {pair: job.result(self._seconds_left())[0][0] for pair, job in playing.items()}

    def _seconds_left(self) -> float | None:
        return None if self._deadline is None else max(0.0, self._deadline - time.monotonic())


def _seeds(first: int, episodes: int) -> range:
    if not 1 <= episodes <= _MOST_EPISODES:
        raise BadInput(f"episodes must be from 1 to {_MOST_EPISODES:,}, not {episodes}")
    if not 0 <= first <= 2**32 - episodes:
        raise BadInput(f"seed must be from 0 to {2**32 - episodes}, not {first}; higher ones are kept for search")
    return range(first, first + episodes)


def _suite(lineup: Lineup, spec: DomainSpec, on: object) -> Suite:
    names = on if isinstance(on, list | tuple) else [on]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise BadInput("`on` takes paths and ids; pass callables as policies={'name': callable}")
    suite = suite_of(list(map(str, names)), lineup.opponents) if names else held_out(spec, lineup.held_out)
    if not suite:
        raise BadInput("there is no held-out suite: set game.held_out, or name environments with --on")
    return suite


def _gif_paths(place: Path, names: Sequence[str]) -> dict[str, Path]:
    """By opponent. Their folder is made now, so that a long evaluation does not end in finding that it cannot be."""
    is_one_file = place.suffix.lower() == ".gif"
    with writing(place):
        (place.parent if is_one_file else place).mkdir(parents=True, exist_ok=True)
    if is_one_file:
        return dict.fromkeys(names, place)
    stems = [re.sub(r"[^\w.-]+", "-", Path(name).name.removesuffix(".py")) for name in names]
    unique = [stem if stems.count(stem) == 1 else f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    return {name: place / f"{stem}.gif" for name, stem in zip(names, unique, strict=True)}


def _write_gifs(shots: Mapping[str, list[Any]], paths: Mapping[str, Path], display: Display) -> list[str]:
    """Shots that share a path are joined. Returns the opponents that have one."""
    joined: dict[Path, list[Any]] = {}
    for name, frames in shots.items():
        if frames:
            joined.setdefault(paths[name], []).extend(frames)
        else:
            display.say(f"Note: {name} draws no pictures, so it has no GIF.")
    for path, frames in joined.items():
        with writing(path):
            path.write_bytes(films.gif(frames))
    return [name for name in shots if shots[name]]
