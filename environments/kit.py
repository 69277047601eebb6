"""The base class for a domain of your own. docs/domains.md is its guide."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from coevo._errors import BadInput, Invalid
from coevo._game.domain import Play
from coevo._game.spec import DomainSpec
from coevo._variation.brief import Brief

from ._shared.batch import replay
from ._shared.codec import describe
from ._shared.simulated import PRELOAD, Generated, Proof
from ._shared.stepped import Stepped

__all__ = ["LevelDomain"]

_NEEDED = "rules level_rules seed_policy seed_environment observation_space action_space max_steps suite"


class LevelDomain(Generated):
    """A generator `build(rng)` returns a level as plain data. Your trusted code plays it and solves it."""

    rules: str  # for prompts: the world, the observation and the actions
    level_rules: str  # for prompts: what `build` returns
    seed_policy: str
    seed_environment: str
    observation_space: Any
    action_space: Any
    max_steps: int
    suite: Mapping[str, Callable[[np.random.Generator], Any]]  # the held-out generators, by name

    @abstractmethod
    def make(self, level: Any) -> Any:
        """A `gymnasium.Env` that plays the level, and ends a win with `info["is_success"]`.

        The level cannot be trusted. An exception here rejects the generator; `coevo.Invalid` gives a tidy reason.
        """

    @abstractmethod
    def solve(self, level: Any) -> Sequence[Any]:
        """Actions that win the level. Raise `coevo.Invalid` if there are none, or if you give up."""

    def features(self, level: Any, actions: Sequence[Any]) -> Sequence[float]:
        """What a solved level asks for, as numbers from about 0 to 1. Novelty is a distance between these."""
        return [len(actions) / self.max_steps]

    def __init__(self, spec: DomainSpec) -> None:
        if missing := [name for name in _NEEDED.split() if not hasattr(self, name)]:
            raise BadInput(f"game.domain: {type(self).__name__} lacks {', '.join(missing)}")
        spec.accept()
        sandboxes = spec.sandboxes(PRELOAD)
        self.sandbox, self._builder = sandboxes["policy"], sandboxes["environment"]
        self._suite = {name: partial(_as_built, generator) for name, generator in self.suite.items()}
        self._act_in(describe(self.action_space), f"in {self.action_space}")
        policy = "Write a policy: a Python program with `def act(obs)`, called once a step. Globals last one episode."
        generator = "Write a generator of levels: a Python program with `def build(rng)`, where `rng` is a "
        generator += "`numpy.random.Generator` and its only source of randomness. Every level must be solvable."
        self.briefs = {
            "policy": Brief(f"{policy}\n\n{self.rules}", self.seed_policy, "act"),
            "environment": Brief(f"{generator}\n\n{self.level_rules}\n\n{self.rules}", self.seed_environment, "build"),
        }

    def _checked(self, plain: Any) -> str:
        return json.dumps(plain)

    def _solve(self, levels: Sequence[str]) -> Iterator[Proof | Invalid]:
        for level in levels:
            try:
                with closing(self._simulate([level], Play())) as batch:
                    actions = list(self.solve(json.loads(level)))
                    if len(actions) > self.max_steps:
                        raise Invalid(f"no solution within {self.max_steps} steps: the solver takes {len(actions)}")
                    if not (outcome := replay(batch, [actions], self.controls)[0]).success:
                        raise Invalid(f"the solver gave up: its plan failed when replayed ({outcome.reason})")
                features = list(self.features(json.loads(level), actions))
            except Invalid as rejection:
                yield rejection
            except Exception as error:  # noqa: BLE001 (a model may return anything as a level)
                yield Invalid(f"{type(self).__name__} cannot use the level: {type(error).__name__}: {error}"[:500])
            else:
                yield Proof(level, actions, features)

    def _simulate(self, levels: Sequence[str], play: Play) -> Stepped:
        # Every level is reset with one seed, so that the solver, which is not told it, can count on the level alone.
        return Stepped([(self.make(json.loads(level)), 0) for level in levels], self.max_steps, self.controls, play)

    def _spaces(self, level: str) -> tuple[Any, Any]:
        return self.observation_space, self.action_space

    def _in_words(self, level: str) -> str:
        return f"Level: {level[:3000]}"


def _as_built(generator: Callable[[np.random.Generator], Any], rng: np.random.Generator) -> Any:
    return json.loads(json.dumps(generator(rng), default=lambda array: array.tolist()))
