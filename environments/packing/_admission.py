"""From a generator's pool of sizes to an instance.

Against an order that an adversary chooses, every online heuristic needs half as many bins again as an offline packing.
On a few bins, one more is a large share. Neither would teach anything, so trusted code sets the order and the length.
"""

from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.records import stream

from ..levels.building import TAMPERED
from ._instance import Instance
from ._level import CAPACITIES, MOST_SIZES

_MOST_ITEMS_A_BIN = 10  # on average
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def instance_from(plain: Any, count: int, seed: int) -> Instance:
    """`count` items of the pool that a generator sent, shuffled. A pool that is too small is used several times over.

    Raises:
        Invalid: The level breaks a rule. It may have tampered with `Level`, so all are checked here.
    """
    match plain:
        case [int(capacity), list(sizes)] if all(type(size) is int and 1 <= size <= capacity for size in sizes):
            pass
        case _:
            raise Invalid(TAMPERED)
    if capacity not in CAPACITIES:
        raise Invalid(f"a capacity of {capacity} is out of range: it is from {CAPACITIES[0]} to {CAPACITIES[-1]:,}")
    if not 1 <= len(sizes) <= MOST_SIZES:
        raise Invalid(f"the pool has {len(sizes):,} sizes, and must have 1 to {MOST_SIZES:,}: call level.add(sizes)")
    if sum(sizes) * _MOST_ITEMS_A_BIN < len(sizes) * capacity:
        raise Invalid(f"the mean size is {np.mean(sizes):.3g}, and must be at least a tenth of the capacity")
    rng = stream(seed, "order")
    return Instance.of(capacity, rng.permutation(np.resize(rng.permutation(sizes), count)))


def features_of(instance: Instance) -> list[float]:
    """Some quantiles of the sizes, as shares of the capacity."""
    quantiles: list[float] = (np.quantile(instance.items, _QUANTILES) / instance.capacity).tolist()
    return quantiles
