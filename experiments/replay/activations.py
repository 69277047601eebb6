"""The two activation functions, as primitives of autograd.

Each derivative is given in terms of the function's result, as in PyTorch. That is quicker than what autograd would do
by itself. It also fixes the rounding, which training amplifies, and on which the replay of a stored record depends.
"""

from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from numpy.typing import NDArray


def _log_softmax(logits: NDArray[Any]) -> Any:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _tanh(values: NDArray[Any]) -> Any:
    return np.tanh(values)


log_softmax = primitive(_log_softmax)
defvjp(log_softmax, lambda result, _: lambda slope: slope - anp.exp(result) * anp.sum(slope, axis=-1, keepdims=True))

tanh = primitive(_tanh)
defvjp(tanh, lambda result, _: lambda slope: slope * (1 - anp.square(result)))
