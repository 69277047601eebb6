"""A game's rules for prompts. Of most games OpenSpiel has no rules in words, so the model is shown it being played."""

import random
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from ._answers import drawn
from ._loading import apply, movers, pyspiel
from ._observing import AnyView

_EXAMPLES = 3
_MOST_MOVES = 40  # of the episode that they are taken from
_MOST_ACTIONS = 12  # that an example names
_TEMPLATES = Environment(trim_blocks=True, undefined=StrictUndefined)


def rules(template: str, **variables: object) -> str:
    """One of this folder's templates, filled in."""
    text = files(__package__).joinpath(template).read_text("utf-8")
    return _TEMPLATES.from_string(text).render(variables).strip()


def rules_of_any(game: Any, view: AnyView) -> str:
    """What OpenSpiel says of a game, with some observations from an episode of random play."""
    kinds = pyspiel().GameType
    kind = game.get_type()
    return rules(
        "any.md",
        name=kind.long_name,
        string=str(game),
        parameters=game.get_parameters(),
        simultaneous=kind.dynamics == kinds.Dynamics.SIMULTANEOUS,
        hidden=kind.information == kinds.Information.IMPERFECT_INFORMATION,
        chance=kind.chance_mode != kinds.ChanceMode.DETERMINISTIC,
        actions=game.num_distinct_actions(),
        tensor_shape=view.tensor_shape,
        remembers=kind.provides_information_state_tensor,
        examples=_examples(game, view),
    )


def _examples(game: Any, view: AnyView) -> list[dict[str, Any]]:
    rng = random.Random(0)
    state = game.new_initial_state()
    seen: list[dict[str, Any]] = []
    while not state.is_terminal() and len(seen) < _MOST_MOVES:
        if state.is_chance_node():
            state.apply_action(drawn(dict(state.chance_outcomes()), rng.random()))
            continue
        seats = movers(state)
        seat = seats[len(seen) % len(seats)]
        legal = state.legal_actions(seat)
        named = [f"{action} ({state.action_to_string(seat, action)})" for action in legal[:_MOST_ACTIONS]]
        seen.append(view(state, seat) | {"named": named})
        apply(state, {seat: rng.choice(state.legal_actions(seat)) for seat in seats})
    places = sorted({round(step * (len(seen) - 1) / (_EXAMPLES - 1)) for step in range(_EXAMPLES)})
    return [seen[at] for at in places]
