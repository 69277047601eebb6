"""Hashes and random streams that are the same in every process."""

import hashlib

import numpy as np


def digest(*parts: object) -> str:
    """A hash of plain values that is the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def stream(*key: object) -> np.random.Generator:
    """The random stream that belongs to `key`, such as a run's seed and a slot. No generator's state needs saving."""
    return np.random.default_rng(int(digest(*key), 16))
