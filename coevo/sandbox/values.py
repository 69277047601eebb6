"""Values on their way out of a child, as tagged JSON. Whatever arrives is of an exact built-in or numpy type, so it has
no behaviour of the program's making."""

import base64
import collections
import json
from collections.abc import Callable, ItemsView, KeysView, Mapping, Sequence, ValuesView
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

_ARRAYS = "biufcSU"
_BULKY = 4096  # bytes
_AS_LIST = list | range | collections.deque | KeysView | ValuesView | ItemsView  # type: ignore[type-arg]


def dumps(value: object, keep: Callable[[object], object], bulk: list[bytes] | None = None) -> bytes:
    """What is not plain data stays behind, and `keep` gives its handle.

    With `bulk`, the contents of large arrays are appended to that list, to travel beside the message and much faster.
    """

    def plain(value: Any) -> Any:
        if value is None or isinstance(value, bool | float | str):
            return value
        if isinstance(value, int):
            return value if -(2**64) < value < 2**64 else {"int": hex(value)}  # JSON refuses very long numbers
        if isinstance(value, _AS_LIST):
            return [plain(item) for item in value]
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return {"named": [list(value._fields), [plain(item) for item in value]]}
        for kind in (tuple, set, frozenset):
            if isinstance(value, kind):
                return {kind.__name__: [plain(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[plain(key), plain(item)] for key, item in value.items()]}
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _ARRAYS:
            data = np.asarray(value).tobytes()
            if bulk is not None and len(data) > _BULKY:
                bulk.append(data)
                return {"bulk": [value.dtype.str, value.shape, len(bulk) - 1]}
            parts = [value.dtype.str, value.shape, base64.b64encode(data).decode()]
            return {"array" if isinstance(value, np.ndarray) else "scalar": parts}
        if isinstance(value, np.ndarray):
            return plain(value.tolist())
        if isinstance(value, bytes | bytearray):
            return {"bytes": base64.b64encode(value).decode()}
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if isinstance(value, Fraction):
            return {"fraction": [plain(value.numerator), plain(value.denominator)]}
        return {"decimal": str(value)} if isinstance(value, Decimal) else {"handle": plain(keep(value))}

    return json.dumps(plain(value)).encode()


def loads(message: bytes, proxy: Callable[[Any], object], bulk: Sequence[bytes] = ()) -> Any:
    """Raises some Exception if the message is not of `dumps`'s making."""

    def untag(tagged: dict[str, Any]) -> object:
        [(tag, content)] = tagged.items()
        if tag == "bulk":
            kind, shape, index = content
            return _from_bytes(kind, shape, bulk[index])
        return proxy(content) if tag == "handle" else _MAKERS[tag](content)

    return json.loads(message, object_hook=untag)


def _array(parts: list[Any]) -> Any:
    kind, shape, data = parts
    return _from_bytes(kind, shape, base64.b64decode(data))


def _from_bytes(kind: object, shape: Any, data: bytes) -> Any:
    if np.dtype(str(kind)).kind not in _ARRAYS:
        raise ValueError(kind)
    return np.frombuffer(data, str(kind)).reshape(shape).copy()


_MAKERS: Mapping[str, Callable[[Any], object]] = {
    "int": lambda text: int(text, 16),
    "named": lambda parts: collections.namedtuple("Record", parts[0][:1000], rename=True)(*parts[1]),
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "array": _array,
    "scalar": lambda parts: _array(parts)[()],
    "bytes": base64.b64decode,
    "complex": lambda parts: complex(*parts),
    "fraction": lambda parts: Fraction(int(parts[0]), int(parts[1])),
    "decimal": lambda text: Decimal(str(text)),
}
