"""Arguments that several of the public functions take."""

import os
from collections.abc import Mapping
from typing import Any

from coevo.errors import BadInput
from coevo.records import Row

PathLike = str | os.PathLike[str]


def overrides(given: Mapping[str, Any] | None, flags: Row) -> Row:
    if not isinstance(given or {}, Mapping):
        raise BadInput('set must be a dict, such as {"search.generations": 3}')
    return {**(given or {}), **{key: value for key, value in flags.items() if value is not None}}


def confinement(sandbox: object) -> bool:
    """Only an explicit False turns the sandbox off."""
    if not isinstance(sandbox, bool):
        raise BadInput(f"sandbox must be True or False, not {sandbox!r}")
    return sandbox
