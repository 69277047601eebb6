"""Gymnasium ids for a domain's environments."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from coevo.config.files import read_text
from coevo.errors import BadInput
from coevo.game.spec import DomainSpec

from .single import Seeded


def register(domain: str, ids: Mapping[str, str], seeds: int = 1) -> None:
    """Each id stands for a name that the domain knows, or with none takes a `generator`. `seeds` fix its spaces."""
    for key, name in ids.items():
        gymnasium.register(key, f"{__name__}:_make", kwargs={"kind": domain, "name": name, "seeds": seeds})


def _make(
    kind: str, name: str, seeds: int, generator: str | os.PathLike[str] | None = None, render_mode: str | None = None
) -> Any:
    domain: Any = DomainSpec(kind).load()
    if name and generator is not None:
        raise BadInput(f"{name} takes no generator")
    if name:
        return domain.environment(None, range(seeds), render_mode, name)
    source = domain.briefs["environment"].seed if generator is None else read_text(Path(generator), "the generator")
    return domain.environment(source, range(seeds), render_mode)


_make.metadata = Seeded.metadata  # type: ignore[attr-defined]
