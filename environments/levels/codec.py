"""Values of a gymnasium space as bytes, many at a time, and checked against it at both ends.

A space travels as its description, which is plain data, so that a confined child needs no gymnasium to send actions.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Description = list[Any]  # ["Dict", {key: description}], ["Tuple", [description]], or [kind, dtype, shape, low, high]
_COUNT_BYTES = 8  # of a count or an episode's number, in a message


def describe(space: Any) -> Description:
    """A gymnasium space as plain data. Raises TypeError for a kind of space that is not supported."""
    from gymnasium import spaces

    if isinstance(space, spaces.Dict) and all(isinstance(key, str) for key in space):
        return ["Dict", {key: describe(part) for key, part in space.spaces.items()}]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [describe(part) for part in space.spaces]]
    bounds: list[Any]
    if isinstance(space, spaces.Box):
        kind = "Box"
        bounds = [space.low, space.high]
    elif isinstance(space, spaces.Discrete):
        kind = "Discrete"
        bounds = [space.start, space.start + space.n - 1]
    elif isinstance(space, spaces.MultiDiscrete):
        kind = "MultiDiscrete"
        bounds = [space.start, space.start + space.nvec - 1]
    elif isinstance(space, spaces.MultiBinary):
        kind = "MultiBinary"
        bounds = [0, 1]
    else:
        raise TypeError(
            f"{type(space).__name__} spaces are not supported; use Box, Discrete, MultiDiscrete, "
            "MultiBinary, and Dict or Tuple of those"
        )
    return [kind, space.dtype.name, list(space.shape), *map(_plain_bound, bounds)]


def _plain_bound(bound: Any) -> Any:
    """One number if the bound is the same everywhere, else nested lists."""
    if np.ndim(bound) > 0 and (bound == bound.flat[0]).all():
        bound = bound.flat[0]
    return np.asarray(bound).tolist()


def space_of(description: Description) -> Any:
    """The gymnasium space that `describe` was given."""
    from gymnasium import spaces

    kind, parts = description[:2]
    if kind == "Dict":
        return spaces.Dict([(key, space_of(part)) for key, part in parts.items()])
    if kind == "Tuple":
        return spaces.Tuple(map(space_of, parts))
    _, _, dtype, shape, low, high = next(_leaves(description, ()))
    if kind == "Box":
        return spaces.Box(np.full(shape, low), np.full(shape, high), shape, dtype.type)
    if kind == "Discrete":
        return spaces.Discrete(int(high - low) + 1, start=int(low))
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(np.full(shape, high - low + 1), dtype.type, start=np.full(shape, low))
    return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)


class _Leaf(NamedTuple):
    """A space that holds no other spaces."""

    path: tuple[Any, ...]  # the keys and indices that lead to it in a value
    kind: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    low: NDArray[Any]
    high: NDArray[Any]


def _leaves(description: Description, path: tuple[Any, ...]) -> Iterator[_Leaf]:
    kind, parts = description[:2]
    if kind in ("Dict", "Tuple"):
        for key, part in parts.items() if kind == "Dict" else enumerate(parts):
            yield from _leaves(part, (*path, key))
        return
    dtype = np.dtype(str(parts))
    if dtype.kind not in "biuf":
        raise TypeError(f"a space of {dtype} is not supported")
    shape, low, high = description[2:]
    yield _Leaf(path, kind, dtype, tuple(map(int, shape)), np.array(low, dtype), np.array(high, dtype))


class Codec:
    """Packs values of one space into bytes: all values of the first leaf space, then all of the second, and so on.

    Args:
        description: The space, as `describe` gives it.
        actions: Whether the values are actions. Their real numbers must be finite, and are clipped to their bounds.
            Anything else must lie within its bounds.

    Attributes:
        size: The number of bytes in one value.
        outline: The space without its bounds and types, for comparing it with another.
    """

    def __init__(self, description: Description, actions: bool = False) -> None:
        self.description = description
        self._for_actions = actions
        self._leaves = list(_leaves(description, ()))
        self._sizes = [leaf.dtype.itemsize * math.prod(leaf.shape) for leaf in self._leaves]
        self.size = sum(self._sizes)
        self.outline = [(leaf.path, leaf.kind, leaf.shape) for leaf in self._leaves]

    def pack(self, values: Sequence[Any]) -> bytes:
        """The values as bytes. Raises TypeError or ValueError, saying why, at a value that is not of the space."""
        return b"".join([self._column(leaf, values).tobytes() for leaf in self._leaves])

    def unpack(self, data: bytes) -> Any:
        """A sequence of values. Raises ValueError unless `pack` could have made the bytes."""
        return _assemble(self.description, iter(self.columns(data)))

    def columns(self, data: bytes) -> list[NDArray[Any]]:
        """An array for each leaf space, with a row for each packed value."""
        count, rest = divmod(len(data), self.size)
        if rest:
            raise ValueError("not a whole number of values")
        columns = []
        start = 0
        for leaf, size in zip(self._leaves, self._sizes, strict=True):
            end = start + size * count
            column = np.frombuffer(data[start:end], leaf.dtype).reshape(count, *leaf.shape)
            columns.append(_within(leaf, column).copy())
            start = end
        return columns

    def observe(self, message: bytes) -> tuple[Sequence[int], Sequence[Any]]:
        """The live episodes and their observations, from a message that `with_live` has made."""
        live, data = split_live(message)
        return live, self.unpack(data)

    def idle(self) -> Any:
        """The value nearest to zero."""
        idle = [np.clip(np.zeros((1, *leaf.shape), leaf.dtype), leaf.low, leaf.high) for leaf in self._leaves]
        return _assemble(self.description, iter(idle))[0]

    def _column(self, leaf: _Leaf, values: Sequence[Any]) -> NDArray[Any]:
        """One leaf of all the values, checked and in the leaf's type."""
        parts = values
        try:
            for key in leaf.path:
                parts = [part[key] for part in parts]
        except LookupError:
            raise ValueError(f"{_name(leaf)} is missing") from None
        column = np.asarray(parts)
        is_real = leaf.dtype.kind == "f"
        if column.dtype.kind not in ("biuf" if is_real else "biu"):
            raise TypeError(f"{_name(leaf)} is of {column.dtype.name}, not {leaf.dtype.name}")
        # An action of one number may come without its brackets.
        if column.shape[1:] != leaf.shape and not (self._for_actions and column.ndim == 1 and leaf.shape == (1,)):
            raise ValueError(f"{_name(leaf)} has the shape {column.shape[1:]}, not {leaf.shape}")
        if is_real:
            if self._for_actions:
                if not np.isfinite(column).all():
                    raise ValueError(f"{_name(leaf)} is not finite")
                column = np.minimum(np.maximum(column, leaf.low), leaf.high)
            column = column.astype(leaf.dtype)  # reals are rounded before the check; integers could wrap round
        return _within(leaf, column).astype(leaf.dtype, copy=False)


