"""A game's domain as any process gets it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from coevo.config.copies import MAX_FILES, walk
from coevo.config.domains import domain_class, sides_of
from coevo.config.files import linked, suggestion
from coevo.config.plugins import blame, file_of, label, require
from coevo.config.settings import GameSettings, Limits, Side
from coevo.errors import BadInput
from coevo.protocols import Domain
from coevo.records import Brief, Role
from coevo.sandbox.client import Sandbox
from coevo.sandbox.proxy import Candidate
from coevo.sandbox.trial import Trial


@dataclass(frozen=True)
class DomainSpec:
    """What a domain is made with, and its way to the sandbox. Workers' jobs carry this in place of the domain.

    Attributes:
        name: `game.domain`.
        helpers: `game.helpers`.
        limits: [limits], which a side's own may replace.
        confine: False only under `--sandbox off`.
        sides: By name, each side's `seed`, `limits`, `files` and `preload`. It may be empty, so use `side`.
        options: `game.options`.
        edited: When its files last changed, so that a notebook never gets a stale domain.
        scoring: `game.scoring`.
        patient: Whether a program has `limits.seconds` for each step, and not for a whole episode.
    """

    name: str
    helpers: bool = True
    limits: Limits = Limits()  # noqa: RUF009 (frozen)
    confine: bool = True
    sides: Mapping[Role, Side] = field(default_factory=dict, hash=False)
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    edited: tuple[int, ...] = ()
    scoring: int = 2
    patient: bool = False

    @classmethod
    def of(cls, settings: GameSettings, confine: bool) -> "DomainSpec":
        """That of an experiment."""
        game = settings.game
        sides = {}
        for name in game.sides:
            side = game.side(name)
            sides[name] = Side(seed=side.seed, limits=side.limits, files=side.files, preload=side.preload)
        files = [*map(file_of, [game.domain, *game.options.values()]), game.side(game.rows).seed]
        edited = tuple(_times([Path(file) for file in files if file]))
        return cls(game.domain, game.helpers, settings.limits, confine, sides, game.options, edited, game.scoring)

    def side(self, name: Role) -> Side:
        """That side's settings."""
        return self.sides.get(name, Side())

    def accept(self, known: Collection[str] = ()) -> None:
        """Refuse any of `game.options` but these."""
        for key in self.options.keys() - set(known):
            hint = suggestion(key, known) or f"; this domain takes {', '.join(known) or 'none'}"
            raise BadInput(f"unknown setting game.options.{key}{hint}")

    @contextmanager
    def confined(self, side: Role, source: str, seed: int) -> Iterator[Any]:
        """A program in a process of its own, to call as an evaluator calls its `candidate`.

        Args:
            side: Whose limits and files it has.
            source: Its text.
            seed: Of its random generators.

        Yields:
            An object with the program's top-level names. Using one raises Invalid if the program fails.
        """
        sandbox = _plain_sandboxes(self)[side]
        with Trial(sandbox, f"{side}.py", source, sandbox.files, seed) as trial:
            yield Candidate(trial, ())

    def sandboxes(self, preload: Sequence[str], home: Path | None = None) -> dict[Role, Sandbox]:
        """For a domain that speaks to its programs in a way of its own: each side's sandbox. Equal ones are shared.

        Args:
            preload: The modules that are imported before a program is confined.
            home: A side's files keep their paths below the folder of its seed, or else below this.
        """
        made: dict[str, Sandbox] = {}
        sandboxes = {}
        for name in sides_of(self.name):
            side = self.side(name)
            limits = self.limits.model_dump() | side.limits.model_dump(exclude_none=True)
            folder = Path(side.seed).parent if side.seed else home
            files = linked([Path(file) for file in side.files], folder, f"game.{name}.files")
            arguments = (limits["seconds"], limits["memory_mb"], self.confine, [*preload, *side.preload], files)
            sandboxes[name] = made.setdefault(repr(arguments), Sandbox(*arguments, self.patient))
        return sandboxes

    def load(self) -> Domain:
        """The domain, which is made once in each process."""
        return _load(self)

    @contextmanager
    def using(self) -> Iterator[Domain]:
        """The domain, around calls on it. An exception in a plug-in's is reported as the user's, with the line."""
        domain = self.load()
        with blame(self.name):
            yield domain

    def protections(self) -> dict[str, bool]:
        """What the rows are confined in. Raises an error that names the cause if they cannot be."""
        domain = self.load()
        sandbox: Sandbox = getattr(domain, "sandbox", None) or _plain_sandboxes(self)[domain.sides[0]]
        sandbox.check()
        return sandbox.protections()

    def limited(self, limits: Mapping[str, Any]) -> "DomainSpec":
        """The same with some limits replaced, for both sides."""
        unset = dict.fromkeys(limits)
        sides = {
            name: side.model_copy(update={"limits": side.limits.model_copy(update=unset)})
            for name, side in self.sides.items()
        }
        return replace(self, limits=self.limits.model_copy(update=limits), sides=sides)

    def for_a_guest(self) -> "DomainSpec":
        """The same for a row that the user brings. Unless a time limit has been set, only a hang is stopped."""
        rows = self.side(sides_of(self.name)[0])
        return replace(self, patient=rows.limits.seconds is None and "seconds" not in self.limits.model_fields_set)


def _times(paths: Sequence[Path]) -> Iterator[int]:
    for path in paths:
        with suppress(OSError):  # reading it will say so
            files = islice(walk(path), MAX_FILES) if path.is_dir() else [path]
            yield from (file.stat().st_mtime_ns for file in files)


@lru_cache(maxsize=4)
def _plain_sandboxes(spec: DomainSpec) -> dict[Role, Sandbox]:
    return spec.sandboxes(["coevo.sandbox.guest"])


@lru_cache(maxsize=4)
def _load(spec: DomainSpec) -> Domain:
    kind = domain_class(spec.name)
    with blame(spec.name):
        domain: Domain = kind(spec)
    require(domain, ("payoff_range", "briefs", "prepare", "play"), "game.domain", spec.name)
    if hasattr(domain, "held_out") or hasattr(domain, "outside"):  # half a suite would be ignored in silence
        require(domain, ("held_out", "outside"), "game.domain", spec.name)
    if spec.sides and list(spec.sides) != list(domain.sides):
        raise BadInput(f"the game has the sides {' and '.join(spec.sides)}, which are not those of {label(spec.name)}")
    match domain.payoff_range:
        case [int() | float() as lowest, int() | float() as highest] if 0 < highest - lowest < math.inf:
            pass
        case _:
            raise BadInput(
                f"game.domain: payoff_range of {label(spec.name)} must be two finite numbers, the lower first"
            )
    for side in domain.sides:
        if not isinstance(domain.briefs.get(side), Brief):
            raise BadInput(f"game.domain: `briefs` of {label(spec.name)} lacks a Brief for the side {side}")
    return domain
