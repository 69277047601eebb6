"""Driving, as the game sees it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game.spec import DomainSpec

from ..levels.batch import Batch, Picture
from ..levels.domain import Play
from ..levels.generated import Generated, Parts, Proof, features_of
from ..levels.stepped import Stepped
from . import _drawing, _highway, _layout, _solver
from . import _rules as rules
from ._builders import BUILDERS
from ._held_out import SUITE
from ._helpers import HELPERS, Control
from ._layout import Layout
from ._level import Level
from ._observer import ARRAYS, KEYS, SCALARS
from ._simulator import Simulator

_LOW = [-1, 0, 0]


class Driving(Generated):
    """An urban route with junctions, lights, cars and pedestrians, seen as features. It is not CARLA."""

    _suite = SUITE

    def __init__(self, spec: DomainSpec) -> None:
        legal = "three finite numbers, (steer, throttle, brake)"
        self._ship(spec, Parts(Level, BUILDERS, HELPERS, Control, ["Box", "float32", [3], _LOW, 1], legal))

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Any]:
        if source is None and name.removeprefix("highway_env:") in (_highway.NAME, "coevo/Intersection-v0"):
            _highway.require()
            return list(map(_highway.Reset, seeds))
        return super().load(name, seeds, source)

    def observation(self, given: Any) -> Any:
        return features_of(given, KEYS, "driving")

    def draw(self, level: Any) -> Picture:
        return _drawing.whole(level) if isinstance(level, Layout) else super().draw(level)

    def _checked(self, plain: Any) -> Layout:
        return _layout.checked(plain)

    def _solve(self, levels: Sequence[Layout]) -> list[Proof | Invalid]:
        return _solver.solve(levels, self.controls)

    def _simulate(self, levels: Sequence[Any], play: Play) -> Batch:
        if isinstance(levels[0], Layout):
            return Simulator(levels, self.controls, play)
        envs = [(_highway.Intersection(), level.seed) for level in levels]
        return Stepped(envs, round(_highway.SECONDS / rules.DT), self.controls, play)

    def _spaces(self, level: Any) -> tuple[Any, Any]:
        from gymnasium.spaces import Box, Dict, Discrete

        shapes, most = dict.fromkeys(SCALARS, ()) | ARRAYS, rules.MAX_LENGTH + 10
        parts: dict[str, Any] = {key: Box(-most, most, shape, np.float64) for key, shape in shapes.items()}
        return Dict(parts | {"light": Discrete(4)}), Box(np.array(_LOW, np.float32), 1, (3,), np.float32)

    def _in_words(self, level: Layout) -> str:
        return _drawing.as_text(level)

    def _moment(self, observation: Any) -> str:
        told = (key for key in SCALARS if key == "speed" or round(observation[key], 2) not in (0, rules.NOTHING))
        return ", ".join(f"{key} {observation[key]:.3g}" for key in told)
