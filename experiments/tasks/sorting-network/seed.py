from typing import Literal


def compare(comparators: list[tuple[int, int]], a: Literal[0, 1, 2, 3, 4], b: Literal[0, 1, 2, 3, 4]) -> None:
    """Add a comparator between two wires."""
    comparators.append((a, b))


def network() -> list[tuple[int, int]]:
    comparators: list[tuple[int, int]] = []
    # EVOLVE-BLOCK-START
    compare(comparators, 0, 1)
    # EVOLVE-BLOCK-END
    return comparators
