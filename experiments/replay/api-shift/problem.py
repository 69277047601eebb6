"""Three tokens make a program: a name calls that function of the library, and numbers after it are its arguments."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from library import FUNCTIONS

Program = tuple[int, tuple[str, ...]]
LIBRARY = Path(__file__).with_name("library.py").read_text()
TASKS: list[Callable[[list[int]], list[int]]] = [
    lambda xs: sorted(xs, reverse=True),
    lambda xs: sorted(set(xs)),
    lambda xs: list(accumulate(map(abs, xs))),
    lambda xs: sorted(xs)[:2],
    lambda xs: xs[:-4:-1],
    lambda xs: sorted({abs(x) for x in xs}),
]
# The reward is the share of these that pass. On some, a part of the job is already done.
TESTS = [[2, 1], [1, 2], [3, 3], [1, 4, 2], [-2, -2, 5], [0, -1, -3], [1, 2, 4, 7], [4, -1, 4, 2, -6]]
# pass@1 needs these too.
HIDDEN = np.random.default_rng(0).integers(-6, 7, (4, 9)).tolist()


def source(tokens: Sequence[str]) -> str:
    lines: list[str] = []
    for token in tokens:
        if token.isdigit():
            lines[-1:] = ["".join(lines[-1:]).removesuffix(")") + f", {token})"]
        else:
            lines.append(token if token == "pass" else f"xs = lib.{token}(xs)")
    return "def solve(xs):\n" + "".join(f"    {line}\n" for line in [*lines, "return xs"])


class ApiShift:
    tokens = ("pass", "2", "3", *(name for names in FUNCTIONS for name in names))
    kinds = tuple("number" if t.isdigit() else "takes one" if t in ("take", "head") else "statement" for t in tokens)
    length, tasks, rewards, shifts = 3, len(TASKS), (0, 1), True

    def __init__(self) -> None:
        self._known: dict[tuple[Program, bool], dict[str, float]] = {}  # asking again still counts as an evaluation

    def score(self, programs: Sequence[Program], shifted: bool, confined: Callable[..., Any]) -> list[dict[str, float]]:
        if new := [program for program in dict.fromkeys(programs) if (program, shifted) not in self._known]:
            results = confined(LIBRARY, "run", ([(source(tokens), TESTS + HIDDEN) for _, tokens in new], shifted))
            self._known |= {(p, shifted): _marked(*p, result) for p, result in zip(new, results, strict=True)}
        return [self._known[program, shifted] for program in programs]


def _marked(task: int, tokens: Sequence[str], result: tuple[list[Any], int] | None) -> dict[str, float]:
    if result is None:
        return {"reward": 0, "passed": False}
    answers, handled = result
    right = [answer == TASKS[task](xs) for answer, xs in zip(answers, TESTS + HIDDEN, strict=True)]
    return {
        "reward": sum(right[: len(TESTS)]) / len(TESTS),
        "passed": all(right),
        "efficiency": tokens.count("pass") / len(tokens),  # few calls
        "compliance": 1,  # it keeps to today's library
        "scalability": 1 - handled / sum(map(len, TESTS + HIDDEN)) / len(tokens),  # few passes over the data
    }
