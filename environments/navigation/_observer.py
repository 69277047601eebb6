"""The policy's side of a rollout, inside the confined child."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..levels.codec import split_live
from . import _rules as rules


class Observer:
    """Holds what never changes in each episode. A message has each live one's position, velocity and `closest`.

    Args:
        levels: Each episode's size, goal and rectangles.
    """

    def __init__(self, levels: Sequence[tuple[complex, complex, Sequence[rules.Box]]]) -> None:
        self._levels = levels
        self._fixed: list[dict[str, Any]] = []

    def __call__(self, message: bytes) -> tuple[list[int], list[dict[str, Any]]]:
        if not self._fixed:  # made in the child, since pickling would make the arrays writable again
            self._fixed = [_fixed(*level) for level in self._levels]
        fixed = self._fixed
        live, data = split_live(message)
        return live, [
            {**fixed[episode], "position": (x, y), "velocity": (dx, dy), "closest": closest}
            for episode, (x, y, dx, dy, closest) in zip(live, struct.iter_unpack("5d", data), strict=True)
        ]


def _fixed(size: complex, goal: complex, boxes: Sequence[rules.Box]) -> dict[str, Any]:
    bytes_per_box = struct.calcsize("4d")
    padded = np.array(boxes, float).tobytes().ljust(bytes_per_box * rules.MAX_BOXES, b"\0")
    obstacles = np.frombuffer(padded).reshape(-1, 4)  # backed by bytes, so that a policy cannot write on it
    return {"goal": _pair(goal), "size": _pair(size), "obstacles": obstacles, "count": len(boxes)}


def _pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag
