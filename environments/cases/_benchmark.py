"""The user's trusted file, which says what a case is and what a right answer."""

import json
import math
import pickle
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from coevo.config import blame, module_of
from coevo.errors import BadInput, Cause, Invalid
from coevo.records import CRASHED, stream
from coevo.tasks import Overdue, alarm, is_of_the_machine, machine_fault

from ..levels.scale import OPTION, SUCCESS, OutOfRange, Scale, is_score

_LONGEST = 100_000  # characters of a case
_DRAWS = 100  # of a held-out case that may be refused before the refusal is passed on


class Case(NamedTuple):
    """An admitted case.

    Attributes:
        text: The case as JSON.
        expected: The reference's answer, pickled by trusted code.
    """

    text: str
    expected: bytes


class CheckFailed(Invalid):
    """The benchmark's `check` raised, ran out of time or gave no score. It did not itself reject the answer."""


class Benchmark:
    """The functions of the user's file, each called under a time limit.

    Args:
        file: Its path.
        seconds: The limit for a call.
        scale: The range of `check`, if the user has declared one.

    Raises:
        BadInput: It does not load, or lacks a function.
    """

    def __init__(self, file: str, seconds: float, scale: Scale | None) -> None:
        self._name = f"{file}:benchmark"  # in a plug-in's form, for `blame`
        self._seconds = seconds
        self._scale = scale
        self._defined = vars(module_of(file, "game.options.benchmark"))
        self.has_held_out = "held_out" in self._defined
        if "check" not in self._defined or not self._defined.keys() & {"reference", "validate"}:
            raise BadInput(
                f"game.options.benchmark: {file} needs `check(candidate, case, expected)`, and `reference(case)` or "
                "`validate(case)`; without those the designer would win with cases that have no answer"
            )

    def admit(self, plain: Any) -> Case:
        """The case for what a generator has built. Raises Invalid unless the validator and the reference take it."""
        text = json.dumps(plain, default=lambda array: array.tolist())
        if len(text) > _LONGEST:
            raise Invalid(f"the case has {len(text):,} characters, and the limit is {_LONGEST:,}")
        if "validate" in self._defined:
            verdict = self._call("validate", text)
            if verdict is not None and not verdict:  # a validator that only asserts returns None
                raise Invalid("`validate` refuses the case")
        expected = self._call("reference", text) if "reference" in self._defined else None
        return Case(text, pickle.dumps(expected))

    def held_out(self, seed: int) -> Case:
        """The held-out case for a seed. One that the benchmark itself refuses is drawn again."""
        rng = stream(seed, "held-out")
        with blame(self._name):
            for _ in range(_DRAWS):
                with suppress(Invalid):
                    return self.admit(self._defined["held_out"](rng))
            return self.admit(self._defined["held_out"](rng))

    def features(self, case: Case) -> Sequence[float]:
        """The numbers between which novelty is a distance. By default, how long the case is and how varied."""
        if "features" not in self._defined:
            length = math.log2(len(case.text)) / 4
            variety = len(zlib.compress(case.text.encode())) / (len(case.text) + 8)  # zlib adds 8 bytes of framing
            return [length, variety]
        found = self._call("features", case.text)
        with blame(self._name):
            return [float(feature) for feature in found]

    def check(self, candidate: Any, case: Case, seconds: float) -> Any:
        """What the user's `check` gives for a candidate on a case. `payoff` reads it.

        Args:
            candidate: The program, as an evaluator sees it.
            case: What it is tried on.
            seconds: The time that the candidate may take, on top of the benchmark's.

        Raises:
            CheckFailed: The cause is most often what the candidate returned, so it loses the case.
            Invalid: The candidate failed, or `check` rejected its answer.
        """
        arguments = (candidate, json.loads(case.text), pickle.loads(case.expected))
        return _guarded("check", lambda: self._defined["check"](*arguments), self._seconds + seconds, CheckFailed)

    def payoff(self, score: Any, case: Case) -> float:
        """The payoff for what `check` gave on a case.

        Raises:
            CheckFailed: It is no score. A NaN most often comes from the candidate's answer, so that loses the case.
            BadInput: It is a number outside the declared range. It may be a fine score, so no loss would be right.
        """
        if not is_score(score):
            wanted = f"{self._scale} ({OPTION})" if self._scale else SUCCESS
            raise CheckFailed(f"`check` gave {score!r:.60}, not a truth or a number {wanted}")
        if self._scale is None:
            if not 0 <= score <= 1:
                raise CheckFailed(f"`check` gave {float(score)!r}; for scores beyond 0 to 1, set {OPTION}")
            return float(score)
        try:
            return self._scale.read(score)
        except OutOfRange as error:
            raise BadInput(
                f"`check` gave {error}, on the case {case.text[:200]}. Widen the range, or have `check` bound its score"
            ) from None

    def _call(self, function: str, text: str) -> Any:
        return _guarded(function, lambda: self._defined[function](json.loads(text)), self._seconds, Invalid)


def _guarded(name: str, call: Callable[[], Any], seconds: float, rejection: type[Invalid]) -> Any:
    """The result of a call to the user's function `name`. Its exception or timeout is raised as a `rejection`."""
    try:
        with alarm(seconds):
            return call()
    except Overdue:
        raise rejection(f"`{name}` did not finish in time", CRASHED, Cause.TIMEOUT) from None
    except (Invalid, BadInput):
        raise
    except Exception as error:  # noqa: BLE001 (a generated program may hand it anything)
        if is_of_the_machine(error):
            raise machine_fault(f"`{name}` raised {error}") from None
        raise rejection(f"`{name}` raised {type(error).__name__}: {error}"[:500]) from None
