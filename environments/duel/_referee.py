"""Running the user's `play`, and finding out whose fault it is when that fails."""

import math
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from coevo.config import explain
from coevo.errors import BadInput, Cause, Invalid
from coevo.records import CRASHED, Outcome, digest
from coevo.sandbox import Candidate, Sandbox, Trial, wall_limit
from coevo.tasks import Overdue, alarm, is_of_the_machine, machine_fault

POLICY = "policy"
_SEATS = (0, 1)
_LARGEST: Any = sys.float_info.max  # comparing with it also refuses NaN, and an integer that no float can hold
_MAX_REASON = 500  # characters


class _Correction(NamedTuple):
    """In an episode that is played again, the seed program answers that call of that seat's."""

    seat: int
    call: int  # from 1


class _GotFurther(BaseException):
    """With a correction, `play` has gone on past the point where it had failed."""


@dataclass
class _Attempt:
    """How one run of `play` went.

    Attributes:
        calls: The seat of each call of a program's function, in order.
        last: The seat that was last asked for anything.
        payoff: What `play` returned.
        failure: Why it did not.
        culprit: The seat that has raised that, or broken a limit. None if it comes from `play` itself.
    """

    calls: list[int] = field(default_factory=list)
    last: int | None = None
    payoff: float = math.nan
    failure: Invalid | None = None
    culprit: int | None = None


class _Player:
    """A program as `play` gets it. It has the program's global names, and passes calls on through `relay`."""

    def __init__(self, program: Candidate, relay: Callable[..., Any]) -> None:
        vars(self).update(_Player__program=program, _Player__relay=relay)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__program, name)
        if not callable(found):
            return found
        return lambda *arguments, **keywords: self.__relay(name, found, arguments, keywords)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__program, name, value)


@dataclass(frozen=True)
class Referee:
    """Plays episodes, each with a fresh process for each program.

    Attributes:
        play: The user's function.
        file: The one that defines it.
        payoff_range: Of what it returns.
        sandbox: The programs'.
        seed_program: A source whose answers are taken to be legal.
        classes: The names of the classes that it defines.
    """

    play: Callable[..., Any]
    file: str
    payoff_range: tuple[float, float]
    sandbox: Sandbox
    seed_program: str
    classes: Collection[str]

    def episode(self, first: str, second: str, seed: int) -> Outcome:
        """The outcome for the source `first`, as `a`."""
        sources = (first, second)
        attempt = self._attempt(sources, seed)
        lowest, highest = self.payoff_range
        steps = len(attempt.calls)
        if failure := attempt.failure:
            culprit = self._blame(attempt, sources, seed) if attempt.culprit is None else attempt.culprit
            reason = failure.reason[:_MAX_REASON].encode(errors="replace").decode()
            payoff = highest if culprit else lowest
            return Outcome(payoff, steps, reason, fault=True, broken=bool(culprit), cause=failure.cause)
        if not lowest <= attempt.payoff <= highest:
            raise BadInput(
                f"`play` gave {attempt.payoff:g}, outside game.options.payoff_range = [{lowest:g}, {highest:g}]"
            )
        return Outcome(attempt.payoff, steps)

    def _blame(self, attempt: _Attempt, sources: Sequence[str], seed: int) -> int:
        """Whose answer made `play` fail, which it may have done only after asking the other too.

        It is the seat whose last answer, replaced by the seed program's, lets `play` go on. If that singles out
        neither, it is the one in whose place the seed program lets `play` finish; and else the one that was asked last.
        """
        assert attempt.failure
        if attempt.last is None or set(sources) == {self.seed_program}:
            raise BadInput(f"game.options.play: {attempt.failure.reason}")
        calls = attempt.calls
        corrections = [_Correction(seat, calls.count(seat)) for seat in sorted(set(calls))]
        suspects = [each.seat for each in corrections if not self._attempt(sources, seed, each, len(calls)).failure]
        if len(suspects) != 1:
            first, second = sources
            stand_ins = [(self.seed_program, second), (first, self.seed_program)]
            suspects = [seat for seat in _SEATS if not self._attempt(stand_ins[seat], seed).failure]
        return suspects[0] if len(suspects) == 1 else attempt.last

    def _attempt(
        self, sources: Sequence[str], seed: int, correction: _Correction | None = None, most_calls: float = math.inf
    ) -> _Attempt:
        attempt = _Attempt()
        with ExitStack() as stack:

            def start(source: str, seat: int) -> Trial:
                # Neither program can work out the other's random numbers from its own.
                own_seed = int(digest(seed, seat, *sources)[:8], 16)
                trial = Trial(self.sandbox, f"{POLICY}.py", source, self.sandbox.files, own_seed)
                return stack.enter_context(trial)

            def player(trial: Trial, seat: int) -> _Player:
                def relay(name: str, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
                    attempt.calls.append(seat)
                    if len(attempt.calls) > most_calls:
                        raise _GotFurther
                    if correction and correction == (seat, attempt.calls.count(seat)):
                        function = getattr(Candidate(start(self.seed_program, seat), self.classes), name)
                    return function(*arguments, **keywords)

                trial.listener = lambda *_: setattr(attempt, "last", seat)
                return _Player(Candidate(trial, self.classes), relay)

            trials = [start(sources[seat], seat) for seat in _SEATS]
            try:
                attempt.payoff = self._call_play(list(map(player, trials, _SEATS)), seed)
            except _GotFurther:
                pass
            except Invalid as failure:
                attempt.failure = failure
            for seat in _SEATS:  # a broken limit stands even if `play` has caught it
                if own := trials[seat].failure:
                    attempt.failure, attempt.culprit = own, seat
                    break
                if attempt.failure and attempt.failure is trials[seat].raised:
                    attempt.culprit = seat
        return attempt

    def _call_play(self, players: Sequence[_Player], seed: int) -> float:
        """Raises Invalid, whatever has gone wrong."""
        try:
            with alarm(3 * wall_limit(self.sandbox.seconds)):  # for each program, and for itself
                payoff = self.play(*players, seed)
        except Overdue:
            raise Invalid("`play` did not finish in time", CRASHED, Cause.TIMEOUT) from None
        except (Invalid, BadInput):
            raise
        except Exception as error:  # noqa: BLE001 (a generated program may hand it anything)
            if is_of_the_machine(error):
                raise machine_fault(f"`play` raised {error}") from None
            raise Invalid(f"`play` raised {explain(error, self.file)}", CRASHED) from None
        if not (isinstance(payoff, Real | np.bool_) and -_LARGEST < payoff < _LARGEST):
            raise Invalid(f"`play` returned {payoff!r:.60}, which is no finite number", CRASHED)
        return float(payoff)
