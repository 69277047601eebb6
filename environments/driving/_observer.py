"""The policy's side of a rollout, inside the confined child: rows of numbers in, observations out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._shared.codec import split_live

SCALARS = (
    *("light", "junction_distance", "turn", "speed", "yaw_rate", "offset", "heading_error", "remaining", "time_left"),
    *("lead_distance", "lead_speed", "oncoming_distance", "oncoming_speed", "crossing_distance", "crossing_time"),
    *("pedestrian_distance", "pedestrian_offset", "pedestrian_speed", "bystander_distance"),
)
POINTS, NEAREST = 8, 6
ARRAYS = {"route": (POINTS, 2), "curvature": (POINTS,), "others": (NEAREST, 5)}
KEYS = (*SCALARS, *ARRAYS)
COLUMNS = len(SCALARS) + 3 * POINTS + 5 * NEAREST


def observe(message: bytes) -> tuple[list[int], list[dict[str, Any]]]:
    live, data = split_live(message)
    return live, observations(np.frombuffer(data).reshape(-1, COLUMNS))


def observations(seen: NDArray[np.float64]) -> list[dict[str, Any]]:
    at = len(SCALARS)
    routes, curvatures, others = (
        part.reshape(-1, *shape).copy()
        for part, shape in zip(np.split(seen[:, at:], [2 * POINTS, 3 * POINTS], axis=1), ARRAYS.values(), strict=True)
    )
    return [
        dict(zip(KEYS, (int(light), *row, *arrays), strict=True))
        for (light, *row), *arrays in zip(seen[:, :at].tolist(), routes, curvatures, others, strict=True)
    ]
