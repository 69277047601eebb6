"""Values on their way out of a child, as tagged JSON: what JSON lacks is written as `{tag: content}`.

Whatever arrives is of an exact built-in or numpy type, so it has no behaviour of the program's making.
"""

import base64
import collections
import json
from collections.abc import Callable, ItemsView, KeysView, Mapping, Sequence, ValuesView
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

_PLAIN_DTYPES = "biufcSU"  # numpy's kinds for booleans, numbers and strings, which hold no Python objects
_BULKY = 4096  # bytes
_MOST_FIELDS = 1000  # of a named tuple
_AS_LIST = list | range | collections.deque | KeysView | ValuesView | ItemsView  # type: ignore[type-arg]


def dumps(value: object, keep: Callable[[object], object], bulk: list[bytes] | None = None) -> bytes:
    """Encode a value.

    Args:
        value: What to send.
        keep: Is called with each object that is not plain data, and gives a description to send in its place.
        bulk: If given, the contents of large arrays are appended to it, to travel beside the message and much faster.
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
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _PLAIN_DTYPES:
            return _tag_array(value, bulk)
        if isinstance(value, np.ndarray):
            return plain(value.tolist())
        if isinstance(value, bytes | bytearray):
            return {"bytes": base64.b64encode(value).decode()}
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if isinstance(value, Fraction):
            return {"fraction": [plain(value.numerator), plain(value.denominator)]}
        if isinstance(value, Decimal):
            return {"decimal": str(value)}
        return {"handle": plain(keep(value))}

    return json.dumps(plain(value)).encode()


def _tag_array(value: Any, bulk: list[bytes] | None) -> dict[str, list[Any]]:
    data = np.asarray(value).tobytes()
    if bulk is not None and len(data) > _BULKY:
        bulk.append(data)
        return {"bulk": [value.dtype.str, value.shape, len(bulk) - 1]}
    tag = "array" if isinstance(value, np.ndarray) else "scalar"
    return {tag: [value.dtype.str, value.shape, base64.b64encode(data).decode()]}


def loads(message: bytes, proxy: Callable[[Any], object], bulk: Sequence[bytes] = ()) -> Any:
    """Decode a value.

    Args:
        message: What `dumps` returned.
        proxy: Is called with each description that `keep` gave, and gives the object to put in its place.
        bulk: The list that `dumps` filled.

    Raises:
        Exception: Of any kind, if the message is forged.
    """

    def untag(tagged: dict[str, Any]) -> object:
        [(tag, content)] = tagged.items()
        if tag == "bulk":
            dtype, shape, index = content
            return _array_from_bytes(dtype, shape, bulk[index])
        if tag == "handle":
            return proxy(content)
        return _DECODERS[tag](content)

    return json.loads(message, object_hook=untag)


def _array(parts: list[Any]) -> Any:
    dtype, shape, text = parts
    return _array_from_bytes(dtype, shape, base64.b64decode(text))


def _array_from_bytes(dtype: object, shape: Any, data: bytes) -> Any:
    if np.dtype(str(dtype)).kind not in _PLAIN_DTYPES:
        raise ValueError(dtype)
    return np.frombuffer(data, str(dtype)).reshape(shape).copy()


def _named_tuple(parts: list[Any]) -> object:
    fields, items = parts
    return collections.namedtuple("Record", fields[:_MOST_FIELDS], rename=True)(*items)


_DECODERS: Mapping[str, Callable[[Any], object]] = {
    "int": lambda text: int(text, 16),
    "named": _named_tuple,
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
