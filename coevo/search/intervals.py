"""95% confidence intervals."""

import math
from collections.abc import Sequence
from statistics import mean, stdev

from coevo.records import Interval

_UPPER = 0.975  # the quantile at the upper end


def student_interval(values: Sequence[float], noisy: bool = True) -> Interval:
    """The mean of independent values, with Student's interval.

    Args:
        values: One or more.
        noisy: Whether another value could differ. If so, a single value has no bounds.
    """
    from scipy.special import stdtrit  # scipy.stats takes far longer to import

    middle = mean(values)
    if len(values) > 1:
        half = float(stdtrit(len(values) - 1, _UPPER)) * stdev(values) / math.sqrt(len(values))
    else:
        half = math.inf if noisy else 0.0
    if not math.isfinite(abs(middle) + half):
        return {"value": middle, "low": None, "high": None}
    return {"value": middle, "low": middle - half, "high": middle + half}


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """The bounds of Wilson's score interval. scipy's takes only whole numbers of wins, and a rate may be any mean.

    Args:
        rate: The mean of values from 0 to 1.
        count: How many independent values it is the mean of.
    """
    z = 1.959963984540054  # the standard normal's upper quantile
    centre = (rate + z * z / (2 * count)) / (1 + z * z / count)
    half = z * math.sqrt(rate * (1 - rate) / count + z * z / (4 * count * count)) / (1 + z * z / count)
    low = centre - half if rate > 0 else 0.0
    high = centre + half if rate < 1 else 1.0
    return low, high
