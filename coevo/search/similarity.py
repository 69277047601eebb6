"""The near-duplicate filter, which keeps one idea from filling the population."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

from coevo.records import Directions, Program
from coevo.search.front import costs
from coevo.variation.markers import free_lines


def distinct(
    children: Sequence[Program], population: Sequence[Program], objectives: Directions, threshold: float
) -> list[Program]:
    """The children, without those that closely resemble a member or a sibling and are dominated by it.

    It acts after measuring, since the change of one constant may be just what is needed.

    Args:
        children: A generation.
        population: The strategy's, before it is told the children.
        objectives: What domination goes by.
        threshold: The trigram similarity above which two programs closely resemble each other.
    """
    if threshold >= 1:
        return list(children)
    pool = [program for program in (*population, *children) if program.valid]
    points = costs(pool, objectives, standing=True)

    def is_copy(child: Program) -> bool:
        [point] = costs([child], objectives, standing=True)
        dominating = compress(pool, (points <= point).all(axis=1) & (points < point).any(axis=1))
        return any(similarity(child.source, rival.source) > threshold for rival in dominating)

    return [child for child in children if not (child.valid and is_copy(child))]


def similarity(first: str, second: str) -> float:
    """The Jaccard similarity of two programs' token trigrams, between the EVOLVE-BLOCK markers."""
    ours = _trigrams(first)
    theirs = _trigrams(second)
    shared = len(ours & theirs)
    return shared / (len(ours) + len(theirs) - shared or 1)


@lru_cache(maxsize=1024)
def _trigrams(source: str) -> frozenset[int]:
    lines = source.split("\n")
    text = "\n".join(lines[number - 1] for number in sorted(free_lines(source)))
    tokens = re.findall(r"[\w.]+|\S", text)
    return frozenset(map(hash, zip(tokens, tokens[1:], tokens[2:], strict=False)))
