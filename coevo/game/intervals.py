"""Intervals for success rates."""

import math


def wilson(rate: float, count: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    z = 1.959963984540054
    centre = (rate + z * z / (2 * count)) / (1 + z * z / count)
    half = z * math.sqrt(rate * (1 - rate) / count + z * z / (4 * count * count)) / (1 + z * z / count)
    return (centre - half if rate > 0 else 0.0), (centre + half if rate < 1 else 1.0)
