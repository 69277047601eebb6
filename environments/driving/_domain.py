"""Driving, as the game sees it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game import DomainSpec

from ..levels.batch import Batch, Picture
from ..levels.episodes import Play
from ..levels.generated import WITH_PLAIN_NUMBERS, Generated, Proof, Toolkit, with_plain_numbers
from ..levels.stepped import Stepped
from . import _drawing, _highway, _layout, _solver
from . import _rules as rules
from ._builders import BUILDERS, hurry
from ._held_out import SUITE
from ._helpers import HELPERS, Control
from ._layout import Layout
from ._level import Level
from ._observer import ARRAYS, KEYS, SCALARS
from ._simulator import Simulator

_LOWEST_ACTION = [-1, 0, 0]  # steer, throttle, brake; the highest is 1 for each


class Driving(Generated):
    """An urban route with junctions, lights, cars and pedestrians, seen as features. It is not CARLA."""

    suite = SUITE
    held_out = tuple(SUITE)
    observation_source = WITH_PLAIN_NUMBERS

    def __init__(self, spec: DomainSpec) -> None:
        # A further helper would change every offline proposal of a stored run that is resumed or replayed.
        builders = BUILDERS if spec.scoring == 1 else (*BUILDERS, hurry)
        self.set_up(spec, Toolkit(Level, builders, HELPERS, Control))
        legal = "three finite numbers, (steer, throttle, brake)"
        self.set_actions(["Box", "float32", [3], _LOWEST_ACTION, 1], legal, self.briefs["policy"].helpers)

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Any]:
        """Besides our own towns, it knows highway-env's intersection, whose levels are only seeds."""
        if source is None and name.removeprefix("highway_env:") in (_highway.NAME, "coevo/Intersection-v0"):
            _highway.require()
            return list(map(_highway.Reset, seeds))
        return super().load(name, seeds, source)

    def observation(self, given: Any) -> Any:
        return with_plain_numbers(given, KEYS, "driving")

    def draw(self, level: Any) -> Picture:
        return _drawing.town_map(level) if isinstance(level, Layout) else super().draw(level)

    def check_level(self, plain: Any) -> Layout:
        return _layout.checked(plain)

    def solve_levels(self, levels: Iterable[Layout]) -> list[Proof | Invalid]:
        return _solver.solve(list(levels), self.controls)

    def simulate(self, levels: Sequence[Any], play: Play) -> Batch:
        if isinstance(levels[0], Layout):
            return Simulator(levels, self.controls, play)
        envs = [(_highway.Intersection(), level.seed) for level in levels]
        return Stepped(envs, round(_highway.SECONDS / rules.DT), self.controls, play)

    def spaces(self, level: Any) -> tuple[Any, Any]:
        from gymnasium.spaces import Box, Dict, Discrete

        shapes = dict.fromkeys(SCALARS, ()) | ARRAYS
        bound = rules.MAX_LENGTH + 10
        parts: dict[str, Any] = {key: Box(-bound, bound, shape, np.float64) for key, shape in shapes.items()}
        parts["light"] = Discrete(4)
        return Dict(parts), Box(np.array(_LOWEST_ACTION, np.float32), 1, (3,), np.float32)

    def level_text(self, level: Layout) -> str:
        return _drawing.as_text(level)

    def observation_text(self, observation: Any) -> str:
        """The speed, and whichever other numbers say something."""
        shown = (key for key in SCALARS if key == "speed" or round(observation[key], 2) not in (0, rules.NOTHING))
        return ", ".join(f"{key} {observation[key]:.3g}" for key in shown)
