from itertools import product
from typing import Any

from coevo import Invalid

WIRES = 5


def evaluate(candidate: Any) -> dict[str, Any]:
    comparators = [sorted(pair) for pair in candidate.network()]
    if bad := [pair for pair in comparators if not (len(pair) == 2 and set(pair) <= set(range(WIRES)))]:
        raise Invalid(f"{bad[0]} is not a pair of wires from 0 to {WIRES - 1}", violation=len(bad))
    unsorted = []
    for bits in product((0, 1), repeat=WIRES):
        wires = list(bits)
        for low, high in comparators:
            wires[low], wires[high] = sorted((wires[low], wires[high]))
        if wires != sorted(wires):
            unsorted.append(f"{bits} comes out as {tuple(wires)}")
    return {"sorted": 2**WIRES - len(unsorted), "comparators": len(comparators), "feedback": "\n".join(unsorted[:4])}
