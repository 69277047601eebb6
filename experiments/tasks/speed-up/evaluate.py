"""Every input is new, and is asked about once in each process, so nothing can be remembered or looked up."""

from typing import Any

import numpy as np

from coevo import Invalid

Baskets = list[list[str]]
EDGES: list[tuple[Baskets, int]] = [
    ([], 3),
    ([[], ["tea"]], 2),
    ([["tea", "tea", "jam"], ["tea", "rye"], ["rye", "tea"]], 1),
    ([["tea", "rye", "jam"]], 0),
    ([["tea", "rye", "jam"]], 9),
]


def expected(baskets: Baskets, top: int) -> dict[str, list[str]]:
    names = sorted({item for basket in baskets for item in basket})
    holds = np.array([np.isin(names, basket) for basket in baskets], float).reshape(len(baskets), len(names))
    shared = holds.T @ holds * (1 - np.eye(len(names)))
    return {
        name: [names[other] for other in np.argsort(-row, kind="stable")[:top] if row[other]]
        for name, row in zip(names, shared, strict=True)
    }


def drawn(rng: np.random.Generator, count: int, items: int) -> tuple[Baskets, int]:
    names = np.array([f"{number:x}" for number in rng.integers(2**40, size=items)])
    popularity = 1 / np.arange(3, items + 3)
    sizes = rng.integers(1, 13, count)
    baskets = [rng.choice(names, size, p=popularity / popularity.sum()).tolist() for size in sizes]
    top = int(rng.integers(3, 8))
    return baskets, top


def evaluate(candidate: Any, seed: int, split: str) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    small = drawn(rng, 20, 10)
    large = drawn(rng, 600, 200) if split == "train" else drawn(rng, 2000, 400)
    cases = [*EDGES, small, large]
    for done, (baskets, top) in enumerate(cases):
        answer = candidate.recommend(baskets, top)
        right = expected(baskets, top)
        if answer != right:
            shown = f"recommend({baskets}, {top}) gave {str(answer)[:200]}, not {right}"
            raise Invalid(f"wrong answer: {shown if done < len(EDGES) else 'on random baskets'}", len(cases) - done)
    return {}
