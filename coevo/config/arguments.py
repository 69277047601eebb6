"""Arguments that several of the public functions take."""

import os
from collections.abc import Mapping
from typing import Any

from coevo.errors import BadInput
from coevo.records import Row

PathLike = str | os.PathLike[str]


def overrides(given: Mapping[str, Any] | None, flags: Row) -> Row:
    """All that a call sets, by dotted key.

    Args:
        given: Its argument `set`.
        flags: Its other arguments that stand for settings, by dotted key. They win, unless they are None.

    Raises:
        BadInput: `given` is no mapping.
    """
    given = given or {}
    if not isinstance(given, Mapping):
        raise BadInput('set must be a dict, such as {"search.generations": 3}')
    flagged = {key: value for key, value in flags.items() if value is not None}
    return {**given, **flagged}


def confinement(sandbox: object) -> bool:
    """The argument `sandbox`. Raises BadInput unless it is a bool, so that only False turns the sandbox off."""
    if not isinstance(sandbox, bool):
        raise BadInput(f"sandbox must be True or False, not {sandbox!r}")
    return sandbox
