"""Asking a confined program for its answer at each information state that it can reach, which gives its plan."""

import os
import pickle
import reprlib
import signal
import time
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from coevo.errors import Cause, Invalid
from coevo.records import CRASHED
from coevo.sandbox import FILE, OUT_OF_TIME, Channel, Sandbox, explain, load, seeded_modules, wall_limit

from ._answers import LEGAL, chances, plain

_PLAN = b"P"  # followed by its numbers
_FAULT = b"F"  # followed by the reason
_MAX_REASON = 600  # characters
_UNSTEADY = (
    "gave two answers at one information state. In this game `act` must depend on `obs` alone: keep no memory, "
    "and return probabilities in place of drawing random numbers"
)


class Question(NamedTuple):
    """An information state, as in `Decision`. The observation is pickled, since most programs reach few of them."""

    observation: bytes
    legal: list[int]
    parent: int
    first: int


class Questionnaire(NamedTuple):
    """All that a child needs to know of a game.

    Attributes:
        questions: Plain tuples with the fields of a `Question`, pickled once for all programs.
        states: How many those are.
        sequences: How many numbers a plan has.
        actions: How many the game has.
        names: Gives what a program finds in its globals.
    """

    questions: bytes
    states: int
    sequences: int
    actions: int
    names: Callable[[], Mapping[str, object]]


def ask(sandbox: Sandbox, source: str, questionnaire: Questionnaire) -> bytes:
    """A program's plan as doubles, yet to be checked. Raises Invalid if it fails anywhere that it can get to."""
    seconds = sandbox.seconds * (2 * questionnaire.states if sandbox.patient else 1)
    with sandbox.start(_answer, source, questionnaire, sandbox.seconds, sandbox.patient) as child:
        message = child.receive(time.monotonic() + wall_limit(seconds))
    if message[:1] == _PLAN:
        return message[1:]
    reason = message[1:_MAX_REASON].decode(errors="replace")
    raise Invalid(reason, CRASHED, Cause.TIMEOUT if reason == OUT_OF_TIME else Cause.OTHER)


# The rest runs in the child.


class _Fault(Exception):
    """Its text is the reason."""


def _answer(channel: Channel, source: str, questionnaire: Questionnaire, seconds: float, patient: bool) -> None:
    def time_out(*_: object) -> None:
        channel.send(_FAULT + OUT_OF_TIME.encode())
        os._exit(0)

    def fresh_act(seed: int) -> Callable[[bytes], Any]:
        act = load(code, "act", questionnaire.names(), seeded_modules(seed))

        def answer(observation: bytes) -> Any:
            if patient:
                signal.setitimer(signal.ITIMER_PROF, seconds)
            return _plain(act(pickle.loads(observation)))

        return answer

    signal.signal(signal.SIGPROF, time_out)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        code = compile(source, FILE, "exec")
        plan, answers = _plan(fresh_act(0), pickle.loads(questionnaire.questions), questionnaire)
        again = fresh_act(1)
        if any(again(observation) != answer for observation, answer in reversed(answers)):
            raise _Fault(_UNSTEADY)
    except BaseException as error:  # noqa: BLE001 (whatever it is, it is the program's fault)
        reason = str(error) if isinstance(error, _Fault) else explain(error, source)
        channel.send(_FAULT + reason.encode(errors="replace"))
    else:
        channel.send(_PLAN + plan.tobytes())


def _plan(
    act: Callable[[bytes], Any], questions: Sequence[Question], questionnaire: Questionnaire
) -> tuple["array[float]", list[tuple[bytes, Any]]]:
    """The plan, and the observations that were asked about with their answers."""
    plan = array("d", [0.0]) * questionnaire.sequences
    plan[0] = 1.0
    answers = []
    for observation, legal, parent, first in questions:
        if not plan[parent]:
            continue
        answer = act(observation)
        answers.append((observation, answer))
        if answer in legal:
            plan[first + legal.index(answer)] = plan[parent]
            continue
        try:
            probabilities = chances(answer, legal, questionnaire.actions)
        except ValueError as error:
            raise _Fault(f"{error} (at {pickle.loads(observation)['information']!r})") from None
        for action, probability in probabilities.items():
            plan[first + legal.index(action)] = plan[parent] * probability
    return plan, answers


def _plain(answer: Any) -> Any:
    if isinstance(answer, int):  # the usual case, and the quickest
        return answer
    try:
        return plain(answer)
    except (TypeError, ValueError):
        shown = reprlib.repr(answer).partition(" at 0x")[0]
        raise _Fault(f"illegal action {shown}: act must return {LEGAL}") from None
