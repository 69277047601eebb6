"""`coevo evaluate`: a run's mixtures, or a policy file, against held-out or other opponents."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coevo.config import experiment
from coevo.config.arguments import PathLike, confinement
from coevo.config.domains import domain_class, installed
from coevo.config.files import read_text
from coevo.config.locating import shipped
from coevo.config.settings import GameSettings
from coevo.errors import BadInput, Invalid
from coevo.game.evaluation import Baseline
from coevo.game.spec import DomainSpec
from coevo.records import Evaluations, Role
from coevo.runs import playing
from coevo.runs.run import Run, open
from coevo.sandbox.namespace import NO_FUNCTION
from coevo.variation.brief import shape_of

_DEFAULT_DOMAIN = "maze"


def evaluate(
    target: PathLike | Run,
    *,
    domain: PathLike | None = None,
    on: PathLike | Sequence[PathLike] = (),
    episodes: int = 100,
    seed: int = 0,
    reference: bool = False,
    policies: Mapping[str, Baseline] | None = None,
    move: int = -1,
    gif: PathLike | bool = False,
    workers: int | None = None,
    sandbox: bool = True,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Evaluations:
    """The mean payoff of a run's policies, or of a policy file, on each environment; and as `summary`, over them all.

    Args:
        target: A game's run, or a policy file.
        domain: A policy file's: a domain's name, or an experiment that sets one up. By default the maze.
        on: Gymnasium ids, generator files and the run's own environment ids. By default the held-out suite.
        episodes: On each environment.
        seed: Episode `i` is reset with `seed + i`.
        reference: Play each episode alone in a gymnasium loop, with the upstream package where there is one.
        policies: By name, your own callables from observation to action. They run in this process, on the same
            episodes, and one that has a method `reset` gets `reset()` before each.
        move: Take the run as it stood after that entry of its `history`.
        gif: Animate the first episode on each environment, by the meta-policy or the policy file: into one file
            NAME.gif, into a folder, or if True into `gifs`.
        workers: Processes. By default one a core, up to 8.
        sandbox: False runs generated code unconfined.
        set: Overrides of `limits.seconds` and `limits.memory_mb`.
        quiet: Show no progress.
    """
    if not isinstance(target, str | os.PathLike | Run):
        raise BadInput("the target takes a run or a path; pass callables as policies={'name': callable}")
    if isinstance(target, Run) or Path(target).is_dir():
        lineup = open(target).stored.lineup(domain, move, sandbox)
    else:
        lineup = _guest(Path(target), os.fspath(domain or _DEFAULT_DOMAIN), confinement(sandbox))
    rows = playing.evaluate(
        lineup,
        on=on,
        episodes=episodes,
        seed=seed,
        reference=reference,
        policies=policies,
        gif=gif,
        workers=workers,
        set=set,
        quiet=quiet,
    )
    _, lacks, function = (rows[0]["first_fault"] or "").partition(NO_FUNCTION)
    if lineup.guest and lacks:
        raise BadInput(f"the policy {target} is invalid: {lacks}{function} at its top level")
    return rows


def opponents_side(target: PathLike | Run, domain: PathLike | None) -> Role:
    """What the domain calls the side that `evaluate` plays this target against."""
    if isinstance(target, Run):
        return target.sides[-1]
    spec, _ = _domain(os.fspath(domain or _DEFAULT_DOMAIN), confine=True)
    sides: Sequence[Role] = domain_class(spec.name).sides
    return sides[-1]


def _guest(path: Path, domain: str, confine: bool) -> playing.Lineup:
    spec, held_out = _domain(domain, confine)
    source = read_text(path, "the run or policy")
    rows = spec.load().sides[0]
    try:
        shape_of(spec.load().briefs[rows], source)
    except Invalid as rejection:
        raise BadInput(f"the policy {path} is invalid: {rejection.reason}") from None
    return playing.Lineup(spec, {path.name: [(source, 1.0)]}, held_out, guest=True)


def _domain(name: str, confine: bool) -> tuple[DomainSpec, list[str] | None]:
    """A domain as it comes, or as an experiment sets it up; and the held-out suite, if that names one."""
    if name in installed() or not (Path(name).exists() or name in shipped()):
        return DomainSpec(name, confine=confine), None
    settings = experiment.load(name, {}).settings
    if not isinstance(settings, GameSettings):
        raise BadInput(f"--domain: {name} is not a game")
    return DomainSpec.of(settings, confine), settings.game.held_out
