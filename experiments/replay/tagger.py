"""Valence and arousal, learned: how good a trajectory is, and how surprising."""

from functools import partial

import numpy as np
from numpy.random import Generator

from .network import Array, Network

UNITS = 256


def tags(outputs: Array) -> Array:
    """A column of valences from -1 to 1, and one of arousals from 0 to 1."""
    return np.asarray(np.tanh(outputs) * [1, 0.5] + [0, 0.5])


def squared_error(wanted: Array, outputs: Array) -> tuple[float, Array]:
    error = tags(outputs) - wanted
    return float((error**2).sum() / len(error)), 2 * error * [1, 0.5] * (1 - np.tanh(outputs) ** 2) / len(error)


class Tagger:
    """Its targets are ours. With `z` the TD error in units of its recent root mean square, they are tanh(z) and
    1 - exp(-|z|). It sees a trajectory and its reward, and not that error."""

    def __init__(self, inputs: int, rng: Generator) -> None:
        self._network, self._square = Network([inputs, UNITS, UNITS, 2], 1e-3, rng), 0.0

    def __call__(self, features: Array) -> Array:
        return tags(self._network(features))

    def train(self, features: Array, errors: Array) -> None:
        self._square += (0.05 if self._square else 1) * (float(np.mean(errors**2)) - self._square)
        z = errors / (self._square**0.5 or 1)
        self._network.train(features, partial(squared_error, np.stack([np.tanh(z), 1 - np.exp(-abs(z))], axis=1)))
