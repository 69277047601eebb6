"""Pairing the lines of two texts. difflib's greedy matcher will not do: it pairs a brace with the wrong brace."""

from collections.abc import Sequence

import numpy as np

MAX_PAIRS = 25_000_000  # the product of the two lengths, which is the size of a table


def align(old: Sequence[str], new: Sequence[str], weights: Sequence[int], opening: int) -> dict[int, int]:
    """Find the common subsequence of two lists of lines that has the greatest weight.

    Args:
        old: The lines to look for.
        new: The lines to look among.
        weights: What it is worth to find each of the `old` lines.
        opening: Where there is a choice, this many of the first `old` lines pair as early as they can, and the rest
            as late.

    Returns:
        For the index of each `old` line that was found, its index in `new`.
    """
    hashes = np.array([hash(line) for line in new])
    best = np.zeros((len(old) + 1, len(new) + 1), np.int32)  # best[i, j] is the weight for old[:i] and new[:j]
    for row, (line, weight) in enumerate(zip(old, weights, strict=True)):
        gains = (hashes == hash(line)) * weight
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(best[row, 1:], best[row, :-1] + gains))

    pairs = {}
    row = len(old)
    column = len(new)
    while row and column:
        equal = old[row - 1] == new[column - 1]
        can_skip_new_line = best[row, column - 1] == best[row, column]
        if can_skip_new_line and (row <= opening or not equal):
            column -= 1
        elif equal:
            row -= 1
            column -= 1
            pairs[row] = column
        else:
            row -= 1
    return pairs
