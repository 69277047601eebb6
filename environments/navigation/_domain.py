"""Navigation, as the game sees it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game.spec import DomainSpec

from ..levels.domain import Play
from ..levels.generated import Generated, Parts, Proof, features_of
from ..levels.simulated import abridged
from . import _drawing, _layout, _solver
from . import _rules as rules
from ._builders import BUILDERS
from ._held_out import SUITE
from ._helpers import HELPERS, Move
from ._layout import Layout
from ._level import Level
from ._simulator import Simulator


class Navigation(Generated):
    """A disc with a continuous action that must reach a goal among rectangles."""

    _suite = SUITE

    def __init__(self, spec: DomainSpec) -> None:
        actions = ["Box", "float32", [2], -1, 1]
        self._ship(spec, Parts(Level, BUILDERS, HELPERS, Move, actions, "two finite numbers, (x, y)"))

    def observation(self, given: Any) -> Any:
        keys = ("position", "velocity", "goal", "closest", "size", "obstacles", "count")
        return features_of(given, keys, "navigation")

    def _checked(self, plain: Any) -> Layout:
        return _layout.checked(plain)

    def _solve(self, levels: Sequence[Layout]) -> Iterator[Proof | Invalid]:
        return map(_solver.solve, levels)

    def _simulate(self, levels: Sequence[Layout], play: Play) -> Simulator:
        return Simulator(levels, self.controls, play)

    def _spaces(self, level: Layout) -> tuple[Any, Any]:
        from gymnasium.spaces import Box, Dict, Discrete

        points = {key: Box(0, rules.MAX_SIDE, (2,), np.float64) for key in ("position", "goal", "size")}
        others: dict[str, Any] = {
            "velocity": Box(-1, 1, (2,), np.float64),
            "closest": Box(0, 2 * rules.MAX_SIDE, (), np.float64),
            "obstacles": Box(-1, rules.MAX_SIDE + 1, (rules.MAX_BOXES, 4), np.float64),
            "count": Discrete(rules.MAX_BOXES + 1),
        }
        return Dict(points | others), Box(-1, 1, (2,), np.float32)

    def _in_words(self, level: Layout) -> str:
        return _drawing.as_text(level)

    def _moment(self, observation: Any) -> str:
        return f"at {abridged(observation['position'])}, closest so far {observation['closest']:.2f}"
