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
_STOP_LIST = """
    about after all also and any are because been before but can does each every for from has have how into its may
    more most must not once one only other out over own same should some such than that the their them then there these
    they this too two under until use used uses was were what when where which while who will with would you your
    append block bool break class continue def dict elif else end evolve false float import int lambda len list max min
    none numpy print range return returns self start str true tuple typing improve program python size write
"""
_STOP_WORDS = frozenset(_STOP_LIST.split())
_MOST_POSTINGS = 300_000  # that one query may read. The commonest words say least, and are the first to be left out.
_PACKED = np.dtype("<u4")


@lru_cache(maxsize=65_536)
def _hashed(word: str) -> int:
    """The hash of a word's stem, or 0 for a stop word."""
    word = word.lower()
    if word in _STOP_WORDS:
        return 0
    return zlib.crc32(_ENDING.sub("", word).encode())


def words(text: str, most: int = 128) -> Words:
    """A text's commonest words, but for stop words.

    Args:
        text: Prose or code. Names in code are taken apart, and plurals and tenses count as one word.
        most: How many to keep.
    """
    counts = Counter(filter(None, map(_hashed, _WORD.findall(text))))
    return np.array(sorted(word for word, _ in counts.most_common(most)), np.uint32)


def packed(hashes: Words) -> bytes:
    """A set of words as the memory file stores it."""
    return hashes.astype(_PACKED).tobytes()


class Index:
    """An inverted index, which says for each word which of many sets hold it.

    Args:
        sets: Each as `packed` gives it.
    """

    def __init__(self, sets: Sequence[bytes]) -> None:
        sizes = np.array([len(data) for data in sets], np.intp) // _PACKED.itemsize
        all_words = np.frombuffer(b"".join(sets), _PACKED)
        order = np.argsort(all_words)
        # A posting is a word and the position of a set that holds it. They are sorted by word.
        self._words = all_words[order]
        self._holders = np.repeat(np.arange(len(sets)), sizes)[order]
        self._scale = 1 / np.sqrt(np.maximum(sizes, 1))

    def cosines(self, query: Words) -> NDArray[np.float64]:
        """The cosine between `query` and each set."""
        starts = self._words.searchsorted(query, "left")
        ends = self._words.searchsorted(query, "right")
        postings = ends - starts
        rarest_first = np.argsort(postings, kind="stable")
        read = rarest_first[np.cumsum(postings[rarest_first]) <= max(_MOST_POSTINGS, len(self._scale))]
        spans = zip(starts[read].tolist(), ends[read].tolist(), strict=True)
        nobody = self._holders[:0]  # for a query without words, as concatenate needs an array
        holders = np.concatenate([nobody, *(self._holders[start:end] for start, end in spans)])
        cosines: NDArray[np.float64] = np.bincount(holders, minlength=len(self._scale)) * self._scale
        return cosines / math.sqrt(max(1, len(query)))
