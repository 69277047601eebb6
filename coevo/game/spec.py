"""A game's domain as any process gets it."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib.metadata import entry_points
from itertools import islice
from pathlib import Path
from typing import Any

from coevo.config.copies import MAX_FILES, walk
from coevo.config.files import linked, suggestion
from coevo.config.plugins import blame, file_of, require, resolve
from coevo.config.settings import GameSettings, Limits, Side
from coevo.errors import BadInput, CoevoError
from coevo.game.domain import Domain
from coevo.records import ROLES, Role
from coevo.sandbox.client import Sandbox


@dataclass(frozen=True)
class DomainSpec:
    """Jobs carry this, and plain data."""

    name: str
    helpers: bool = True
    limits: Limits = Limits()  # noqa: RUF009 (frozen)
    confine: bool = True
    sides: Mapping[Role, Side] = field(default_factory=dict, hash=False)
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    edited: tuple[int, ...] = ()  # when its files last changed, so that a notebook never gets a stale domain
    scoring: int = 2  # game.scoring
    patient: bool = False  # whether a policy has `limits.seconds` for each step

    @classmethod
    def of(cls, settings: GameSettings, confine: bool) -> "DomainSpec":
        game = settings.game
        sides = {role: Side(**{key: getattr(game.side(role), key) for key in _OF_A_SIDE}) for role in ROLES}
        files = [*filter(None, map(file_of, [game.domain, *game.options.values()])), game.policy.seed or ""]
        edited = tuple(_times(files))
        return cls(game.domain, game.helpers, settings.limits, confine, sides, game.options, edited, game.scoring)

    def load(self) -> Domain:
        return _load(self)

    def limited(self, limits: Mapping[str, Any]) -> "DomainSpec":
        """With some limits replaced, for both sides."""
        sides = {
            role: side.model_copy(update={"limits": side.limits.model_copy(update=dict.fromkeys(limits))})
            for role, side in self.sides.items()
        }
        return replace(self, limits=self.limits.model_copy(update=limits), sides=sides)

    def for_a_guest(self) -> "DomainSpec":
        """For a policy that the user brings. Unless a time limit has been set, only a hang is stopped."""
        own = self.sides.get("policy", Side()).limits.seconds
        return replace(self, patient=own is None and "seconds" not in self.limits.model_fields_set)

    def sandboxes(self, preload: Sequence[str], home: Path | None = None) -> dict[Role, Sandbox]:
        """Each side's; the same one if they ask for the same. A side's files keep their paths below the folder of its
        seed, or else below `home`."""
        made: dict[str, Sandbox] = {}
        sandboxes = {}
        for role in ROLES:
            side = self.sides.get(role, Side())
            limits = self.limits.model_dump() | side.limits.model_dump(exclude_none=True)
            folder = Path(side.seed).parent if side.seed else home
            files = linked(list(map(Path, side.files)), folder, f"game.{role}.files")
            arguments = (limits["seconds"], limits["memory_mb"], self.confine, [*preload, *side.preload], files)
            sandboxes[role] = made.setdefault(repr(arguments), Sandbox(*arguments, self.patient))
        return sandboxes

    def accept(self, known: Collection[str] = ()) -> None:
        """Refuse any option but these."""
        for key in self.options.keys() - set(known):
            hint = suggestion(key, known) or f"; this domain takes {', '.join(known) or 'none'}"
            raise BadInput(f"unknown setting game.options.{key}{hint}")


_OF_A_SIDE = ("seed", "limits", "files", "preload")


def _times(paths: Sequence[str]) -> Iterator[int]:
    for path in map(Path, filter(None, paths)):
        with contextlib.suppress(OSError):  # reading it will say so
            yield from (own.stat().st_mtime_ns for own in (islice(walk(path), MAX_FILES) if path.is_dir() else [path]))


def installed() -> dict[str, Any]:
    return {point.name: point for point in entry_points(group="coevo.domains")}


def class_of(name: str) -> Any:
    known = installed()
    found = resolve(name, known, "game.domain")
    try:
        return found.load() if name in known else found
    except CoevoError:
        raise
    except Exception as error:
        raise BadInput(f"the domain {name} ({found.value}) does not load: {type(error).__name__}: {error}") from error


@lru_cache(maxsize=4)
def _load(spec: DomainSpec) -> Domain:
    kind = class_of(spec.name)
    if not hasattr(kind, "_as_domain"):
        require(kind, [name for name in vars(Domain) if not name.startswith("_")], "game.domain", spec.name)
    with blame(spec.name):
        domain: Domain = getattr(kind, "_as_domain", kind)(spec)
    require(domain, list(Domain.__annotations__), "game.domain", spec.name)
    return domain
