"""Valence and arousal, learned: how good a trajectory is, and how surprising."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from .activations import tanh
from .network import Array, Network

_HIDDEN_UNITS = 256
_LEARNING_RATE = 1e-3
_AVERAGING_RATE = 0.05  # of the TD errors' mean square
_SCALE = np.array([1, 0.5])
_OFFSET = np.array([0, 0.5])


def tags(outputs: Array) -> Array:
    """A column of valences from -1 to 1, and one of arousals from 0 to 1."""
    scaled: Array = tanh(outputs) * _SCALE + _OFFSET
    return scaled


def squared_error(outputs: Array, targets: Array) -> Any:
    return anp.sum(anp.square(tags(outputs) - targets)) / len(targets)


class Tagger:
    """Predicts tags from a trajectory and its reward, without seeing its TD error.

    The targets are ours, not the paper's. With `z` the TD error in units of its recent root mean square, they are
    tanh(z) and 1 - exp(-|z|).
    """

    def __init__(self, inputs: int, rng: Generator) -> None:
        self._network = Network([inputs, _HIDDEN_UNITS, _HIDDEN_UNITS, 2], squared_error, _LEARNING_RATE, rng)
        self._mean_square = 0.0

    def __call__(self, features: Array) -> Array:
        return tags(self._network(features))

    def train(self, features: Array, errors: Array) -> None:
        rate = _AVERAGING_RATE if self._mean_square else 1
        self._mean_square += rate * (float(np.mean(errors**2)) - self._mean_square)
        z = errors / self._mean_square**0.5 if self._mean_square else errors
        targets = np.stack([np.tanh(z), 1 - np.exp(-abs(z))], axis=1)
        self._network.train(features, targets)
