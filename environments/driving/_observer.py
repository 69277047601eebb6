"""The policy's side of a rollout, inside the confined child: rows of numbers in, observations out."""

from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..levels.codec import split_live

SCALARS = (
    "light",
    "junction_distance",
    "turn",
    "speed",
    "yaw_rate",
    "offset",
    "heading_error",
    "remaining",
    "time_left",
    "lead_distance",
    "lead_speed",
    "oncoming_distance",
    "oncoming_speed",
    "crossing_distance",
    "crossing_time",
    "pedestrian_distance",
    "pedestrian_offset",
    "pedestrian_speed",
    "bystander_distance",
)
POINTS = 8  # of the route ahead
NEAREST = 6  # road users that are listed, each with its x, y, velocity in x and y, and kind
ARRAYS = {"route": (POINTS, 2), "curvature": (POINTS,), "others": (NEAREST, 5)}
KEYS = (*SCALARS, *ARRAYS)

# An observation travels as one row of numbers: the scalars, and then the arrays.
ROUTE_COLUMNS = slice(len(SCALARS), len(SCALARS) + 2 * POINTS)
CURVATURE_COLUMNS = slice(ROUTE_COLUMNS.stop, ROUTE_COLUMNS.stop + POINTS)
OTHERS_COLUMNS = slice(CURVATURE_COLUMNS.stop, CURVATURE_COLUMNS.stop + 5 * NEAREST)
COLUMNS = OTHERS_COLUMNS.stop


def observe(message: bytes) -> tuple[list[int], list[dict[str, Any]]]:
    """The live episodes and their observations."""
    live, data = split_live(message)
    return live, observations(np.frombuffer(data).reshape(-1, COLUMNS))


def observations(rows: NDArray[np.float64]) -> list[dict[str, Any]]:
    """A dict for each row. Its scalars are plain numbers, and the first, `light`, is an integer."""
    columns = [
        rows[:, 0].astype(int).tolist(),
        *rows[:, 1 : len(SCALARS)].T.tolist(),
        rows[:, ROUTE_COLUMNS].reshape(-1, *ARRAYS["route"]).copy(),
        rows[:, CURVATURE_COLUMNS].copy(),
        rows[:, OTHERS_COLUMNS].reshape(-1, *ARRAYS["others"]).copy(),
    ]
    values = zip(*columns, strict=True)
    return list(map(dict, map(zip, repeat(KEYS), values)))  # this runs at every step, and `map` is the quickest loop
