"""What programs of Kuhn and Leduc poker find in their globals. The helpers read the hand, and value nothing."""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any, Literal, NewType


class Rank(IntEnum):
    JACK = 0
    QUEEN = 1
    KING = 2


class KuhnAction(IntEnum):
    PASS = 0
    BET = 1


class LeducAction(IntEnum):
    FOLD = 0
    CALL = 1
    RAISE = 2


Observation = Mapping[str, Any]
LeducAnswer = NewType("LeducAnswer", int)


def holds(obs: Observation, rank: Rank) -> bool:
    """Whether your card has this rank."""
    return bool(obs["card"] == rank)


def is_first(obs: Observation) -> bool:
    """Whether you have the first seat."""
    return bool(obs["player"] == 0)


def faces_a_bet(obs: Observation) -> bool:
    """Whether the opponent has just bet."""
    return KuhnAction.BET in obs["rounds"][0]


def board_is(obs: Observation, rank: Rank) -> bool:
    """Whether the public card has been dealt, and has this rank."""
    return bool(obs["board"] == rank)


def paired(obs: Observation) -> bool:
    """Whether your card has the public card's rank."""
    return bool(obs["card"] == obs["board"])


def in_round(obs: Observation, number: Literal[1, 2]) -> bool:
    """Whether that betting round is going on."""
    return len(obs["rounds"]) == number


def raises(obs: Observation, number: Literal[1, 2], count: Literal[0, 1, 2]) -> bool:
    """Whether that betting round has begun, and has had exactly `count` raises."""
    rounds = obs["rounds"]
    return len(rounds) >= number and rounds[number - 1].count(LeducAction.RAISE) == count


def or_call(obs: Observation, action: LeducAction) -> LeducAnswer:
    """The action, if the rules allow it here, and else CALL, which they always do."""
    return LeducAnswer(action if action in obs["legal_actions"] else LeducAction.CALL)


KUHN_HELPERS = (holds, is_first, faces_a_bet)
LEDUC_HELPERS = (holds, is_first, board_is, paired, in_round, raises, or_call)


def kuhn_names(with_helpers: bool) -> dict[str, object]:
    """A program's globals."""
    return _names(KuhnAction, KUHN_HELPERS if with_helpers else ())


def leduc_names(with_helpers: bool) -> dict[str, object]:
    """A program's globals."""
    return _names(LeducAction, LEDUC_HELPERS if with_helpers else ())


def _names(actions: type[IntEnum], helpers: tuple[Callable[..., Any], ...]) -> dict[str, object]:
    return {**Rank.__members__, **actions.__members__, **{helper.__name__: helper for helper in helpers}}
