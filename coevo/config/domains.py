"""Finding a game's domain by its name, and what the settings need to know of it."""

import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from coevo.config.plugins import blame, label, resolve
from coevo.config.settings import SIDE_NAME, Game
from coevo.errors import BadInput, CoevoError
from coevo.records import TASK_ROLE, Role, Row


def installed() -> dict[str, EntryPoint]:
    """The domains that packages have published, by name."""
    return {point.name: point for point in entry_points(group="coevo.domains")}


def domain_class(name: str) -> Any:
    """The class of a domain.

    A class that describes a domain without being one, as a `LevelDomain` does, gives it by its `domain_class()`.

    Args:
        name: That of an installed domain, or the user's `FILE.py:NAME`.

    Raises:
        BadInput: There is no such domain, or it does not load.
    """
    known = installed()
    found = resolve(name, known, "game.domain")
    if name in known:
        found = _load(name, found)
    return _described_by(found) if hasattr(found, "domain_class") else found


def sides_of(name: str) -> list[Role]:
    """The names of a domain's sides, the rows' first.

    Args:
        name: As for `domain_class`.

    Raises:
        BadInput: The class does not name one or two sides properly.
    """
    sides = getattr(domain_class(name), "sides", None)
    if not (isinstance(sides, tuple | list) and all(map(_can_name_a_side, sides)) and len(sides) in (1, 2)):
        raise BadInput(
            f'game.domain: {label(name)} needs a class attribute such as sides = ("hider", "seeker"): one or two names '
            f"of small letters and underscores, other than {TASK_ROLE} and the settings under [game]"
        )
    if len(set(sides)) < len(sides):
        raise BadInput(f"game.domain: the sides of {label(name)} have one name; for a symmetric game give it once")
    return list(sides)


def defaults_of(name: str) -> Row:
    """The settings under [game] that the domain called `name` has in place of the usual defaults."""
    with blame(name):
        return dict(getattr(domain_class(name), "defaults", {}))


def _load(name: str, point: EntryPoint) -> Any:
    try:
        return point.load()
    except CoevoError:
        raise
    except Exception as error:
        raise BadInput(f"the domain {name} ({point.value}) does not load: {type(error).__name__}: {error}") from error


@cache
def _described_by(description: Any) -> Any:
    return description.domain_class()


def _can_name_a_side(name: object) -> bool:
    """It will stand in programs' ids, in file names, and as a table under [game]."""
    if not (isinstance(name, str) and re.fullmatch(SIDE_NAME, name)):
        return False
    return name != TASK_ROLE and name not in Game.model_fields
