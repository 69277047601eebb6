"""A user's `LevelDomain`, as the game sees it. Its levels are JSON texts, which makes them hashable."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np

from coevo.config import explain
from coevo.errors import BadInput, Invalid
from coevo.game import DomainSpec
from coevo.records import Brief
from coevo.sandbox import Controls

from .batch import replay
from .building import MAX_REASON
from .codec import describe
from .episodes import Play
from .generated import Generated, Proof, require_win
from .simulated import PRELOAD, abridged, text_of
from .stepped import Stepped

_REQUIRED = (
    "rules",
    "level_rules",
    "seed_policy",
    "seed_environment",
    "observation_space",
    "action_space",
    "max_steps",
    "suite",
)
# Every level is reset with one seed, so that the solver, which is not told it, can count on the level alone.
_RESET_SEED = 0
_MAX_LEVEL_TEXT = 3000  # characters in a prompt


class Adapter(Generated):
    """Plays, solves and describes levels by calling a user's `LevelDomain`.

    Args:
        user_domain: An instance of the user's class.
        spec: The game's settings for the domain.

    Raises:
        BadInput: The user's class lacks an attribute, or an option is set.
    """

    def __init__(self, user_domain: Any, spec: DomainSpec) -> None:
        if missing := [name for name in _REQUIRED if not hasattr(user_domain, name)]:
            raise BadInput(f"game.domain: {type(user_domain).__name__} lacks {', '.join(missing)}")
        spec.accept()
        self._user = user_domain
        self.set_sandboxes(spec, PRELOAD)
        self.suite = {name: partial(_plain_level, generator) for name, generator in user_domain.suite.items()}
        self.held_out = list(self.suite)
        self.set_actions(describe(user_domain.action_space), f"in {user_domain.action_space}")
        policy_rules = f"{text_of(__package__, 'policy.md')}\n{user_domain.rules}"
        level_rules = f"{text_of(__package__, 'environment.md')}\n{user_domain.level_rules}\n\n{user_domain.rules}"
        self.briefs = {
            "policy": Brief(policy_rules, user_domain.seed_policy, "act"),
            "environment": Brief(level_rules, user_domain.seed_environment, "build"),
        }

    def check_level(self, plain: Any) -> str:
        return json.dumps(plain)

    def check_brought(self, plain: Any) -> str:
        with self._rejecting():
            self._user.make(json.loads(json.dumps(plain))).close()
        return self.check_level(plain)

    def solve_levels(self, levels: Iterable[str]) -> Iterator[Proof | Invalid]:
        for level in levels:
            try:
                with self._rejecting():
                    proof = self._prove(level)
            except Invalid as rejection:
                yield rejection
            else:
                yield proof

    def simulate(self, levels: Sequence[str], play: Play) -> Stepped:
        envs = [(self._user.make(json.loads(level)), _RESET_SEED) for level in levels]
        return Stepped(envs, self._user.max_steps, self.controls, play)

    def spaces(self, level: str) -> tuple[Any, Any]:
        return self._user.observation_space, self._user.action_space

    def level_text(self, level: str) -> str:
        return f"Level: {level[:_MAX_LEVEL_TEXT]}"

    @contextmanager
    def _rejecting(self) -> Iterator[None]:
        """Any exception in the user's methods rejects the level, since a generator may return anything as one."""
        try:
            yield
        except Invalid:
            raise
        except Exception as error:  # noqa: BLE001
            users_file = inspect.unwrap(self._user.solve).__code__.co_filename
            reason = f"{type(self._user).__name__} cannot use the level: {explain(error, users_file)}"
            raise Invalid(reason[:MAX_REASON]) from None

    def _prove(self, level: str) -> Proof:
        """Each of the user's methods gets a fresh copy of the level, which it may change."""
        user = self._user
        env = user.make(json.loads(level))
        with closing(_SpaceChecked(env, user.observation_space, user.max_steps, self.controls)) as batch:
            actions = list(user.solve(json.loads(level)))
            if len(actions) > user.max_steps:
                raise Invalid(f"no solution within {user.max_steps} steps: the solver takes {len(actions)}")
            [outcome] = replay(batch, [actions])
            require_win(outcome)
        features = [float(feature) for feature in user.features(json.loads(level), actions)]
        if not np.isfinite(features).all():
            raise Invalid(f"`features` must be finite, and gave {abridged(features)}")
        return Proof(level, actions, features)


class _SpaceChecked(Stepped):
    """One episode, in which every observation that is acted on must lie in `space`."""

    def __init__(self, env: Any, space: Any, limit: int, controls: Controls) -> None:
        super().__init__([(env, _RESET_SEED)], limit, controls, Play())
        self._space = space

    def advance(self, actions: Any) -> dict[int, str]:
        [observation] = self.observations
        if not _contains(self._space, observation):
            reason = f"observation {abridged(observation)} at step {self.steps - 1} is outside {self._space}"
            raise Invalid(reason[:MAX_REASON])
        return super().advance(actions)


def _contains(space: Any, value: Any) -> bool:
    """Like `space.contains`, except that a Box takes numbers of any type, wherever it is nested."""
    parts = getattr(space, "spaces", None)
    if isinstance(parts, dict) and isinstance(value, dict):
        return parts.keys() == value.keys() and all(_contains(parts[key], value[key]) for key in parts)
    if isinstance(parts, tuple) and isinstance(value, tuple | list):
        return len(parts) == len(value) and all(map(_contains, parts, value))
    is_box = hasattr(space, "low")
    return bool(space.contains(np.asarray(value, space.dtype) if is_box else value))


def _plain_level(generator: Callable[[np.random.Generator], Any], rng: np.random.Generator) -> Any:
    """A trusted generator's level after a trip through JSON, which a confined generator's level also makes."""
    return json.loads(json.dumps(generator(rng), default=lambda array: array.tolist()))
