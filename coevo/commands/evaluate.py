"""`coevo evaluate`: what to play, and on what."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coevo.config import experiment as _experiment
from coevo.config.arguments import PathLike, confinement
from coevo.config.files import read_text, writing
from coevo.config.settings import GameSettings
from coevo.errors import BadInput, Invalid
from coevo.game import evaluation, films
from coevo.game.meta_policy import draw
from coevo.game.spec import DomainSpec, installed
from coevo.records import Row
from coevo.runs.progress import Display
from coevo.runs.run import Policies, Run, open
from coevo.sandbox.namespace import NO_FUNCTION
from coevo.sandbox.workers import Workers, worker_count
from coevo.variation.brief import shape_of


def evaluate(
    target: PathLike | Run,
    *,
    domain: PathLike | None = None,
    on: PathLike | Sequence[PathLike] = (),
    episodes: int = 100,
    seed: int = 0,
    reference: bool = False,
    policies: Policies | None = None,
    move: int = -1,
    gif: PathLike | bool = False,
    workers: int | None = None,
    sandbox: bool = True,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> list[Row]:
    """Success of a run's policies, or of a policy file; by default on the held-out suite.

    `domain` is a policy file's: a domain's name, or an experiment that sets one up.
    `on` takes gymnasium ids, generator files and a run's own environment ids. Episode `i` is reset with `seed + i`.
    `policies` are your own callables from observation to action, run in this process on the same episodes; one that
    has a method `reset` gets `reset()` before each. `set` overrides `limits.seconds` and `limits.memory_mb`.
    `move` takes a run as it stood after that entry of its `history`. `gif` animates the first episode on each
    environment, by the meta-policy or the policy file: into one file NAME.gif, or one file each in a folder.
    """
    if not 1 <= episodes <= 100_000:
        raise BadInput(f"episodes must be from 1 to 100,000, not {episodes}")
    if not 0 <= seed <= 2**32 - episodes:
        raise BadInput(f"seed must be from 0 to {2**32 - episodes}, not {seed}; higher ones are kept for search")
    names = list(on) if isinstance(on, list | tuple) else [on]
    if not all(isinstance(name, str | os.PathLike | Run) for name in (target, *names)):
        raise BadInput("the target and `on` take paths and ids; pass callables as policies={'name': callable}")
    own: dict[str, str] = {}
    home = Path()
    policy_file = None if isinstance(target, Run) or Path(target).is_dir() else Path(target)
    if policy_file is None:
        home = (run := open(target)).path
        spec, mixtures, held_out = (
            run._spec(sandbox),
            run._baselines(move),
            run._as_begun.model_dump()["game"]["held_out"],
        )
        own = {program["id"]: program["source"] for program in run.programs if program["role"] == "environment"}
        if domain not in (None, spec.name):
            raise BadInput(f"the run in {run.path} is of the domain {spec.name}, not {domain}")
    else:
        spec, held_out = _domain(os.fspath(domain or "maze"), confinement(sandbox))
        mixtures = {policy_file.name: [(_policy(policy_file, spec), 1.0)]}
    trusted = policies or {}
    if not (isinstance(trusted, Mapping) and all(map(callable, trusted.values()))) or mixtures.keys() & trusted:
        raise BadInput(f"policies must map names, other than {', '.join(mixtures)}, to callables")
    spec = spec.limited(_experiment.limits(set or {}))
    spec = spec.for_a_guest() if policy_file else spec
    suite = evaluation.suite_of(list(map(str, names)), own) if names else evaluation.held_out(spec, held_out)
    if not suite:
        raise BadInput("there is no held-out suite: set game.held_out, or name environments with --on")
    paths = _gif_paths(home / "gifs" if gif is True else Path(gif), list(suite)) if gif else {}
    with Workers(worker_count(workers)) as pool, Display(quiet) as display:
        seeds = range(seed, seed + episodes)
        rows = evaluation.evaluate(spec, pool, mixtures, trusted, suite, seeds, reference, display)
        if policy_file and NO_FUNCTION in (fault := rows[0]["first_fault"] or ""):
            raise BadInput(f"the policy {target} is invalid: {fault.partition(': ')[2]} at its top level")
        label, mixture = next(iter(mixtures.items()))
        shots = {n: pool.submit(films.shoot, spec, mixture[draw(mixture, seed)][0], n, suite[n], seed) for n in paths}
        frames = {name: shot.result() for name, shot in shots.items()}
        for name in (name for name in frames if not frames[name]):
            display.say(f"Note: {name} draws no pictures, so it has no GIF.")
    for path in dict.fromkeys(paths[name] for name in frames if frames[name]):
        with writing(path):
            path.write_bytes(films.gif([frame for name in frames if paths[name] == path for frame in frames[name]]))
    return [
        row | {"gif": str(paths[name])} if row["policy"] == label and frames.get(name := row["environment"]) else row
        for row in rows
    ]


def _gif_paths(place: Path, names: Sequence[str]) -> dict[str, Path]:
    """Their folder is made now, so that a long evaluation does not end in finding that it cannot be."""
    stems = [re.sub(r"[^\w.-]+", "-", Path(name).name.removesuffix(".py")) for name in names]
    stems = [stem if stems.count(stem) == 1 else f"{stem}-{at}" for at, stem in enumerate(stems, 1)]
    paths = [place if place.suffix.lower() == ".gif" else place / f"{stem}.gif" for stem in stems]
    with writing(place):
        paths[0].parent.mkdir(parents=True, exist_ok=True)
    return dict(zip(names, paths, strict=True))


def _policy(path: Path, spec: DomainSpec) -> str:
    source = read_text(path, "the run or policy")
    try:
        shape_of(spec.load().briefs["policy"], source)
    except Invalid as rejection:
        raise BadInput(f"the policy {path} is invalid: {rejection.reason}") from None
    return source


def _domain(name: str, confine: bool) -> tuple[DomainSpec, list[str] | None]:
    """A domain as it comes, or as an experiment sets it up; and the held-out suite, if that names one."""
    if name in installed() or not (Path(name).exists() or name in _experiment.shipped()):
        return DomainSpec(name, confine=confine), None
    if not isinstance(settings := _experiment.load(name, {}).settings, GameSettings):
        raise BadInput(f"--domain: {name} is not a game")
    return DomainSpec.of(settings, confine), settings.game.held_out
