"""Your own trusted code. Each call on `candidate` runs in the sandbox."""

import math
from typing import Any

import numpy as np

from coevo import Invalid


def evaluate(candidate: Any, seed: int, split: str) -> dict[str, Any]:
    """`seed` and `split` ("train" or "held-out") are optional."""
    if "sin(" in candidate.source or "cos(" in candidate.source:
        raise Invalid("use plain arithmetic, not a library's sine")
    count = 40 if split == "train" else 200
    points = (np.arange(count) + np.random.default_rng(seed).random(count)) * 3 / count
    errors = np.array([candidate.approximate(x) - math.sin(x) for x in points.tolist()], float)
    worst = int(np.argmax(abs(errors)))
    return {
        "error": math.hypot(*errors) / math.sqrt(count),
        "feedback": f"The largest error is {errors[worst]:+.2g}, at x = {points[worst]:.2f}.",
    }
