"""A multilayer perceptron and its optimiser."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Loss = Callable[[Array], tuple[float, Array]]  # from the outputs to a value, and its gradient by them


class Network:
    """tanh between the layers and none after the last. The layers are views of one vector, `parameters`."""

    def __init__(self, sizes: Sequence[int], rate: float, rng: Generator, dtype: DTypeLike = np.float32) -> None:
        self._sizes, self._rate, self._steps = sizes, rate, 0
        self.parameters, self._mean, self._square = np.zeros((3, sum(a * b + b for a, b in pairwise(sizes))), dtype)
        self._layers = self._views(self.parameters)
        for weights, _ in self._layers[:-1]:  # the last stays zero, so that the first outputs favour nothing
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)

    def __call__(self, inputs: Array) -> Array:
        return self._activations(inputs)[-1]

    def gradient(self, inputs: Array, loss: Loss) -> tuple[float, Array]:
        *activations, outputs = self._activations(inputs)
        (value, slope), gradient = loss(outputs), np.empty_like(self.parameters)
        slope = slope.astype(gradient.dtype)
        for at, (by_weights, by_bias) in reversed(list(enumerate(self._views(gradient)))):
            by_weights[:], by_bias[:] = activations[at].T @ slope, slope.sum(axis=0)
            if at:
                slope = slope @ self._layers[at][0].T * (1 - activations[at] ** 2)
        return value, gradient

    def train(self, inputs: Array, loss: Loss) -> None:
        """One step of Adam."""
        gradient, self._steps = self.gradient(inputs, loss)[1], self._steps + 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient * gradient - self._square)
        rate = self._rate * (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self.parameters -= rate * self._mean / (np.sqrt(self._square) + 1e-8)

    def _activations(self, inputs: Array) -> list[Array]:
        values = [inputs.astype(self.parameters.dtype)]
        for weights, bias in self._layers[:-1]:
            values.append(np.tanh(values[-1] @ weights + bias))
        weights, bias = self._layers[-1]
        return [*values, values[-1] @ weights + bias]

    def _views(self, vector: Array) -> list[tuple[Array, Array]]:
        views, at = [], 0
        for inputs, outputs in pairwise(self._sizes):
            block = vector[at : (at := at + (inputs + 1) * outputs)].reshape(inputs + 1, outputs)
            views.append((block[:-1], block[-1]))
        return views
