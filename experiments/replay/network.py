"""A multilayer perceptron, trained by Adam on gradients from autograd."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import autograd
import autograd.builtins
import numpy as np
from autograd.misc import const_graph
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

from .activations import tanh

Array = NDArray[Any]

_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.999
_EPSILON = 1e-8


class Network:
    """A perceptron with tanh between the layers and nothing after the last.

    Args:
        sizes: The number of inputs, then the number of units in each layer.
        loss: From the outputs and a batch's further arrays to a number. It must use `autograd.numpy` on all of them,
            and never branch on their values, since the steps that it takes on the first batch are repeated on others.
        rate: Adam's step size.
        rng: Draws the first weights.
        dtype: Of the parameters.

    Attributes:
        parameters: Each layer's weights and then its bias, in one vector.
    """

    def __init__(
        self, sizes: Sequence[int], loss: Callable[..., Any], rate: float, rng: Generator, dtype: DTypeLike = np.float32
    ) -> None:
        self.parameters = np.zeros(sum((inputs + 1) * units for inputs, units in pairwise(sizes)), dtype)
        self._layers = _split(self.parameters, sizes)
        self._loss = loss
        self._recorded: dict[object, Callable[..., Sequence[Array]]] = {}
        self._adam = _Adam(self.parameters, rate)
        for weights in self._layers[:-2:2]:  # the last layer stays zero, so that the first outputs favour nothing
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)

    def __call__(self, inputs: Array) -> Array:
        return _forward(self._layers, inputs.astype(self.parameters.dtype, copy=False))

    def gradient(self, inputs: Array, *data: Array) -> Array:
        """The gradient of `loss(outputs, *data)` by `parameters`."""
        arrays = (inputs.astype(self.parameters.dtype, copy=False), *data)
        # autograd records the steps once for each size of batch and then repeats them, which halves its time.
        shapes = tuple(array.shape for array in arrays)
        if shapes not in self._recorded:
            self._recorded[shapes] = const_graph(self._differentiate)
        return np.concatenate(self._recorded[shapes](self._layers, *arrays), axis=None)

    def train(self, inputs: Array, *data: Array) -> None:
        """Take one step to lower `loss(outputs, *data)`."""
        self._adam.step(self.gradient(inputs, *data))

    def _differentiate(self, layers: Sequence[Array], inputs: Array, *data: Array) -> Any:
        def loss_of(layers: Sequence[Array]) -> Any:
            # The cast acts on the way back: it keeps a float64 gradient of the loss from slowing down all the layers.
            outputs = _forward(layers, inputs).astype(self.parameters.dtype)
            return self._loss(outputs, *data)

        return autograd.builtins.tuple(autograd.grad(loss_of)(list(layers)))


def _forward(layers: Sequence[Array], values: Array) -> Array:
    for at in range(0, len(layers), 2):
        if at:
            values = tanh(values)
        values = values @ layers[at] + layers[at + 1]
    return values


def _split(parameters: Array, sizes: Sequence[int]) -> list[Array]:
    """Views of the vector: the first layer's weights, its bias, the second layer's weights, and so on."""
    views = []
    start = 0
    for inputs, units in pairwise(sizes):
        end = start + (inputs + 1) * units
        block = parameters[start:end].reshape(inputs + 1, units)
        views += [block[:-1], block[-1]]
        start = end
    return views


class _Adam:
    """Changes `parameters` in place. autograd's own Adam runs a whole loop, and cannot go on with another batch."""

    def __init__(self, parameters: Array, rate: float) -> None:
        self._parameters = parameters
        self._rate = rate
        self._steps = 0
        self._mean = np.zeros_like(parameters)
        self._square = np.zeros_like(parameters)

    def step(self, gradient: Array) -> None:
        self._steps += 1
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient * gradient - self._square)
        rate = self._rate * (1 - _SQUARE_DECAY**self._steps) ** 0.5 / (1 - _MEAN_DECAY**self._steps)
        self._parameters -= rate * self._mean / (np.sqrt(self._square) + _EPSILON)
