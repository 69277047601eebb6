"""A user's `LevelDomain`, as the game sees it."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from coevo.config.plugins import explain
from coevo.errors import BadInput, Invalid
from coevo.game.spec import DomainSpec
from coevo.records import Brief

from .batch import replay
from .codec import describe
from .domain import Play
from .generated import Generated, Proof
from .simulated import PRELOAD, abridged, text_of
from .stepped import Stepped

_NEEDED = "rules level_rules seed_policy seed_environment observation_space action_space max_steps suite"


class Adapter(Generated):
    def __init__(self, own: Any, spec: DomainSpec) -> None:
        if missing := [name for name in _NEEDED.split() if not hasattr(own, name)]:
            raise BadInput(f"game.domain: {type(own).__name__} lacks {', '.join(missing)}")
        spec.accept()
        self._own, sandboxes = own, spec.sandboxes(PRELOAD)
        self.sandbox, self._builder = sandboxes["policy"], sandboxes["environment"]
        self._suite = {name: partial(_as_built, generator) for name, generator in own.suite.items()}
        self._act_in(describe(own.action_space), f"in {own.action_space}")
        policy, generator = (text_of(__package__, f"{role}.md") for role in ("policy", "environment"))
        self.briefs = {
            "policy": Brief(f"{policy}\n{own.rules}", own.seed_policy, "act"),
            "environment": Brief(f"{generator}\n{own.level_rules}\n\n{own.rules}", own.seed_environment, "build"),
        }

    def _checked(self, plain: Any) -> str:
        return json.dumps(plain)

    def _solve(self, levels: Sequence[str]) -> Iterator[Proof | Invalid]:
        for level in levels:
            try:
                yield self._prove(level)
            except Invalid as rejection:
                yield rejection
            except Exception as error:  # noqa: BLE001 (a model may return anything as a level)
                cause = explain(error, inspect.unwrap(self._own.solve).__code__.co_filename)
                yield Invalid(f"{type(self._own).__name__} cannot use the level: {cause}"[:500])

    def _prove(self, level: str) -> Proof:
        own = self._own
        with closing(_Inspected([(own.make(json.loads(level)), 0)], own.max_steps, self.controls, Play())) as batch:
            batch.space = own.observation_space
            if len(actions := list(own.solve(json.loads(level)))) > own.max_steps:
                raise Invalid(f"no solution within {own.max_steps} steps: the solver takes {len(actions)}")
            if not (outcome := replay(batch, [actions], self.controls)[0]).payoff:
                raise Invalid(f"the solver gave up: its plan failed when replayed ({outcome.reason})")
        if not np.isfinite(features := list(map(float, own.features(json.loads(level), actions)))).all():
            raise Invalid(f"`features` must be finite, and gave {abridged(features)}")
        return Proof(level, actions, features)

    def _simulate(self, levels: Sequence[str], play: Play) -> Stepped:
        # Every level is reset with one seed, so that the solver, which is not told it, can count on the level alone.
        envs = [(self._own.make(json.loads(level)), 0) for level in levels]
        return Stepped(envs, self._own.max_steps, self.controls, play)

    def _spaces(self, level: str) -> tuple[Any, Any]:
        return self._own.observation_space, self._own.action_space

    def _in_words(self, level: str) -> str:
        return f"Level: {level[:3000]}"


class _Inspected(Stepped):
    """One episode, in which every observation that is acted on must lie in `space`."""

    space: Any

    def advance(self, actions: Any) -> dict[int, str]:
        if not _holds(self.space, observation := self._latest[0][0]):
            raise Invalid(f"observation {abridged(observation)} at step {self.steps - 1} is outside {self.space}"[:500])
        return super().advance(actions)


def _holds(space: Any, value: Any) -> bool:
    """A Box takes numbers of any type."""
    if isinstance(parts := getattr(space, "spaces", None), dict) and isinstance(value, dict):
        return parts.keys() == value.keys() and all(_holds(parts[key], value[key]) for key in parts)
    if isinstance(parts, tuple) and isinstance(value, tuple | list):
        return len(parts) == len(value) and all(map(_holds, parts, value))
    return bool(space.contains(np.asarray(value, space.dtype) if hasattr(space, "low") else value))


def _as_built(generator: Callable[[np.random.Generator], Any], rng: np.random.Generator) -> Any:
    return json.loads(json.dumps(generator(rng), default=lambda array: array.tolist()))
