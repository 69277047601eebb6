"""A game's columns as one gymnasium environment, for training a learner on them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsFloat, get_args

import gymnasium
from gymnasium.wrappers import FlattenObservation

from coevo.errors import BadInput
from coevo.game.capabilities import SharesSpaces
from coevo.game.meta_policy import stepping
from coevo.protocols import Domain

Draw = Literal["equilibrium", "uniform", "order"]


class Curriculum(gymnasium.Env[Any, Any]):
    """Each episode is played in one of several environments, whose id is in every `info["environment"]`.

    Args:
        members: By id, oldest first. They have the same spaces.
        weights: The chance of each. Without them the members take turns.
        episodes_each: How long a turn is.
    """

    def __init__(self, members: Mapping[str, Any], weights: Sequence[float] | None, episodes_each: int) -> None:
        self._members = members
        self._weights = weights
        self._episodes_each = episodes_each
        self._episodes = 0  # since the last seed
        self._id = next(iter(members))
        first = members[self._id]
        self.observation_space = first.observation_space
        self.action_space = first.action_space
        self.metadata = first.metadata
        self.render_mode = first.render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """A seed starts the curriculum again, and fixes all the episodes that follow."""
        super().reset(seed=seed)
        self._members[self._id].close()
        if seed is not None:
            self._episodes = 0
        ids = list(self._members)
        if self._weights is None:
            self._id = ids[self._episodes // self._episodes_each % len(ids)]
        else:
            self._id = ids[self.np_random.choice(len(ids), p=self._weights)]
        self._episodes += 1
        observation, info = self._members[self._id].reset(seed=int(self.np_random.integers(2**32)))
        return observation, {**info, "environment": self._id}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._members[self._id].step(action)
        return observation, reward, terminated, truncated, {**info, "environment": self._id}

    def render(self) -> Any:
        return self._members[self._id].render()

    def close(self) -> None:
        for member in self._members.values():
            member.close()


def curriculum(
    domain: Domain,
    columns: Mapping[str, tuple[str, float]],
    seeds: Sequence[int],
    draw: Draw,
    episodes_each: int,
    flat: bool,
    render_mode: str | None,
) -> gymnasium.Env[Any, Any]:
    """`Run.curriculum` explains the arguments. `columns` has each one's source and weight by its id."""
    if draw not in get_args(Draw):
        raise BadInput(f"draw must be one of {', '.join(get_args(Draw))}, not {draw!r}")
    if type(episodes_each) is not int or episodes_each < 1:
        raise BadInput(f"episodes_each must be a whole number above 0, not {episodes_each!r}")
    if episodes_each > 1 and draw != "order":
        raise BadInput('episodes_each applies only to draw="order"')
    sources = [source for source, _ in columns.values()]
    if isinstance(domain, SharesSpaces):
        members = domain.environments(sources, seeds, render_mode)
    else:
        members = [stepping(domain).environment(source, seeds, render_mode) for source in sources]
    weights = {
        "equilibrium": [weight for _, weight in columns.values()],
        "uniform": [1 / len(columns)] * len(columns),
        "order": None,
    }
    env = Curriculum(dict(zip(columns, members, strict=True)), weights[draw], episodes_each)
    return FlattenObservation(env) if flat else env
