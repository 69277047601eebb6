"""Navigation, as the game sees it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game import DomainSpec

from ..levels.episodes import Play
from ..levels.generated import WITH_PLAIN_NUMBERS, Generated, Proof, Toolkit, with_plain_numbers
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

    suite = SUITE
    held_out = tuple(SUITE)
    observation_source = WITH_PLAIN_NUMBERS

    def __init__(self, spec: DomainSpec) -> None:
        self.set_up(spec, Toolkit(Level, BUILDERS, HELPERS, Move))
        self.set_actions(["Box", "float32", [2], -1, 1], "two finite numbers, (x, y)", self.briefs["policy"].helpers)

    def observation(self, given: Any) -> Any:
        keys = ("position", "velocity", "goal", "closest", "size", "obstacles", "count")
        return with_plain_numbers(given, keys, "navigation")

    def check_level(self, plain: Any) -> Layout:
        return _layout.checked(plain)

    def check_brought(self, plain: Any) -> Layout:
        return _layout.checked(plain, brought=True)

    def solve_levels(self, levels: Iterable[Layout]) -> Iterator[Proof | Invalid]:
        return map(_solver.solve, levels)

    def simulate(self, levels: Sequence[Layout], play: Play) -> Simulator:
        return Simulator(levels, self.controls, play)

    def spaces(self, level: Layout) -> tuple[Any, Any]:
        from gymnasium.spaces import Box, Dict, Discrete

        points = {key: Box(0, rules.MAX_SIDE, (2,), np.float64) for key in ("position", "goal", "size")}
        others: dict[str, Any] = {
            "velocity": Box(-1, 1, (2,), np.float64),
            "closest": Box(0, 2 * rules.MAX_SIDE, (), np.float64),
            "obstacles": Box(-1, rules.MAX_SIDE + 1, (rules.MAX_BOXES, 4), np.float64),
            "count": Discrete(rules.MAX_BOXES + 1),
        }
        return Dict(points | others), Box(-1, 1, (2,), np.float32)

    def level_text(self, level: Layout) -> str:
        return _drawing.as_text(level)

    def observation_text(self, observation: Any) -> str:
        return f"at {abridged(observation['position'])}, closest so far {observation['closest']:.2f}"
