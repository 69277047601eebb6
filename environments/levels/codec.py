"""Values of a gymnasium space as bytes, many at a time, and checked against it at both ends.

A space travels as its description, which is plain data, so that a confined child needs no gymnasium to send actions.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Description = list[Any]  # ["Dict", {key: description}], ["Tuple", [description]], or [kind, dtype, shape, low, high]


def describe(space: Any) -> Description:
    from gymnasium import spaces

    if isinstance(space, spaces.Dict) and all(isinstance(key, str) for key in space):
        return ["Dict", {key: describe(part) for key, part in space.spaces.items()}]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [describe(part) for part in space.spaces]]
    kind, bounds = "", list[Any]()
    if isinstance(space, spaces.Box):
        kind, bounds = "Box", [space.low, space.high]
    elif isinstance(space, spaces.Discrete):
        kind, bounds = "Discrete", [space.start, space.start + space.n - 1]
    elif isinstance(space, spaces.MultiDiscrete):
        kind, bounds = "MultiDiscrete", [space.start, space.start + space.nvec - 1]
    elif isinstance(space, spaces.MultiBinary):
        kind, bounds = "MultiBinary", [0, 1]
    else:
        raise TypeError(f"{type(space).__name__} spaces are not supported; use Box, Discrete, MultiDiscrete, "
                        "MultiBinary, and Dict or Tuple of those")  # fmt: skip
    short = [(bound if np.ndim(bound) == 0 or (bound != bound.flat[0]).any() else bound.flat[0]) for bound in bounds]
    return [kind, space.dtype.name, list(space.shape), *(np.asarray(bound).tolist() for bound in short)]


def space_of(description: Description) -> Any:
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
    path: tuple[Any, ...]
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
    elif (dtype := np.dtype(str(parts))).kind in "biuf":
        shape, low, high = description[2:]
        yield _Leaf(path, kind, dtype, tuple(map(int, shape)), np.array(low, dtype), np.array(high, dtype))
    else:
        raise TypeError(f"a space of {dtype} is not supported")


class Codec:
    """For `actions`, real numbers must be finite and are clipped to their bounds. Anything else must lie within."""

    def __init__(self, description: Description, actions: bool = False) -> None:
        self.description, self._actions = description, actions
        self._leaves = list(_leaves(description, ()))
        self._sizes = [leaf.dtype.itemsize * math.prod(leaf.shape) for leaf in self._leaves]
        self.size = sum(self._sizes)  # of one value, in bytes
        self.outline = [(leaf.path, leaf.kind, leaf.shape) for leaf in self._leaves]  # the space without its bounds

    def pack(self, values: Sequence[Any]) -> bytes:
        """Raises TypeError or ValueError, with the cause, at a value that is not of the space."""
        columns = []
        for leaf in self._leaves:
            parts = values
            try:
                for key in leaf.path:
                    parts = [part[key] for part in parts]
            except LookupError:
                raise ValueError(f"{_name(leaf)} is missing") from None
            column = np.asarray(parts)
            if column.dtype.kind not in ("biuf" if leaf.dtype.kind == "f" else "biu"):
                raise TypeError(f"{_name(leaf)} is of {column.dtype.name}, not {leaf.dtype.name}")
            if column.shape[1:] != leaf.shape and not (self._actions and column.ndim == 1 and leaf.shape == (1,)):
                raise ValueError(f"{_name(leaf)} has the shape {column.shape[1:]}, not {leaf.shape}")
            if leaf.dtype.kind == "f":
                if self._actions and not np.isfinite(column).all():
                    raise ValueError(f"{_name(leaf)} is not finite")
                column = np.minimum(np.maximum(column, leaf.low), leaf.high) if self._actions else column
                column = column.astype(leaf.dtype)
            columns.append(_within(leaf, column).astype(leaf.dtype, copy=False).tobytes())
        return b"".join(columns)

    def unpack(self, data: bytes) -> Any:
        """A sequence of values. Raises ValueError unless `pack` could have made the bytes."""
        return _assemble(self.description, iter(self.columns(data)))

    def columns(self, data: bytes) -> list[NDArray[Any]]:
        count, rest = divmod(len(data), self.size)
        if rest:
            raise ValueError("not a whole number of values")
        columns, at = [], 0
        for leaf, size in zip(self._leaves, self._sizes, strict=True):
            column = np.frombuffer(data[at : (at := at + size * count)], leaf.dtype).reshape(count, *leaf.shape)
            columns.append(_within(leaf, column).copy())
        return columns

    def observe(self, message: bytes) -> tuple[Sequence[int], Sequence[Any]]:
        """The observer for a message that `with_live` has made."""
        live, data = split_live(message)
        return live, self.unpack(data)

    def idle(self) -> Any:
        """The value nearest to zero."""
        idle = [np.clip(np.zeros((1, *leaf.shape), leaf.dtype), leaf.low, leaf.high) for leaf in self._leaves]
        return _assemble(self.description, iter(idle))[0]


def with_live(live: NDArray[np.int64], data: bytes) -> bytes:
    return len(live).to_bytes(8) + live.tobytes() + data


def split_live(message: bytes) -> tuple[list[int], bytes]:
    count = int.from_bytes(message[:8])
    return np.frombuffer(message, np.int64, count, 8).tolist(), message[8 + 8 * count :]


def _name(leaf: _Leaf) -> str:
    return "".join(f"[{key!r}]" for key in leaf.path) or "it"


def _within(leaf: _Leaf, column: NDArray[Any]) -> NDArray[Any]:
    if not (inside := (column >= leaf.low) & (column <= leaf.high)).all():
        at = tuple(np.argwhere(~inside)[0].tolist())
        low, high = (np.broadcast_to(bound, inside.shape)[at] for bound in (leaf.low, leaf.high))
        place = f" at {list(at[1:])}" * bool(leaf.shape)
        raise ValueError(f"{_name(leaf)} has {column[at]:.6g}{place}, outside {low:.6g} to {high:.6g}")
    return column


def _assemble(description: Description, columns: Iterator[NDArray[Any]]) -> Any:
    kind, parts = description[:2]
    if kind == "Dict":
        rows = zip(*(_assemble(part, columns) for part in parts.values()), strict=True)
        return [dict(zip(parts, row, strict=True)) for row in rows]
    if kind == "Tuple":
        return list(zip(*(_assemble(part, columns) for part in parts), strict=True))
    column = next(columns)
    if column.ndim > 1:
        return column
    return column.tolist() if kind == "Discrete" else [column[at, ...] for at in range(len(column))]
