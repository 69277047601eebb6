"""Texts as sets of words, and the cosine between them. It needs no model and no service."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]  # sorted hashes
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])|[^\W\d_a-zA-Z]{2,}")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_EMPTY = """
    about after all also and any are because been before but can does each every for from has have how into its may
    more most must not once one only other out over own same should some such than that the their them then there these
    they this too two under until use used uses was were what when where which while who will with would you your
    append block bool break class continue def dict elif else end evolve false float import int lambda len list max min
    none numpy print range return returns self start str true tuple typing improve program python size write
"""
_EMPTY_WORDS = frozenset(_EMPTY.split())
_POSTINGS = 300_000  # that one query may read; the commonest words say least, and go first


@lru_cache(maxsize=65_536)
def _hashed(word: str) -> int:
    return 0 if (word := word.lower()) in _EMPTY_WORDS else zlib.crc32(_ENDING.sub("", word).encode())


def words(text: str, most: int = 128) -> Words:
    """The commonest that mean something. Names in code are taken apart, and plurals and tenses count as one."""
    counts = Counter(filter(None, map(_hashed, _WORD.findall(text))))
    return np.array(sorted(word for word, _ in counts.most_common(most)), np.uint32)


def packed(own: Words) -> bytes:
    return own.astype("<u4").tobytes()


class Index:
    """Which of many packed sets hold each word."""

    def __init__(self, sets: Sequence[bytes]) -> None:
        sizes = np.array([len(own) // 4 for own in sets], np.intp)
        every = np.frombuffer(b"".join(sets), "<u4")
        order = np.argsort(every)
        self._words, self._holders = every[order], np.repeat(np.arange(len(sets)), sizes)[order]
        self._scale = 1 / np.sqrt(np.maximum(sizes, 1))

    def cosines(self, query: Words) -> NDArray[np.float64]:
        first, last = (self._words.searchsorted(query, side) for side in ("left", "right"))
        order = np.argsort(last - first, kind="stable")
        read = order[np.cumsum((last - first)[order]) <= max(_POSTINGS, len(self._scale))]
        spans = zip(first[read].tolist(), last[read].tolist(), strict=True)
        holders = np.concatenate([self._holders[:0], *(self._holders[a:b] for a, b in spans)])
        cosines: NDArray[np.float64] = np.bincount(holders, minlength=len(self._scale)) * self._scale
        return cosines / math.sqrt(max(1, len(query)))
