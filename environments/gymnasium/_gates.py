"""What an environment must pass, in place of a solver's proof."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from coevo.errors import Invalid
from coevo.records import CRASHED, Outcome
from coevo.sandbox.client import Sandbox
from coevo.sandbox.rollouts import roll_out

from ..levels.batch import replay
from ..levels.codec import Codec, space_of
from ..levels.domain import Play
from ._simulator import Broken, Hello, Level, Simulator
from ._stage import Stage, in_batches

_FEATURES = 16  # numbers of the observation that novelty tells apart; more are pooled


class Probe(NamedTuple):
    """What fixed actions bring about in one episode."""

    digest: str
    steps: int
    score: float
    mean: Any
    spread: Any


def with_spaces(stage: Stage, levels: Sequence[Level], own: Hello, limit: int, exact: bool) -> list[Level]:
    """The levels with their observation space and step limit. Unless `exact`, observations may have other bounds."""
    with closing(stage.open(levels[:1], check=bool(levels[0].source))) as remote:
        hello = remote.hello
    alike = remote.codec.outline == Codec(own.observations).outline
    for kind, same in (("action", hello.actions == own.actions), ("observation", alike and not exact)):
        ours, theirs = (getattr(each, f"{kind}s") for each in (own, hello))
        if not (same or ours == theirs):
            raise Broken(f"its {kind} space must be {_shown(ours)}, and is {_shown(theirs)}")
    steps = hello.limit if hello.limit and not (exact or levels[0].source) else limit
    return [replace(level, limit=steps, observations=hello.observations) for level in levels]


def _shown(description: Any) -> str:
    try:
        return str(space_of(description))[:400]
    except Exception:  # noqa: BLE001 (the description may be anything)
        return "no space"


def at_random(levels: Sequence[Level], own: Hello) -> list[list[Any]]:
    """The same random actions for every level, up to the step limit."""
    space = space_of(own.actions)
    space.seed(0)
    return [[space.sample() for _ in range(levels[0].limit)]] * len(levels)


def probe(stage: Stage, levels: Sequence[Level], plans: Sequence[Sequence[Any]], salt: int = 0) -> list[Probe]:
    probes: dict[int, Probe] = {}
    for batch in in_batches(levels):
        with closing(stage.simulate([levels[at] for at in batch], Play(), salt)) as simulator:
            replay(simulator, [plans[at] for at in batch], stage.controls)
            probes |= {at: _summary(simulator, episode) for episode, at in enumerate(batch)}
    return [probes[at] for at in range(len(levels))]


def _summary(simulator: Simulator, episode: int) -> Probe:
    rows = np.nan_to_num(simulator.flat(episode).astype(float)).clip(-1e30, 1e30)
    outcome = simulator.outcomes[episode]
    return Probe(simulator.digest(episode), outcome.steps, outcome.payoff, rows.mean(axis=0), rows.std(axis=0))


def check_repeats(
    stage: Stage, levels: Sequence[Level], plans: Sequence[Sequence[Any]], digests: Sequence[str]
) -> None:
    """The same actions, in other processes, another order and other company, must bring about the same."""
    again = probe(stage, levels[:1], plans[:1], salt=1) + probe(stage, levels[:0:-1], plans[:0:-1], salt=2)[::-1]
    for level, digest, second in zip(levels, digests, again, strict=True):
        if digest != second.digest:
            raise Invalid(
                f"seed {level.seed}: not deterministic: the same actions gave different episodes. Draw all randomness "
                "from self.np_random; do not use unseeded randomness, the clock, or state shared between instances",
                CRASHED,
            )


def vouch(stage: Stage, sandbox: Sandbox, policy: str, levels: Sequence[Level], needed: float) -> tuple[float, str]:
    """A policy's mean score, and its worst episode in words. If the score is enough, its episodes must also replay."""
    outcomes: dict[int, Outcome] = {}
    digests: dict[int, str] = {}
    for batch in in_batches(levels):
        used: list[tuple[list[Level], Simulator]] = []

        def simulate(some: list[Level], used: Any = used) -> Simulator:
            used.append((some, simulator := stage.simulate(some, Play())))
            return simulator

        try:
            episodes = [(levels[at].seed, levels[at]) for at in batch]
            outcomes |= zip(batch, roll_out(sandbox, stage.controls, policy, episodes, simulate, True), strict=True)
        except Broken:
            raise
        except Invalid as fault:
            return 0.0, fault.reason
        finally:
            for _, simulator in used:
                simulator.close()
        digests |= {some[e].seed: simulator.digest(e) for some, simulator in used for e in simulator.outcomes}
    score, sound = fmean(o.payoff for o in outcomes.values()), [at for at, o in outcomes.items() if not o.fault]
    if score >= needed and sound:
        plans = [stage.controls.unpack(outcomes[at].actions) for at in sound]
        check_repeats(stage, [levels[at] for at in sound], plans, [digests[levels[at].seed] for at in sound])
    at = min(outcomes, key=lambda at: (outcomes[at].payoff, not outcomes[at].fault, at))
    return score, f"seed {levels[at].seed}: {outcomes[at].payoff:.2f}, {outcomes[at].reason}"


def features(probes: Sequence[Probe], usual: Sequence[Probe]) -> tuple[float, ...]:
    """How episodes of random actions differ from those in the user's own environment."""

    def means(some: Sequence[Probe]) -> list[Any]:
        return [np.mean([getattr(p, name) for p in some], axis=0) for name in ("steps", "score", "mean", "spread")]

    (steps, score, mean, spread), (steps_0, score_0, mean_0, spread_0) = means(probes), means(usual)
    changes = np.tanh([(mean - mean_0) / (spread_0 + 1e-6), np.log((spread + 1e-6) / (spread_0 + 1e-6))])
    pooled = [part.mean(axis=1) for part in np.array_split(changes, min(_FEATURES, len(mean)), axis=1)]
    return tuple(map(float, (np.tanh(np.log(steps / steps_0)), score - score_0, *np.ravel(pooled))))
