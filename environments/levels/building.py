"""Having a confined generator build its levels. It builds them twice, to show that they follow from the seed alone."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from coevo.config import is_plugin
from coevo.errors import BadInput, Invalid
from coevo.records import CRASHED
from coevo.sandbox import GARBLED, ChildFailed, Sandbox, parse, wall_limit

from .batch import cause_of
from .generator import build_levels

TAMPERED = "the level was changed other than through its methods"
MAX_REASON = 500  # characters
MOST_STEPS = 100_000
_LEVELS_PER_TIME_LIMIT = 100


def build(sandbox: Sandbox, source: str, seeds: Sequence[int], helpers: Sequence[Callable[..., Any]]) -> list[Any]:
    """Run a generator in the sandbox.

    Args:
        sandbox: Where generators run.
        source: A program that defines `build(rng)`.
        seeds: One level is built for each.
        helpers: The functions and classes that the program finds in its globals.

    Returns:
        Each seed's level as plain data, which is still to be checked.

    Raises:
        Invalid: The program failed, or two builds from one seed differ.
    """
    names = {helper.__name__: helper for helper in helpers}
    built = _build_once(sandbox, source, seeds, names, salt=0)
    # In reverse order, so that state which is kept between calls shows as a difference.
    again = _build_once(sandbox, source, seeds[::-1], names, salt=1)[::-1]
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
    """Name `seeds[index]` in any rejection that the block raises. The later the seed, the smaller the violation."""
    try:
        yield
    except Invalid as error:
        raise Invalid(f"seed {seeds[index]}: {error.reason}", 1 - index / len(seeds), error.cause) from None


def refuse_part(name: str) -> None:
    """Raise BadInput if a generator is named as a part of a file, like `file.py:function`."""
    if is_plugin(name):
        raise BadInput(f"{name}: a generator is a whole file that defines `build`; leave out what follows the colon")


def own_step_limit(given: Any, allowed: bool) -> int | None:
    """A level's `max_steps` as a generator sent it, checked. It is `allowed` only in a file that the user brings."""
    if given is not None and not allowed:
        raise Invalid("the game sets the step limit; only a level that is given to `evaluate --on` may set max_steps")
    if given is not None and not (type(given) is int and 1 <= given <= MOST_STEPS):
        raise Invalid(f"max_steps must be a whole number from 1 to {MOST_STEPS:,}, not {given!r:.40}")
    return given


def is_generator(name: str, text: str) -> bool:
    """Whether a user's file is meant as a program, and not as levels in a format of the domain's."""
    return name.endswith(".py") or "build" in text


def storable(text: str) -> str:
    """A reason that a child sent, cut short and without characters that UTF-8 cannot hold."""
    return text[:MAX_REASON].encode(errors="replace").decode()


def _build_once(sandbox: Sandbox, source: str, seeds: Sequence[int], names: Mapping[str, Any], salt: int) -> list[str]:
    """Each seed's level as JSON."""
    seconds = sandbox.seconds * max(1, len(seeds) / _LEVELS_PER_TIME_LIMIT)
    with sandbox.start(build_levels, source, list(seeds), names, seconds, salt) as child:
        answer = parse(child.receive(time.monotonic() + wall_limit(seconds)))
    match answer:
        case [list(finished), str(reason)]:
            failed_seed = seeds[min(len(finished), len(seeds) - 1)]
            raise Invalid(f"seed {failed_seed}: {storable(reason)}", CRASHED, cause_of(reason))
        case [list(levels), None] if len(levels) == len(seeds) and all(isinstance(text, str) for text in levels):
            return levels
    raise ChildFailed(GARBLED)
