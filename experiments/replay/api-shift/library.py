"""The library, and the runner of unit tests. This file's text runs in the sandbox, and never sees a right answer."""

from collections.abc import Callable
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

# Each function's name before the shift and after it.
FUNCTIONS: dict[tuple[str, str], Callable[..., list[int]]] = {
    ("sort", "ordered"): sorted,
    ("reverse", "flip"): lambda xs: xs[::-1],
    ("unique", "distinct"): lambda xs: list(dict.fromkeys(xs)),
    ("absolute", "magnitudes"): lambda xs: [abs(x) for x in xs],
    ("cumsum", "running_total"): lambda xs: list(accumulate(xs)),
    ("take", "head"): lambda xs, count: xs[:count],
}


def run(job: tuple[list[tuple[str, list[list[int]]]], bool]) -> list[tuple[list[Any], int] | None]:
    """For each program its answers to its inputs, and how many items the library handled; None if it raised."""
    programs, shifted = job
    return [_run(source, inputs, shifted) for source, inputs in programs]


def _run(source: str, inputs: list[list[int]], shifted: bool) -> tuple[list[Any], int] | None:
    handled = []

    def counted(function: Callable[..., list[int]]) -> Callable[..., list[int]]:
        def call(xs: list[int], *arguments: int) -> list[int]:
            handled.append(len(xs))
            return function(xs, *arguments)

        return call

    space: dict[str, Any] = {"lib": SimpleNamespace(**{names[shifted]: counted(f) for names, f in FUNCTIONS.items()})}
    try:
        exec(source, space)
        return [space["solve"](list(xs)) for xs in inputs], sum(handled)
    except (SyntaxError, AttributeError, TypeError):
        return None
