"""PPO for a policy that writes tokens one by one and is rewarded at the end. It learns from replayed trajectories."""

from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from .activations import log_softmax
from .network import Array, Network
from .settings import PPO

_HIDDEN_UNITS = 64
_CRITIC_RATE = 0.05


def ppo_loss(logits: Array, written: Array, advantages: Array, old: Array, behaviour: Array, settings: PPO) -> Any:
    """Minus PPO's clipped objective, with an off-policy correction and a bonus for exploration.

    The bonus is the mean log probability of all tokens: an entropy bonus has no gradient left once a policy is sure of
    itself.

    Args:
        logits: The policy's, with a row for each token that was written.
        written: Those tokens, one-hot.
        advantages: Each token's.
        old: Their log probabilities under the policy as this update found it, around which the ratio is clipped.
        behaviour: Their log probabilities under the earlier policy that wrote them.
        settings: The clip and the weight of the bonus.
    """
    logs = log_softmax(logits)
    ratio = anp.exp(anp.sum(logs * written, axis=1) - old)
    importance = anp.exp(anp.minimum(old - behaviour, 0))  # min(1, old / behaviour), of the probabilities
    weighted = importance * advantages
    unclipped = ratio * weighted
    clipped = anp.clip(ratio, 1 - settings.clip, 1 + settings.clip) * weighted
    # The lesser of the two. `minimum` would halve the gradient of a ratio that lies exactly on the clip.
    objective = anp.mean(anp.where(unclipped <= clipped, unclipped, clipped))
    return -(objective + settings.exploration * anp.mean(logs))


class Agent:
    """A policy and its critic. `tasks` has an entry, and `tokens` a row, for each trajectory.

    Attributes:
        values: The critic, which is each task's running mean reward. A trajectory's TD error is its reward minus that.
    """

    def __init__(self, length: int, vocabulary: int, tasks: int, settings: PPO, rng: Generator) -> None:
        self._length = length
        self._vocabulary = vocabulary
        self._tasks = tasks
        self._settings = settings
        self._inputs = length * (tasks + vocabulary)
        loss = partial(ppo_loss, settings=settings)
        self._network = Network([self._inputs, _HIDDEN_UNITS, vocabulary], loss, settings.rate, rng)
        self._seen = [0] * tasks
        self.values = np.zeros(tasks)

    def write(self, tasks: Array, rng: Generator) -> Array:
        """Sample a program for each task."""
        rows = np.arange(len(tasks))
        tokens = np.zeros((len(tasks), self._length), int)
        state = np.zeros((len(tasks), self._inputs), np.float32)
        for at in range(self._length):
            state[:, : self._length * self._tasks] = 0
            state[rows, self._task_input(at, tasks)] = 1
            logits = self._network(state)
            tokens[:, at] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
            state[rows, self._token_input(at, tokens[:, at])] = 1
        return tokens

    def log_probabilities(self, tasks: Array, tokens: Array) -> Array:
        """Of each token, given those before it."""
        return self._log_probabilities(self._states(tasks, tokens), tokens.ravel()).reshape(tokens.shape)

    def observe(self, tasks: Array, rewards: Array) -> None:
        """Update the critic with what the policy has just written. A replayed sample would not estimate its value."""
        for task, reward in zip(tasks.tolist(), rewards.tolist(), strict=True):
            self._seen[task] += 1
            self.values[task] += max(_CRITIC_RATE, 1 / self._seen[task]) * (reward - self.values[task])

    def learn(self, tasks: Array, tokens: Array, errors: Array, behaviour: Array) -> None:
        """Update the policy. A trajectory's TD error is the advantage of each of its tokens."""
        states = self._states(tasks, tokens)
        written = tokens.reshape(-1, 1) == np.arange(self._vocabulary)
        advantages = np.repeat(errors, self._length)
        old = self._log_probabilities(states, tokens.ravel())
        for _ in range(self._settings.epochs):
            self._network.train(states, written, advantages, old, behaviour.ravel())

    def _log_probabilities(self, states: Array, tokens: Array) -> Array:
        logs: Array = log_softmax(self._network(states))
        return logs[np.arange(len(tokens)), tokens]

    def _states(self, tasks: Array, tokens: Array) -> Array:
        """The network's inputs, with a row for each token: one-hot, its task and position, and the tokens before it."""
        rows = np.arange(len(tasks))[:, None]
        positions = np.arange(self._length)
        earlier, later = np.nonzero(positions[:, None] < positions)
        states = np.zeros((len(tasks), self._length, self._inputs), np.float32)
        states[rows, positions, self._task_input(positions, tasks[:, None])] = 1
        states[rows, later, self._token_input(earlier, tokens[:, earlier])] = 1
        return states.reshape(-1, self._inputs)

    def _task_input(self, position: int | Array, task: Array) -> Array:
        return position * self._tasks + task

    def _token_input(self, position: int | Array, token: Array) -> Array:
        return self._length * self._tasks + position * self._vocabulary + token
