"""A mixture of policies, to step in a gymnasium loop."""

import pickle
import secrets
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from coevo.errors import BadInput, Invalid
from coevo.game.domain import Domain
from coevo.records import stream
from coevo.sandbox.host import unpickle_one
from coevo.sandbox.rollouts import Player

Mixture = Sequence[tuple[str, float]]  # policies' sources and weights


def draw(mixture: Mixture, seed: int) -> int:
    """Which policy plays the episode with this seed."""
    return int(stream(seed, "draw").choice(len(mixture), p=[weight for _, weight in mixture]))


class MetaPolicy:
    """Call `reset` before each episode, which draws the policy that plays it, and `act` at each step.

    The policy runs confined in a process of its own. Close the meta-policy, or use it in a `with` block.
    """

    def __init__(self, domain: Domain, ids: Sequence[str], mixture: Mixture) -> None:
        if not domain.controls:
            raise BadInput("a policy of this domain takes no steps; use coevo evaluate, export or promote")
        self._domain, self._ids, self._mixture = domain, ids, mixture
        self._player: Player | None = None
        self._seed = secrets.randbits(32)

    def reset(self, seed: int | None = None) -> str:
        """Start an episode and return the id of the policy drawn. With no seed, it takes the one after the last."""
        self.close()
        self._seed = self._seed + 1 if seed is None else int(seed)
        index, domain = draw(self._mixture, self._seed), self._domain
        self._player = Player(domain.sandbox, domain.controls, self._mixture[index][0], [self._seed], unpickle_one)
        return self._ids[index]

    def act(self, observation: Any) -> Any:
        """The next action. Raises `coevo.Invalid` if the policy fails, which loses the episode."""
        if self._player is None:
            raise RuntimeError("no episode is running; call reset() before each one")
        observation = self._domain.observation(observation)
        try:
            actions, faults = self._player.act(pickle.dumps(observation), [0])
            if faults:
                raise Invalid(faults[0])
        except BaseException:
            self.close()
            raise
        return actions[0].item() if isinstance(actions[0], np.generic) else actions[0]

    __call__ = act

    def close(self) -> None:
        if self._player:
            player, self._player = self._player, None
            player.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
