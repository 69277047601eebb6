"""The near-duplicate filter, which keeps one idea from filling the population."""

import re
from collections.abc import Sequence
from functools import lru_cache

from coevo.records import Directions, Program
from coevo.search.front import costs
from coevo.variation.markers import free_lines


def distinct(
    children: Sequence[Program], population: Sequence[Program], objectives: Directions, threshold: float
) -> list[Program]:
    """The children, without those that closely resemble a member or a sibling and are dominated by it.

    It acts after measuring, since the change of one constant may be just what is needed.
    """
    if threshold >= 1:
        return list(children)
    pool = [program for program in (*population, *children) if program.valid]
    points, new, copies = costs(pool, objectives, standing=True), {child.id for child in children}, set()
    for program, point in zip(pool, points, strict=True):
        if program.id in new:
            rivals = (points <= point).all(axis=1) & (points < point).any(axis=1)
            if any(similarity(program.source, pool[rival].source) > threshold for rival in rivals.nonzero()[0]):
                copies.add(program.id)
    return [child for child in children if child.id not in copies]


def similarity(first: str, second: str) -> float:
    """The share of runs of three tokens that two programs have in common, between the markers."""
    ours, theirs = _runs(first), _runs(second)
    shared = len(ours & theirs)
    return shared / (len(ours) + len(theirs) - shared or 1)


@lru_cache(maxsize=1024)
def _runs(source: str) -> frozenset[int]:
    lines = source.split("\n")
    tokens = re.findall(r"[\w.]+|\S", "\n".join(lines[number - 1] for number in sorted(free_lines(source))))
    return frozenset(map(hash, zip(tokens, tokens[1:], tokens[2:], strict=False)))
