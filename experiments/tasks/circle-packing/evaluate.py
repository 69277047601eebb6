"""The check is in rational arithmetic on the floats that the program returns, so it has no tolerance to exploit."""

import math
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np

from coevo import Invalid

COUNT = 26


def evaluate(candidate: Any) -> dict[str, Any]:
    rows = np.array(candidate.pack(), float)
    if rows.shape != (COUNT, 3) or not (abs(rows) < 1e6).all():
        raise Invalid(f"pack() must return {COUNT} rows of three finite numbers: x, y and radius", violation=1e9)
    circles = [tuple(map(Fraction, row)) for row in rows.tolist()]
    faults = {f"circle {i} has no positive radius": float(-r) for i, (_, _, r) in enumerate(circles) if r <= 0}
    for i, (x, y, r) in enumerate(circles):
        if (outside := r - min(x, y, 1 - x, 1 - y)) > 0:
            faults[f"circle {i} crosses an edge by {float(outside):.3g}"] = float(outside)
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles), 2):
        if r + s > 0 and (excess := (r + s) ** 2 - (x - u) ** 2 - (y - v) ** 2) > 0:
            depth = float(excess) / (float(r + s) + math.hypot(x - u, y - v))
            faults[f"circles {i} and {j} overlap by {depth:.3g}"] = depth
    if faults:
        worst = max(faults, key=faults.__getitem__)
        raise Invalid(f"{worst} (faults in all: {len(faults)})", violation=sum(faults.values()) + 1e-300)
    radii = rows[:, 2]
    return {"sum_of_radii": math.fsum(radii), "feedback": f"Radii run from {radii.min():.4f} to {radii.max():.4f}."}
