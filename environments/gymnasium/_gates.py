"""What an environment must pass, in place of a solver's proof."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from coevo.errors import Cause, Invalid
from coevo.records import CRASHED, Outcome
from coevo.sandbox import Sandbox, roll_out

from ..levels.batch import replay
from ..levels.codec import Codec, space_of
from ..levels.episodes import Play
from ._launcher import Launcher, in_batches
from ._level import Broken, Level
from ._process import Interface
from ._simulator import Simulator

_MAX_FEATURES = 16  # numbers of the observation that novelty tells apart; more are pooled
_EPSILON = 1e-6


class Probe(NamedTuple):
    """What fixed actions bring about in one episode."""

    digest: str
    steps: int
    share: float  # its score, as a share of the range
    mean: Any  # of each number of the observation
    spread: Any  # its standard deviation


class Attempt(NamedTuple):
    """How a policy did on an environment's levels."""

    share: float  # its mean score, as a share of the range
    worst: str  # its worst episode, in words
    cause: Cause = Cause.OTHER  # of that episode's fault


def with_spaces(
    launcher: Launcher, levels: Sequence[Level], original: Interface, limit: int, exact: bool
) -> list[Level]:
    """The levels with their observation space and step limit filled in. Source must pass gymnasium's checker.

    Args:
        launcher: Starts the environment.
        levels: The levels of one environment.
        original: The spaces of the user's environment, which these must have too.
        limit: The step limit of the user's environment.
        exact: If false, observations may have other bounds, and a gymnasium id keeps the limit it is registered with.

    Raises:
        Broken: The environment fails, or its spaces differ.
    """
    is_source = bool(levels[0].source)
    with closing(launcher.start(levels[:1], check=is_source)) as process:
        found = process.interface
    if found.actions != original.actions:
        raise _wrong_space("action", original.actions, found.actions)
    alike = process.codec.outline == Codec(original.observations).outline
    if found.observations != original.observations and (exact or not alike):
        raise _wrong_space("observation", original.observations, found.observations)
    if found.limit and not exact and not is_source:
        limit = found.limit
    return [replace(level, limit=limit, observations=found.observations) for level in levels]


def _wrong_space(kind: str, expected: Any, found: Any) -> Broken:
    return Broken(f"its {kind} space must be {_space_text(expected)}, and is {_space_text(found)}")


def _space_text(description: Any) -> str:
    try:
        return str(space_of(description))[:400]
    except Exception:  # noqa: BLE001 (the description may be anything)
        return "no space"


def random_plans(levels: Sequence[Level], interface: Interface) -> list[list[Any]]:
    """The same random actions for every level, up to the step limit."""
    space = space_of(interface.actions)
    space.seed(0)
    plan = [space.sample() for _ in range(levels[0].limit)]
    return [plan] * len(levels)


def probe(launcher: Launcher, levels: Sequence[Level], plans: Sequence[Sequence[Any]], salt: int = 0) -> list[Probe]:
    """Play each level with its plan."""
    probes: dict[int, Probe] = {}
    for batch in in_batches(levels):
        with closing(launcher.simulate([levels[index] for index in batch], Play(), salt)) as simulator:
            replay(simulator, [plans[index] for index in batch])
            for episode, index in enumerate(batch):
                probes[index] = _summary(simulator, episode)
    return [probes[index] for index in range(len(levels))]


def _summary(simulator: Simulator, episode: int) -> Probe:
    rows = np.nan_to_num(simulator.flat_observations(episode).astype(float)).clip(-1e30, 1e30)
    outcome = simulator.outcomes[episode]
    share = simulator.scale.share(outcome.payoff)
    return Probe(simulator.digest(episode), outcome.steps, share, rows.mean(axis=0), rows.std(axis=0))


