"""The program is asked about one item at a time, so it cannot look ahead."""

from typing import Any

import numpy as np

from coevo import Invalid

CAPACITY = 100
ITEMS = {"train": 1000, "held-out": 5000}


def evaluate(candidate: Any, seed: int, split: str) -> dict[str, Any]:
    sizes = np.clip(np.round(45 * np.random.default_rng(seed).weibull(3, ITEMS[split])), 1, CAPACITY).astype(int)
    bins: dict[int, int] = {}  # free room -> how many bins have it, in the order that they came to have it
    for item in sizes.tolist():
        rooms = [free for free in bins if free >= item] + [CAPACITY]
        free = candidate.choose(item, rooms)
        if not isinstance(free, int | np.integer) or free not in rooms:
            raise Invalid(f"choose must return one of its `rooms`, not {free!r}")
        free = int(free)
        if free < CAPACITY:
            others = bins.pop(free) - 1
            if others:
                bins[free] = others
        bins[free - item] = bins.get(free - item, 0) + 1
    used = sum(bins.values())
    bound = int(sizes.sum()) / CAPACITY
    ranges = [(0, 0), (1, 5), (6, 15), (16, 30), (31, 99)]
    counts = [f"{low}-{high}: {sum(n for free, n in bins.items() if low <= free <= high)}" for low, high in ranges]
    return {"waste": 100 * (used / bound - 1), "feedback": f"Bins by their free room at the end: {', '.join(counts)}."}
