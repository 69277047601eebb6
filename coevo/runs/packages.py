"""The versions of Python and of the packages that a run's results may depend on."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

_NAMES = (
    "coevo numpy scipy pymoo moocore nashpy gymnasium minigrid highway-env mujoco open_spiel openai pygments pycparser "
    "nono-py"
)


@cache
def installed_versions() -> dict[str, str]:
    """By name. A package that is not installed is left out."""
    versions = {"python": platform.python_version()}
    for name in _NAMES.split():
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def changed_since(earlier: Mapping[str, str]) -> list[str]:
    """The names of the packages that are installed now, and had another version in `earlier`."""
    now = installed_versions()
    return [name for name, then in earlier.items() if name in now and now[name] != then]
