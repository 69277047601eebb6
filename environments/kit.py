"""The base class for a domain of your own. docs/domains.md is its guide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from coevo.game import DomainSpec

from .levels.adapter import Adapter

__all__ = ["LevelDomain"]


class LevelDomain(ABC):
    """A generator `build(rng)` returns a level as plain data. Your trusted code plays it and solves it.

    Attributes:
        rules: For prompts: the world, the observation and the actions.
        level_rules: For prompts: what `build` returns.
        seed_policy: The source of the first policy.
        seed_environment: The source of the first generator.
        observation_space: The gymnasium space, which is the same for every level.
        action_space: Likewise.
        max_steps: The most steps of an episode.
        suite: The held-out generators, by name.
    """

    rules: str
    level_rules: str
    seed_policy: str
    seed_environment: str
    observation_space: Any
    action_space: Any
    max_steps: int
    suite: Mapping[str, Callable[[np.random.Generator], Any]]

    @abstractmethod
    def make(self, level: Any) -> Any:
        """A `gymnasium.Env` that plays the level, and ends a win with `info["is_success"]`.

        Args:
            level: What a generator returned. It cannot be trusted.

        Raises:
            Invalid: To reject the generator with a tidy reason. Any other exception rejects it too.
        """

    @abstractmethod
    def solve(self, level: Any) -> Sequence[Any]:
        """Actions that win the level.

        Args:
            level: As for `make`.

        Raises:
            Invalid: There are none, or you give up.
        """

    def features(self, level: Any, actions: Sequence[Any]) -> Sequence[float]:
        """What a solved level asks for, as numbers from about 0 to 1. Novelty is a distance between these.

        Args:
            level: As for `make`.
            actions: What `solve` returned for it.
        """
        return [len(actions) / self.max_steps]

    @classmethod
    def domain_class(cls) -> type[Adapter]:
        """The engine's `Domain` for this class. It is another object, so that no name of yours can clash with ours."""

        class Described(Adapter):
            __doc__ = cls.__doc__

            def __init__(self, spec: DomainSpec) -> None:
                super().__init__(cls(), spec)

        return Described
