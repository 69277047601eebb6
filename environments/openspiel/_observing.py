"""What a program is shown of a state. It all comes from OpenSpiel's views for that seat, and none from the state."""

import re
from collections.abc import Callable
from typing import Any

from ._loading import pyspiel

Observe = Callable[[Any, int], dict[str, Any]]  # from a `pyspiel.State` and a seat
_LEDUC_FIELD = re.compile(r"\[(\w+):? ([^]]*)]")
_SUITS = 2


def observe_kuhn(state: Any, seat: int) -> dict[str, Any]:
    """Its information state string is the card, and then a letter for each action."""
    observation = _basics(state, seat)
    card, *letters = observation["information"]
    return observation | {"card": int(card), "rounds": [["pb".index(letter) for letter in letters]]}


def observe_leduc(state: Any, seat: int) -> dict[str, Any]:
    """Its information state string is a row of fields, such as `[Private: 5]`."""
    observation = _basics(state, seat)
    fields = dict(_LEDUC_FIELD.findall(observation["information"]))
    begun = range(1, int(fields["Round"]) + 1)
    return observation | {
        "card": int(fields["Private"]) // _SUITS,
        "board": int(fields["Public"]) // _SUITS if "Public" in fields else None,
        "rounds": [[int(action) for action in fields[f"Round{number}"].split()] for number in begun],
    }


class AnyView:
    """The `Observe` of any other game.

    Attributes:
        tensor_shape: That of `tensor` before it is flattened, or [0] if the game has none.
    """

    def __init__(self, game: Any) -> None:
        self._kind = game.get_type()
        # Elsewhere an action's name can tell what it would hit, as "Nxe5" does in kriegspiel.
        self._names_actions = self._kind.information != pyspiel().GameType.Information.IMPERFECT_INFORMATION
        self.tensor_shape: list[int] = [0]
        if self._kind.provides_information_state_tensor:
            self.tensor_shape = game.information_state_tensor_shape()
        elif self._kind.provides_observation_tensor:
            self.tensor_shape = game.observation_tensor_shape()

    def __call__(self, state: Any, seat: int) -> dict[str, Any]:
        kind = self._kind
        legal = state.legal_actions(seat)
        observation = {
            "player": seat,
            "legal_actions": legal,
            "information": state.information_state_string(seat) if kind.provides_information_state_string else "",
            "observation": state.observation_string(seat) if kind.provides_observation_string else "",
            "tensor": self._tensor(state, seat),
        }
        if self._names_actions:
            observation["action_names"] = [state.action_to_string(seat, action) for action in legal]
        return observation

    def _tensor(self, state: Any, seat: int) -> list[float]:
        if self._kind.provides_information_state_tensor:
            return list(state.information_state_tensor(seat))
        if self._kind.provides_observation_tensor:
            return list(state.observation_tensor(seat))
        return []


def _basics(state: Any, seat: int) -> dict[str, Any]:
    information = state.information_state_string(seat)
    return {"player": seat, "legal_actions": state.legal_actions(seat), "information": information}
