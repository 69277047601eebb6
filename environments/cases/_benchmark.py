"""The user's trusted file, which says what a case is and what a right answer."""

import json
import math
import pickle
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from coevo.config import blame, module_of
from coevo.errors import BadInput, Invalid
from coevo.records import CRASHED, stream
from coevo.tasks import Overdue, alarm, is_of_the_machine, stop

_LONGEST = 100_000  # characters of a case
_DRAWS = 100


class Case(NamedTuple):
    text: str  # JSON
    expected: bytes  # the reference's answer, pickled by trusted code


class Benchmark:
    def __init__(self, file: str, seconds: float) -> None:
        self._name, self._seconds = f"{file}:benchmark", seconds
        self._own = vars(module_of(file, "game.options.benchmark"))
        self.has_held_out = "held_out" in self._own
        if "check" not in self._own or not self._own.keys() & {"reference", "validate"}:
            raise BadInput(
                f"game.options.benchmark: {file} needs `check(candidate, case, expected)`, and `reference(case)` or "
                "`validate(case)`; without those the designer would win with cases that have no answer"
            )

    def admit(self, plain: Any) -> Case:
        """Raises Invalid unless the validator and the reference take it."""
        if len(text := json.dumps(plain, default=lambda array: array.tolist())) > _LONGEST:
            raise Invalid(f"the case has {len(text):,} characters, and the limit is {_LONGEST:,}")
        if "validate" in self._own and (verdict := self._tried("validate", text)) is not None and not verdict:
            raise Invalid("`validate` refuses the case")
        return Case(text, pickle.dumps(self._tried("reference", text) if "reference" in self._own else None))

    def held_out(self, seed: int) -> Case:
        """One that the benchmark itself refuses is drawn again."""
        rng = stream(seed, "held-out")
        with blame(self._name):
            for _ in range(_DRAWS):
                with suppress(Invalid):
                    return self.admit(self._own["held_out"](rng))
            return self.admit(self._own["held_out"](rng))

    def features(self, case: Case) -> Sequence[float]:
        """By default how long it is, and how varied."""
        if "features" not in self._own:
            return [math.log2(len(case.text)) / 4, len(zlib.compress(case.text.encode())) / (len(case.text) + 8)]
        found = self._tried("features", case.text)
        with blame(self._name):
            return [float(feature) for feature in found]

    def check(self, candidate: Any, case: Case, seconds: float) -> float:
        """An exception most often comes from what the candidate returned, so it loses the case."""
        arguments = candidate, json.loads(case.text), pickle.loads(case.expected)
        score = _guarded("check", lambda: self._own["check"](*arguments), self._seconds + seconds)
        if not (isinstance(score, Real | np.bool_) and 0 <= float(score) <= 1):
            raise Invalid(f"`check` gave {score!r:.60}, not a truth or a number from 0 to 1")
        return float(score)

    def _tried(self, function: str, text: str) -> Any:
        return _guarded(function, lambda: self._own[function](json.loads(text)), self._seconds)


def _guarded(name: str, call: Callable[[], Any], seconds: float) -> Any:
    try:
        with alarm(seconds):
            return call()
    except Overdue:
        raise Invalid(f"`{name}` did not finish in time", CRASHED) from None
    except (Invalid, BadInput):
        raise
    except Exception as error:  # noqa: BLE001 (a generated program may hand it anything)
        if is_of_the_machine(error):
            raise stop(f"`{name}` raised {error}") from None
        raise Invalid(f"`{name}` raised {type(error).__name__}: {error}"[:500]) from None
