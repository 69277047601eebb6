"""The domain `openspiel`, which is one of three classes, by the game."""

import math
from typing import Any, ClassVar

from coevo.errors import BadInput
from coevo.game import DomainSpec
from coevo.records import Row

from . import _any_helpers, _poker_helpers, _throw_helpers
from ._base import POLICY, Dialect, SpielGame
from ._describing import rules, rules_of_any
from ._exact import ExactGame
from ._loading import load_game, pyspiel
from ._observing import AnyView, Observe, observe_kuhn, observe_leduc
from ._rrps import RepeatedThrows, is_rrps
from ._sampled import SampledGame
from ._tree import tree_of


class OpenSpiel:
    """Any two-player zero-sum game of OpenSpiel's, played by programs against each other."""

    sides = (POLICY,)
    defaults: ClassVar[Row] = {POLICY: {"parents": "mixture"}}

    def __new__(cls, spec: DomainSpec) -> Any:
        return _domain_of(spec)


def _domain_of(spec: DomainSpec) -> SpielGame:
    spec.accept(("game", "description", "exact"))
    may_be_exact = spec.options.get("exact", True)
    if not isinstance(may_be_exact, bool):
        raise BadInput("game.options.exact must be true or false")
    if not isinstance(spec.options.get("description", ""), str):
        raise BadInput("game.options.description must be text")
    game = load_game(spec.options.get("game"))
    if is_rrps(game):
        return RepeatedThrows(spec, game, _throws(game))
    tree = tree_of(game) if may_be_exact else None
    dialect, observe = _dialect_of(game, answers=rules("answers.md", exact=bool(tree)))
    if tree:
        return ExactGame(spec, game, dialect, observe, tree)
    return SampledGame(spec, game, dialect, observe)


def _throws(game: Any) -> Dialect:
    text = f"{rules('rrps.md', throws=game.max_game_length())}\n\n{rules('answers.md', exact=False)}"
    return Dialect(text, _returning("ROCK"), _throw_helpers.HELPERS, _throw_helpers.Answer, _throw_helpers.names)


def _dialect_of(game: Any, answers: str) -> tuple[Dialect, Observe]:
    """The two pokers have their own, with the usual parameters. `answers` ends the rules."""
    poker = _poker_helpers
    if _is_plain(game, "kuhn_poker"):
        text = f"{rules('kuhn.md')}\n\n{answers}"
        return Dialect(text, _returning("PASS"), poker.KUHN_HELPERS, poker.KuhnAnswer, poker.kuhn_names), observe_kuhn
    if _is_plain(game, "leduc_poker"):
        text = f"{rules('leduc.md')}\n\n{answers}"
        dialect = Dialect(text, _returning("CALL"), poker.LEDUC_HELPERS, poker.LeducAnswer, poker.leduc_names)
        return dialect, observe_leduc
    view = AnyView(game)
    text = f"{rules_of_any(game, view)}\n\n{answers}"
    helpers = _any_helpers.helpers_for(game.num_distinct_actions(), math.prod(view.tensor_shape))
    seed = _returning('obs["legal_actions"][0]')
    return Dialect(text, seed, helpers, _any_helpers.Answer, _any_helpers.names), view


def _is_plain(game: Any, name: str) -> bool:
    if game.get_type().short_name != name:
        return False
    return bool(game.get_parameters() == pyspiel().load_game(name).get_parameters())


def _returning(expression: str) -> str:
    return f"def act(obs):\n    return {expression}\n"
