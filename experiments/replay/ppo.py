"""PPO for a policy that writes tokens one by one and is rewarded at the end. It learns from replayed trajectories."""

from functools import partial

import numpy as np
from numpy.random import Generator

from .network import Array, Network
from .settings import PPO

_UNITS, _CRITIC_RATE = 64, 0.05


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def surrogate(
    tokens: Array, advantages: Array, old: Array, behaviour: Array, settings: PPO, logits: Array
) -> tuple[float, Array]:
    """The clipped loss and its gradient, with a row for each token. `old` and `behaviour` are log probabilities.

    The ratio is clipped around the policy as this update found it, `old`. That the token was drawn from an earlier
    one, `behaviour`, is corrected by the importance weight min(1, old / behaviour). The bonus for exploration is the
    mean log probability of all tokens: an entropy bonus has no gradient left once a policy is sure of itself.
    """
    logs, rows = log_softmax(logits), np.arange(len(tokens))
    chances, ratios = np.exp(logs), np.exp(logs[rows, tokens] - old)
    weighted = np.exp(np.minimum(old - behaviour, 0)) * advantages
    free, clipped = ratios * weighted, np.clip(ratios, 1 - settings.clip, 1 + settings.clip) * weighted
    pull = np.where(free <= clipped, free, 0)
    slope = chances * (pull[:, None] + settings.exploration) - settings.exploration / logs.shape[1]
    slope[rows, tokens] -= pull
    return -float(np.mean(np.minimum(free, clipped)) + settings.exploration * logs.mean()), slope / len(tokens)


class Agent:
    """The critic, `values`, is each task's running mean reward. A trajectory's TD error is its reward minus that."""

    def __init__(self, length: int, vocabulary: int, tasks: int, settings: PPO, rng: Generator) -> None:
        self._length, self._vocabulary, self._tasks, self._settings = length, vocabulary, tasks, settings
        self._network = Network([length * (tasks + vocabulary), _UNITS, vocabulary], settings.rate, rng)
        self.values, self._seen = np.zeros((2, tasks))

    def write(self, tasks: Array, rng: Generator) -> Array:
        tokens = np.zeros((len(tasks), self._length), int)
        for at in range(self._length):
            logits = self._network(self._states(tasks, tokens)[:, at])
            tokens[:, at] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        return tokens

    def log_probabilities(self, tasks: Array, tokens: Array) -> Array:
        logs = log_softmax(self._network(np.concatenate(self._states(tasks, tokens))))
        return np.asarray(logs[np.arange(tokens.size), tokens.ravel()].reshape(tokens.shape))

    def observe(self, tasks: Array, rewards: Array) -> None:
        """Only what the policy has just written: a replayed sample would not estimate its value."""
        for task, reward in zip(tasks, rewards, strict=True):
            self._seen[task] += 1
            self.values[task] += max(_CRITIC_RATE, 1 / self._seen[task]) * (reward - self.values[task])

    def learn(self, tasks: Array, tokens: Array, errors: Array, behaviour: Array) -> None:
        advantages = np.repeat(errors, self._length)
        old, states = self.log_probabilities(tasks, tokens).ravel(), np.concatenate(self._states(tasks, tokens))
        loss = partial(surrogate, tokens.ravel(), advantages, old, behaviour.ravel(), self._settings)
        for _ in range(self._settings.epochs):
            self._network.train(states, loss)

    def _states(self, tasks: Array, tokens: Array) -> Array:
        """By trajectory and position: the task at that position, and the tokens before it."""
        length, rows = self._length, np.arange(len(tasks))
        states = np.zeros((len(tasks), length, length * (self._tasks + self._vocabulary)), np.float32)
        for at in range(length):
            states[rows, at, at * self._tasks + tasks] = 1
            states[rows, at + 1 :, length * self._tasks + at * self._vocabulary + tokens[:, at]] = 1
        return states
