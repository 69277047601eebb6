"""The policy's side of a rollout, inside the confined child."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._shared.codec import split_live
from . import _rules as rules


class Observer:
    """Holds what never changes in each episode. A message has each live one's position, velocity and `closest`."""

    def __init__(self, fixed: Sequence[tuple[complex, complex, Sequence[rules.Box]]]) -> None:
        self._fixed = [(_pair(size), _pair(goal), np.array(boxes).reshape(-1, 4)) for size, goal, boxes in fixed]
        self._padded: Any = None

    def __call__(self, message: bytes) -> tuple[list[int], list[dict[str, Any]]]:
        if self._padded is None:
            self._padded = np.zeros((len(self._fixed), rules.MAX_BOXES, 4))
            for padded, (_, _, boxes) in zip(self._padded, self._fixed, strict=True):
                padded[: len(boxes)] = boxes
        live, data = split_live(message)
        rows = np.frombuffer(data).reshape(-1, 5).tolist()
        return live, [
            {
                "position": (x, y),
                "velocity": (dx, dy),
                "goal": goal,
                "closest": closest,
                "size": size,
                "obstacles": obstacles,
                "count": len(boxes),
            }
            for (x, y, dx, dy, closest), (size, goal, boxes), obstacles in zip(
                rows, map(self._fixed.__getitem__, live), self._padded[live], strict=True
            )
        ]


def _pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag
