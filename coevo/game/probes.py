"""Closer looks at a valid policy or generator, for methods. These are workers' jobs, and none changes a score."""

import copy
import pickle
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

from coevo.errors import Invalid
from coevo.game.domain import Domain, Episode, Play
from coevo.game.jobs import EnvironmentTrial, PolicyTrial
from coevo.game.spec import DomainSpec
from coevo.records import Row
from coevo.sandbox.rollouts import Player
from coevo.sandbox.watching import watching
from coevo.tasks.probes import STATES, STEPS, evenly, marks

_EPISODES = 16
Trial = PolicyTrial | EnvironmentTrial


def profile(spec: DomainSpec, trial: Trial, source: str) -> Row:
    domain = spec.load()
    with watching(source, True) as watch, suppress(Invalid):
        trial.exercise(domain, source)
    return watch.hot_spots()


def rollouts(spec: DomainSpec, trial: Trial, source: str) -> list[Row]:
    """A policy's own, or those of the likeliest policy on a generator's levels."""
    domain = spec.load()
    if isinstance(trial, PolicyTrial):
        return _recorded(domain, source, _episodes(trial), trial.how, STEPS)
    likeliest, _ = max(trial.mixture, key=lambda member: member[1])
    return _recorded(domain, likeliest, _levels(domain, trial, source), trial.how, STEPS)


def behaviour(spec: DomainSpec, trial: Trial, source: str) -> dict[str, float]:
    """A policy's actions in states that the archive's best policy meets; a generator's levels, line by line."""
    domain = spec.load()
    if isinstance(trial, EnvironmentTrial):
        texts = [domain.describe(level, None) for _, level in _levels(domain, trial, source)[:4]]
        lines = [{(at, n, line) for n, line in enumerate(text.split("\n"))} for at, text in enumerate(texts)]
        return {mark: 1.0 for line in sorted(set().union(*lines)) for mark in marks([repr(line)])} or marks([])
    episodes = _episodes(trial)
    states = _states(spec, trial.champion, tuple(episodes))
    actions: dict[tuple[int, int], Any] = {(at, n): "failed" for at, own in enumerate(states) for n in range(len(own))}
    player, lost = Player(domain.sandbox, domain.controls, source, [seed for seed, _ in episodes], pickle.loads), set()
    with closing(player), suppress(Invalid):
        for n in range(max(map(len, states))):
            if live := [at for at, own in enumerate(states) if n < len(own) and at not in lost]:
                taken, faults = player.act(pickle.dumps((live, [states[at][n] for at in live])), live)
                lost |= set(faults)
                actions |= {(at, n): action for at, action in zip(live, taken, strict=True) if at not in lost}
    return marks(list(actions.values()))


def _episodes(trial: PolicyTrial) -> list[Episode]:
    return evenly([episode for opponent in trial.opponents for episode in opponent.episodes], _EPISODES)


def _levels(domain: Domain, trial: EnvironmentTrial, source: str) -> list[Episode]:
    seeds = trial.seeds.selection[:_EPISODES]
    with suppress(Invalid):  # it passed before, but may be too slow this time
        return list(zip(seeds, domain.admit(source, seeds).levels, strict=True))
    return []


@lru_cache(maxsize=1)
def _states(spec: DomainSpec, policy: str, episodes: Sequence[Episode]) -> list[list[Any]]:
    played = _recorded(spec.load(), policy, episodes, Play(), 1 + STATES // len(episodes))
    return [[step["observation"] for step in rollout["steps"][:-1] or rollout["steps"]] for rollout in played]


def _recorded(domain: Domain, policy: str, episodes: Sequence[Episode], how: Play, most: int) -> list[Row]:
    """Each episode with at most `most` of its steps. The last of them has no action."""
    played = []
    for (seed, level), outcome in zip(episodes, domain.score(policy, episodes, how) if episodes else [], strict=True):
        actions = [*domain.controls.unpack(outcome.actions), None] if outcome.steps else [None]
        wanted, steps = set(evenly(range(len(actions)), most)), []
        with suppress(Invalid), closing(domain.episode(level, False)) as env:  # it may break down midway
            (observation, _), over = env.reset(seed=seed), False
            for at, action in enumerate(actions):
                if at in wanted:
                    seen = domain.observation(copy.deepcopy(observation))
                    steps.append({"step": at, "observation": seen, "action": action})
                if action is None or over:
                    break
                observation, _, terminated, truncated, _ = env.step(action)
                over = terminated or truncated
        played.append({"success": outcome.payoff, "reason": outcome.reason, "length": outcome.steps, "steps": steps})
    return played
