"""Gymnasium ids for a domain's environments."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from coevo.config import read_text
from coevo.errors import BadInput
from coevo.game import DomainSpec

from .single import Single

ANY_GENERATOR = ""  # in place of a name: the id takes the keyword `generator`, by default the domain's seed


def register(domain: str, ids: Mapping[str, str], seeds: int = 1) -> None:
    """Register a domain's environments with gymnasium.

    Args:
        domain: The domain's name, as in `game.domain`.
        ids: For each gymnasium id, the name of one of the domain's environments, or ANY_GENERATOR.
        seeds: How many levels are built to fix an environment's spaces.
    """
    for id, name in ids.items():
        gymnasium.register(id, f"{__name__}:_make", kwargs={"kind": domain, "name": name, "seeds": seeds})


def _make(
    kind: str, name: str, seeds: int, generator: str | os.PathLike[str] | None = None, render_mode: str | None = None
) -> Any:
    domain: Any = DomainSpec(kind).load()
    if name != ANY_GENERATOR:
        if generator is not None:
            raise BadInput(f"{name} takes no generator")
        return domain.environment(None, range(seeds), render_mode, name)
    source = domain.briefs["environment"].seed if generator is None else read_text(Path(generator), "the generator")
    return domain.environment(source, range(seeds), render_mode)


_make.metadata = Single.metadata  # type: ignore[attr-defined]  # gymnasium reads the render modes off the entry point
