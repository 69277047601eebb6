"""Levels that a policy takes steps in: the gymnasium side, animations, and methods' closer looks."""

import copy
import pickle
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game import Frame
from coevo.records import Instances, Outcome, Row
from coevo.sandbox import Controls, Player, unpickle_one
from coevo.tasks import STATES, STEPS, evenly, marks

from .domain import Levels
from .episodes import Episode, Play
from .referees import GeneratorReferee, PolicyReferee

_EPISODES = 16  # that a closer look is taken at
_LEVELS = 4  # that generators are compared on


class SteppedLevels(Levels):
    """`Levels` with the capabilities `Steps`, `Exports` and `Probes`.

    Attributes:
        controls: How actions cross from a policy's process.
        shows_whole_state: Whether equal observations in an episode mean equal states.
    """

    controls: Controls
    shows_whole_state = True

    @abstractmethod
    def observation(self, given: Any) -> Any:
        """What the user passes to a meta-policy, as policies take it. Raises BadInput if it is not of this domain."""

    @abstractmethod
    def episode(self, level: Any, reference: bool, render_mode: str | None = None) -> Any:
        """A gymnasium environment that plays the level when reset with its seed. `is_success` is its payoff."""

    def open_episode(self, column: Instances, seed: int, reference: bool) -> Any:
        return self.episode(column[seed], reference)

    def agent(self, source: str, seed: int) -> "_Agent":
        return _Agent(Player(self.sandbox, self.controls, [source], [seed], unpickle_one))

    def global_names(self) -> Collection[str]:
        return list(self.controls.names())

    def frames(self, column: Instances, seed: int, outcome: Outcome, steps: Collection[int]) -> Iterator[Frame]:
        """A state that has been shown is not shown again, unless it is the last."""
        shown = set()
        with suppress(Invalid), closing(self.episode(column[seed], False, "rgb_array")) as env:  # it may break down
            for step, observation, action in self._replay(env, seed, outcome):
                last = action is None
                if step not in steps or (pickle.dumps(observation) in shown and not last):
                    continue
                if self.shows_whole_state:
                    shown.add(pickle.dumps(observation))
                picture = env.render()
                if picture is None:
                    return
                yield Frame(step, picture, last)

    def rollouts(self, referee: PolicyReferee | GeneratorReferee, source: str) -> list[Row]:
        """A policy's own, or those of the likeliest policy on a generator's levels."""
        if isinstance(referee, PolicyReferee):
            return self._record(source, evenly(referee.episodes, _EPISODES), referee.how, STEPS)
        policy, _ = referee.mixture[referee.likeliest]
        return self._record(policy, self._some_levels(referee, source), referee.how, STEPS)

    def behaviour(self, referee: PolicyReferee | GeneratorReferee, source: str) -> dict[str, float]:
        """A policy's actions in states that the archive's best policy meets; a generator's levels, line by line."""
        if isinstance(referee, PolicyReferee):
            episodes = evenly(referee.episodes, _EPISODES)
            states = _states(self, referee.leader, tuple(episodes))
            return marks(self._answers(source, [seed for seed, _ in episodes], states))
        texts = [self.describe(level, None) for _, level in self._some_levels(referee, source)[:_LEVELS]]
        lines = [(at, number, line) for at, text in enumerate(texts) for number, line in enumerate(text.split("\n"))]
        return {mark: 1.0 for line in lines for mark in marks([repr(line)])} or marks([])

    def _some_levels(self, referee: GeneratorReferee, source: str) -> list[Episode]:
        seeds = referee.seeds[:_EPISODES]
        with suppress(Invalid):  # it passed before, but may be too slow this time
            return list(zip(seeds, self.admit(source, seeds).levels, strict=True))
        return []

    def _answers(self, policy: str, seeds: Sequence[int], states: Sequence[Sequence[Any]]) -> list[Any]:
        """The policy's action in each state of each episode, up to its first fault there."""
        answers: list[list[Any]] = [["failed"] * len(episode) for episode in states]
        lost: set[int] = set()
        player = Player(self.sandbox, self.controls, [policy] * len(seeds), seeds, pickle.loads)
        with closing(player), suppress(Invalid):
            for step in range(max(map(len, states))):
                live = [at for at, episode in enumerate(states) if step < len(episode) and at not in lost]
                if not live:
                    break
                actions, faults = player.act(pickle.dumps((live, [states[at][step] for at in live])), live)
                lost |= faults.keys()
                for at, action in zip(live, actions, strict=True):
                    if at not in lost:
                        answers[at][step] = action
        return [answer for episode in answers for answer in episode]

    def _record(self, policy: str, episodes: Sequence[Episode], how: Play, most: int) -> list[Row]:
        """Each episode with at most `most` of its steps. The last of them has no action."""
        outcomes = self.score(policy, episodes, how) if episodes else []
        rollouts = []
        for (seed, level), outcome in zip(episodes, outcomes, strict=True):
            wanted = set(evenly(range(outcome.steps + 1), most))
            steps = []
            with suppress(Invalid), closing(self.episode(level, False)) as env:  # it may break down midway
                for step, observation, action in self._replay(env, seed, outcome):
                    if step in wanted:
                        seen = self.observation(copy.deepcopy(observation))
                        steps.append({"step": step, "observation": seen, "action": action})
            scores = {"success": self.scale.share(outcome.payoff)}
            if not self.scale.is_success:
                scores["payoff"] = outcome.payoff
            rollouts.append({**scores, "reason": outcome.reason, "length": outcome.steps, "steps": steps})
        return rollouts

    def _replay(self, env: Any, seed: int, outcome: Outcome) -> Iterator[tuple[int, Any, Any]]:
        """Step `env` through an episode again. Yields each step's number, observation and action; at the end, None."""
        observation, _ = env.reset(seed=seed)
        step = 0
        for action in self.controls.unpack(outcome.actions) if outcome.steps else []:
            yield step, observation, action
            observation, _, terminated, truncated, _ = env.step(action)
            step += 1
            if terminated or truncated:
                break
        yield step, observation, None


class _Agent:
    """One episode of a confined policy, a step at a time."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def act(self, observation: Any) -> Any:
        [action], faults = self._player.act(pickle.dumps(observation), [0])
        if faults:
            raise Invalid(faults[0])
        return action.item() if isinstance(action, np.generic) else action

    def close(self) -> None:
        self._player.close()


@lru_cache(maxsize=1)
def _states(domain: SteppedLevels, policy: str, episodes: Sequence[Episode]) -> list[list[Any]]:
    """Observations that a policy acts on in each episode, or the first if it acts on none."""
    rollouts = domain._record(policy, episodes, Play(), 1 + STATES // len(episodes))
    return [[step["observation"] for step in rollout["steps"][:-1] or rollout["steps"]] for rollout in rollouts]
