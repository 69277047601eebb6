"""Reading the TOML and JSON that users bring, and refusing data that later steps could not walk through."""

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from coevo.errors import BadInput

MAX_DEPTH = 50  # lists and tables inside each other, in settings
MAX_JSON_DEPTH = 2 * MAX_DEPTH  # a record holds settings, so it needs more
MAX_VALUES = 1_000_000  # counting a shared part, such as a YAML alias, each time that it is used
_MAX_INTEGER_BITS = 10_000  # Python refuses to print much more
# A line that begins with a key of a thousand dotted parts, each bare or quoted.
_LONG_KEY = re.compile(r"""(?m)^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){1000}""")


def parse_toml(text: str, what: str) -> dict[str, Any]:
    """The tables of a TOML document.

    Args:
        text: The document.
        what: Its name in messages.

    Raises:
        TOMLDecodeError: It is not TOML.
        BadInput: It is past a limit.
    """
    if _LONG_KEY.search(text):  # tomllib's memory grows with the square of a dotted key's length
        raise _too_deep(what, MAX_DEPTH)
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        raise _too_deep(what, MAX_DEPTH) from None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:
        raise _too_many_digits(what) from None
    check_nesting(tables, what)
    return tables


def parse_json(text: str, what: str) -> Any:
    """The value of a JSON document.

    Args:
        text: The document.
        what: Its name in messages.

    Raises:
        JSONDecodeError: It is not JSON.
        BadInput: It is past a limit.
    """
    try:
        value = json.loads(text)
    except RecursionError:
        raise _too_deep(what, MAX_JSON_DEPTH) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise _too_many_digits(what) from None
    check_nesting(value, what, MAX_JSON_DEPTH, most_values=len(text))  # JSON shares no parts, so any count will do
    return value


def check_nesting(value: object, what: str, deepest: int = MAX_DEPTH, most_values: int = MAX_VALUES) -> None:
    """Refuse parsed data that is too deep, holds itself, or is huge once its shared parts are written out.

    Args:
        value: The data.
        what: Its name in messages.
        deepest: The most levels of lists and tables.
        most_values: The most items in all of those together.

    Raises:
        BadInput: It is past a limit.
    """
    pending = [(value, 0)]
    count = 0
    while pending:
        item, depth = pending.pop()
        if isinstance(item, int) and item.bit_length() > _MAX_INTEGER_BITS:
            raise _too_many_digits(what)
        if not isinstance(item, Mapping | list | tuple | set):
            continue
        if depth >= deepest:
            raise _too_deep(what, deepest)
        count += len(item)
        if count > most_values:
            raise BadInput(f"{what} holds more than the limit of {most_values:,} values")
        parts = item.values() if isinstance(item, Mapping) else item
        pending += [(part, depth + 1) for part in parts]


def _too_deep(what: str, deepest: int) -> BadInput:
    return BadInput(f"{what} is nested too deeply: the limit is {deepest} levels of lists and tables")


def _too_many_digits(what: str) -> BadInput:
    return BadInput(f"{what} holds an integer with too many digits")
