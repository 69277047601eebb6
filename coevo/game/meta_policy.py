"""A mixture of rows: the ones that a run is judged by, and one to step in a gymnasium loop."""

import secrets
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from coevo.errors import BadInput
from coevo.game.capabilities import Agent, Steps
from coevo.game.solvers import best_single
from coevo.protocols import Domain
from coevo.records import Position, stream

Mixture = Sequence[tuple[str, float]]  # sources and their weights


def mixtures(position: Position) -> dict[str, dict[str, float]]:
    """The meta-policy and what it is compared with, as weights by id. The payoff matrix alone chooses them."""
    ids = position.rows
    champion = position.champion or ids[best_single(np.array(position.payoff))]
    policies = {
        "meta": dict(zip(ids, position.solution.row_weights, strict=True)),
        "newest": {ids[-1]: 1.0},
        "uniform": dict.fromkeys(ids, 1 / len(ids)),
        "best-single": {champion: 1.0},
    }
    if position.balanced:
        policies["balanced"] = {position.balanced: 1.0}
    return policies | {"seed": {ids[0]: 1.0}}


def with_sources(position: Position, sources: dict[str, str]) -> dict[str, Mixture]:
    """`mixtures`, ready to be played. `sources` has the rows' by id."""
    return {
        name: [(sources[id], weight) for id, weight in weights.items()] for name, weights in mixtures(position).items()
    }


def draw(mixture: Mixture, seed: int) -> int:
    """The place of the member that plays the episode with this seed."""
    return int(stream(seed, "draw").choice(len(mixture), p=[weight for _, weight in mixture]))


def stepping(domain: Domain) -> Steps:
    """The domain's gymnasium side. Raises BadInput if it has none."""
    if not isinstance(domain, Steps):
        raise BadInput(
            "a program of this domain takes no steps, and its opponent is no gymnasium environment; "
            "use coevo evaluate, export or promote on programs"
        )
    return domain


class MetaPolicy:
    """A mixture as a gymnasium agent. Call `reset` before each episode, and `act` at each step.

    The member that plays runs confined in a process of its own. Close the meta-policy, or use it in a `with` block.

    Args:
        domain: One whose rows take steps.
        ids: The members'.
        mixture: Their sources and weights.
    """

    def __init__(self, domain: Domain, ids: Sequence[str], mixture: Mixture) -> None:
        self._domain = stepping(domain)
        self._ids = ids
        self._mixture = mixture
        self._agent: Agent | None = None
        self._seed = secrets.randbits(32)

    def reset(self, seed: int | None = None) -> str:
        """Start an episode, and return the id of the member that is drawn to play it.

        Args:
            seed: Of the draw and of the member's own randomness. By default, the one after the last.
        """
        self.close()
        self._seed = self._seed + 1 if seed is None else int(seed)
        member = draw(self._mixture, self._seed)
        self._agent = self._domain.agent(self._mixture[member][0], self._seed)
        return self._ids[member]

    def act(self, observation: Any) -> Any:
        """The action for an observation. Raises `coevo.Invalid` if the member fails, which loses the episode."""
        if self._agent is None:
            raise RuntimeError("no episode is running; call reset() before each one")
        observation = self._domain.observation(observation)
        try:
            return self._agent.act(observation)
        except BaseException:
            self.close()
            raise

    __call__ = act

    def close(self) -> None:
        """End the episode, and its member's process."""
        agent, self._agent = self._agent, None
        if agent:
            agent.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
