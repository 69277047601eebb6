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
KuhnAnswer = NewType("KuhnAnswer", int)
LeducAnswer = NewType("LeducAnswer", int)


def holds(obs: Observation, card: Rank) -> bool:
    """Whether your card has this rank."""
    return bool(obs["card"] == card)


def is_first(obs: Observation) -> bool:
    """Whether you have the first seat."""
    return bool(obs["player"] == 0)


def board_is(obs: Observation, board: Rank) -> bool:
    """Whether the public card has been dealt, and has this rank."""
    return bool(obs["board"] == board)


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


def kuhn_reply(obs: Observation, otherwise: KuhnAction, to_a_bet: KuhnAction) -> KuhnAnswer:
    """`to_a_bet` if the opponent has just bet, and else `otherwise`."""
    return KuhnAnswer(to_a_bet if KuhnAction.BET in obs["rounds"][0] else otherwise)


def leduc_reply(
    obs: Observation, otherwise: Literal[LeducAction.CALL, LeducAction.RAISE], to_a_raise: LeducAction
) -> LeducAnswer:
    """`to_a_raise` if the opponent has just raised, and else `otherwise`. A raise past the limit becomes a call."""
    legal = obs["legal_actions"]
    action = to_a_raise if LeducAction.FOLD in legal else otherwise
    return LeducAnswer(action if action in legal else LeducAction.CALL)


KUHN_HELPERS = (holds, is_first, kuhn_reply)
LEDUC_HELPERS = (holds, is_first, board_is, paired, in_round, raises, leduc_reply)


def kuhn_names(with_helpers: bool) -> dict[str, object]:
    """A program's globals."""
    return _names(KuhnAction, KUHN_HELPERS if with_helpers else ())


def leduc_names(with_helpers: bool) -> dict[str, object]:
    """A program's globals."""
    return _names(LeducAction, LEDUC_HELPERS if with_helpers else ())


def _names(actions: type[IntEnum], helpers: tuple[Callable[..., Any], ...]) -> dict[str, object]:
    return {**Rank.__members__, **actions.__members__, **{helper.__name__: helper for helper in helpers}}
