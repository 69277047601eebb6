"""The policy's side of a rollout, inside the confined child: rows of numbers in, observations out."""

import math
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..levels.codec import split_live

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
    at, arrays = len(SCALARS), []
    for shape in ARRAYS.values():
        arrays.append(seen[:, at : (at := at + math.prod(shape))].reshape(-1, *shape).copy())
    columns = [seen[:, 0].astype(int).tolist(), *seen[:, 1 : len(SCALARS)].T.tolist(), *arrays]
    return list(map(dict, map(zip, repeat(KEYS), zip(*columns, strict=True))))