def check_repeats(
    launcher: Launcher, levels: Sequence[Level], plans: Sequence[Sequence[Any]], digests: Sequence[str]
) -> None:
    """Raise Invalid unless the plans give episodes with these digests once more.

    This time the first level plays alone and the rest in reverse order, so that any state that they share shows.
    """
    first = probe(launcher, levels[:1], plans[:1], salt=1)
    rest = probe(launcher, levels[1:][::-1], plans[1:][::-1], salt=2)[::-1]
    for level, digest, again in zip(levels, digests, first + rest, strict=True):
        if digest != again.digest:
            raise Invalid(
                f"seed {level.seed}: not deterministic: the same actions gave different episodes. Draw all randomness "
                "from self.np_random; do not use unseeded randomness, the clock, or state shared between instances",
                CRASHED,
            )


def attempt(launcher: Launcher, sandbox: Sandbox, policy: str, levels: Sequence[Level], needed: float) -> Attempt:
    """Let a policy play the levels, to see whether it can vouch for them.

    Args:
        launcher: Starts the environment.
        sandbox: Where policies run.
        policy: Its source. If it hangs or crashes, it scores the bottom of the range.
        levels: The levels of one environment.
        needed: If the policy's mean score reaches this share of the range, its episodes must also repeat.

    Raises:
        Invalid: The environment fails, or is not deterministic.
    """
    outcomes: dict[int, Outcome] = {}
    digests: dict[int, str] = {}  # by seed
    for batch in in_batches(levels):
        try:
            played, new_digests = _play(launcher, sandbox, policy, [levels[index] for index in batch])
        except Broken:
            raise
        except Invalid as fault:
            return Attempt(0.0, fault.reason, fault.cause)
        outcomes.update(zip(batch, played, strict=True))
        digests.update(new_digests)

    scale = launcher.scale
    share = fmean(scale.share(outcome.payoff) for outcome in outcomes.values())
    faultless = [index for index, outcome in outcomes.items() if not outcome.fault]
    if share >= needed and faultless:
        repeated = [levels[index] for index in faultless]
        plans = [launcher.controls.unpack(outcomes[index].actions) for index in faultless]
        check_repeats(launcher, repeated, plans, [digests[level.seed] for level in repeated])

    index = min(outcomes, key=lambda index: (outcomes[index].payoff, not outcomes[index].fault, index))
    worst = outcomes[index]
    return Attempt(share, f"seed {levels[index].seed}: {scale.text(worst.payoff)}, {worst.reason}", worst.cause)


def _play(
    launcher: Launcher, sandbox: Sandbox, policy: str, levels: Sequence[Level]
) -> tuple[list[Outcome], dict[int, str]]:
    """The outcomes on levels that can share a process, and the episodes' digests by seed."""
    started: list[tuple[list[Level], Simulator]] = []
    with ExitStack() as simulators:

        def simulate(group: list[Level]) -> Simulator:
            simulator = simulators.enter_context(closing(launcher.simulate(group, Play())))
            started.append((group, simulator))
            return simulator

        episodes = [(level.seed, level) for level in levels]
        outcomes = roll_out(sandbox, launcher.controls, policy, episodes, simulate, strict=True)
    digests = {}
    for group, simulator in started:
        for episode in simulator.outcomes:
            digests[group[episode].seed] = simulator.digest(episode)
    return outcomes, digests


def features(probes: Sequence[Probe], original_probes: Sequence[Probe]) -> tuple[float, ...]:
    """How episodes of random actions differ from those in the user's environment. Novelty is a distance in these."""
    new = _average(probes)
    old = _average(original_probes)
    shifts = (new["mean"] - old["mean"]) / (old["spread"] + _EPSILON)
    stretches = np.log((new["spread"] + _EPSILON) / (old["spread"] + _EPSILON))
    changes = np.tanh([shifts, stretches])
    pooled = [part.mean(axis=1) for part in np.array_split(changes, min(_MAX_FEATURES, len(shifts)), axis=1)]
    length = np.tanh(np.log(new["steps"] / old["steps"]))
    return tuple(map(float, (length, new["share"] - old["share"], *np.ravel(pooled))))


def _average(probes: Sequence[Probe]) -> dict[str, Any]:
    fields = ("steps", "share", "mean", "spread")
    return {field: np.mean([getattr(each, field) for each in probes], axis=0) for field in fields}
