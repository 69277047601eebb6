"""Having a generator build its levels, twice."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from coevo.config.plugins import is_plugin
from coevo.errors import BadInput, Invalid
from coevo.records import CRASHED
from coevo.sandbox.client import GARBLED, ChildFailed, Sandbox, parse
from coevo.sandbox.usage import wall_limit

from .generator import build_levels

TAMPERED = "the level was changed other than through its methods"


def build(sandbox: Sandbox, source: str, seeds: Sequence[int], helpers: Sequence[Callable[..., Any]]) -> list[Any]:
    """Each seed's level as plain data, which is still to be checked."""
    names = {helper.__name__: helper for helper in helpers}
    built = _once(sandbox, source, seeds, names, salt=0)
    again = _once(sandbox, source, seeds[::-1], names, salt=1)[::-1]
    for seed, first, second in zip(seeds, built, again, strict=True):
        if first != second:
            raise Invalid(
                f"seed {seed}: not deterministic: two builds gave different levels. Draw all randomness from rng; "
                "do not use unseeded randomness, the clock, or state kept between calls",
                CRASHED,
            )
    return [parse(text.encode(errors="replace")) for text in built]


@contextmanager
def on_seed(seeds: Sequence[int], index: int) -> Iterator[None]:
    """Name the seed in a rejection. The later it comes, the smaller the violation."""
    try:
        yield
    except Invalid as error:
        raise Invalid(f"seed {seeds[index]}: {error.reason}", 1 - index / len(seeds)) from None


def refuse_part(name: str) -> None:
    if is_plugin(name):
        raise BadInput(f"{name}: a generator is a whole file that defines `build`; leave out what follows the colon")


def storable(text: str) -> str:
    return text[:500].encode(errors="replace").decode()


def _once(sandbox: Sandbox, source: str, seeds: Sequence[int], names: Mapping[str, Any], salt: int) -> list[str]:
    seconds = sandbox.seconds * max(1, len(seeds) / 100)
    with sandbox.start(build_levels, source, list(seeds), names, seconds, salt) as child:
        answer = parse(child.receive(time.monotonic() + wall_limit(seconds)))
    match answer:
        case [list(before), str(reason)]:
            raise Invalid(f"seed {seeds[min(len(before), len(seeds) - 1)]}: {storable(reason)}", CRASHED)
        case [list(levels), None] if len(levels) == len(seeds) and all(isinstance(text, str) for text in levels):
            return levels
    raise ChildFailed(GARBLED)
