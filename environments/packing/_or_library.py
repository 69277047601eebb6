"""Reading OR-Library's bin-packing files (Beasley, 1990)."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from coevo.errors import Invalid

from ._instance import MAX_CAPACITY, MAX_ITEMS, Instance

_FORMAT = (
    "An OR-Library file has the number of instances; and for each a line with its name, a line with the capacity, "
    "the number of items and the best known number of bins, and then the sizes"
)
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]{0,12})?")
_Line = tuple[int, list[str]]  # its number and its words


def read_instances(text: str) -> list[Instance]:
    """All of a file's instances, with their items in its order. Raises Invalid, naming the line that is wrong."""
    lines = ((number, line.split()) for number, line in enumerate(text.splitlines(), 1) if line.strip())
    [count] = _numbers(next(lines, None), "the number of instances", (1,))
    if count < 1 or count % 1:
        raise Invalid(f"it begins with {count}, which is no number of instances. {_FORMAT}")
    instances = [_instance(lines, place) for place in range(1, int(count) + 1)]
    for number, _ in islice(lines, 1):
        raise Invalid(f"line {number} comes after the {count} instances that the first line announces")
    return instances


def _instance(lines: Iterator[_Line], place: int) -> Instance:
    next(lines, None)  # its name
    heading = f"the capacity and the number of items of instance {place}"
    capacity, count, *_ = _numbers(next(lines, None), heading, (2, 3))
    if count % 1 or not 1 <= count <= MAX_ITEMS:
        raise Invalid(f"instance {place} has {count} items, and may have 1 to {MAX_ITEMS:,}")
    sizes: list[Decimal] = []
    while missing := int(count) - len(sizes):
        wanted = f"size {len(sizes) + 1} of the {count} of instance {place}"
        sizes += _numbers(next(lines, None), wanted, range(1, missing + 1))
    if not 0 < min(sizes) <= max(sizes) <= capacity:
        wrong = max(sizes) if min(sizes) else 0
        raise Invalid(f"instance {place} has an item of {wrong}; sizes must be above 0, and at most {capacity}")

    # In floating point, three sizes that fill a bin exactly may not fit.
    scale = 1
    while any(number * scale % 1 for number in (capacity, *sizes)):
        scale *= 10
    if capacity * scale > MAX_CAPACITY:
        raise Invalid(f"in whole numbers instance {place} has a capacity above the limit of {MAX_CAPACITY:,}")
    return Instance.of(int(capacity * scale), [int(size * scale) for size in sizes])


def _numbers(line: _Line | None, wanted: str, counts: range | tuple[int, ...]) -> list[Decimal]:
    if line is None:
        raise Invalid(f"it ends before {wanted}. {_FORMAT}")
    number, words = line
    if len(words) not in counts or not all(map(_NUMBER.fullmatch, words)):
        raise Invalid(f"line {number} should have {wanted}, and has {' '.join(words)[:60]!r}. {_FORMAT}")
    return list(map(Decimal, words))