def with_live(live: NDArray[np.int64], data: bytes) -> bytes:
    """A message that holds the numbers of the live episodes, and then their data."""
    return len(live).to_bytes(_COUNT_BYTES) + live.tobytes() + data


def split_live(message: bytes) -> tuple[list[int], bytes]:
    """The inverse of `with_live`."""
    count = int.from_bytes(message[:_COUNT_BYTES])
    live = np.frombuffer(message, np.int64, count, _COUNT_BYTES).tolist()
    return live, message[_COUNT_BYTES * (1 + count) :]


def _name(leaf: _Leaf) -> str:
    return "".join(f"[{key!r}]" for key in leaf.path) or "it"


def _within(leaf: _Leaf, column: NDArray[Any]) -> NDArray[Any]:
    """The column itself. Raises ValueError at its first number that is out of bounds."""
    inside = (column >= leaf.low) & (column <= leaf.high)
    if inside.all():
        return column
    index = tuple(np.argwhere(~inside)[0].tolist())
    low = np.broadcast_to(leaf.low, inside.shape)[index]
    high = np.broadcast_to(leaf.high, inside.shape)[index]
    place = f" at {list(index[1:])}" if leaf.shape else ""
    raise ValueError(f"{_name(leaf)} has {column[index]:.6g}{place}, outside {low:.6g} to {high:.6g}")


def _assemble(description: Description, columns: Iterator[NDArray[Any]]) -> Any:
    """A sequence of values of the space, from the next columns: one for each of its leaves."""
    kind, parts = description[:2]
    if kind == "Dict":
        rows = zip(*(_assemble(part, columns) for part in parts.values()), strict=True)
        return [dict(zip(parts, row, strict=True)) for row in rows]
    if kind == "Tuple":
        return list(zip(*(_assemble(part, columns) for part in parts), strict=True))
    column = next(columns)
    if column.ndim > 1:
        return column
    if kind == "Discrete":
        return column.tolist()
    return [column[row, ...] for row in range(len(column))]  # arrays of no dimension, as such a Box holds
