"""Importing OpenSpiel, and loading a game of the kind that this domain plays."""

import importlib
from typing import Any

from coevo.config import suggestion
from coevo.errors import BadInput

_SETTING = "game.options.game"


def pyspiel() -> Any:
    """The module. Raises BadInput if it is not installed."""
    try:
        return importlib.import_module("pyspiel")
    except ImportError:
        raise BadInput(
            "the domain openspiel needs the extra `games`: pip install '.[games]' in coevo's folder"
        ) from None


def load_game(text: object) -> Any:
    """The `pyspiel.Game` with that string. Raises BadInput unless it is for two players and zero-sum."""
    spiel = pyspiel()
    if not (isinstance(text, str) and text.strip()):
        raise BadInput(f'the domain openspiel needs {_SETTING}, such as "kuhn_poker" or "goofspiel(num_cards=4)"')
    if "python_" in text:
        importlib.import_module("open_spiel.python.games")  # which registers them
    name = text.partition("(")[0].strip()
    if name not in spiel.registered_names():
        raise BadInput(f"{_SETTING}: OpenSpiel has no game {name!r}{suggestion(name, spiel.registered_names())}")
    try:
        game = spiel.load_game(text.strip())
    except (spiel.SpielError, ValueError, LookupError) as error:
        raise BadInput(f"{_SETTING}: OpenSpiel cannot load {text!r}: {' '.join(str(error).split())[:400]}") from None
    kind = game.get_type()
    if game.num_players() != 2:
        raise BadInput(f"{_SETTING}: {text} is for {game.num_players()} players, and a game here is for two")
    if kind.utility not in (spiel.GameType.Utility.ZERO_SUM, spiel.GameType.Utility.CONSTANT_SUM):
        raise BadInput(f'{_SETTING}: {text} is not zero-sum; "zerosum(game={name}())" is its nearest game that is')
    if kind.chance_mode == spiel.GameType.ChanceMode.SAMPLED_STOCHASTIC:
        raise BadInput(f"{_SETTING}: {text} draws its own chance events, so its episodes would not repeat from a seed")
    return game


def first_seats_payoff(state: Any) -> float:
    """At the end of an episode. In a constant-sum game it is what the first seat has beyond an even share."""
    first, second = state.returns()
    return float(first - second) / 2


def movers(state: Any) -> list[int]:
    """The seats that have a choice to make, in a state that is neither chance's nor the last."""
    if state.is_simultaneous_node():
        return [seat for seat in (0, 1) if state.legal_actions(seat)]
    return [state.current_player()]


def apply(state: Any, actions: dict[int, int]) -> None:
    """Move a state on by the actions of its `movers`, by seat."""
    if state.is_simultaneous_node():
        state.apply_actions([actions.get(seat, pyspiel().INVALID_ACTION) for seat in (0, 1)])
    else:
        state.apply_action(actions[state.current_player()])
