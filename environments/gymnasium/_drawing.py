"""A picture for an environment that gives none."""

from itertools import cycle
from typing import Any

import numpy as np

from ..levels.batch import Picture
from ..levels.canvas import Canvas

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_SHOWN = 6  # numbers of the observation


def traces(observations: Any, limit: int) -> Picture:
    """The first few numbers of the observation against time, each in a band of its own and on its own scale.

    Args:
        observations: A row of numbers for each step.
        limit: The step at which the time axis ends.
    """
    canvas = Canvas(0, 1.5 + 1j, 360, "#F4F1EA")
    columns = np.nan_to_num(observations.T[:_SHOWN].astype(float)).clip(-1e30, 1e30)
    times = 0.05 + 1.4 * np.arange(len(observations)) / limit
    for band, (column, colour) in enumerate(zip(columns, cycle(_COLOURS))):
        height = 0.1 + 0.55 * (column - column.min()) / (np.ptp(column) or 1)
        canvas.line(times + 1j * (1 - (band + 1 - height) / len(columns)), 0.008, colour)
        words = f"obs[{band}] by step, {column.min():.3g} to {column.max():.3g}"
        canvas.text(0.05 + 1j * (1 - band / len(columns)), words, min(20, 80 // len(columns)), colour)
    return canvas.picture()
