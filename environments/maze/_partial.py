"""The maze whose policies see through a window, as the game sees it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from coevo.config import suggestion
from coevo.errors import BadInput, Invalid
from coevo.game import DomainSpec
from coevo.records import Outcome, stream

from ..levels.episodes import ENVIRONMENT, POLICY, Play
from ..levels.generated import Generated, Toolkit
from ..levels.simulated import text_of
from ._builders import WALL_BUILDERS
from ._full import OPTIONS, FullMaze, controls_with
from ._layout import Layout, checked, steps_by_area
from ._level import Level
from ._rules import Action
from ._window import Window, WindowSimulator
from ._window_helpers import HELPERS, Move, policy_names
from ._window_suite import SUITE

_NO_TARGET = "a policy that sees through a window is not told of a target, so a level needs a goal"


class PartialMaze(FullMaze):
    """The setting of PAIRED, PLR and ACCEL: a policy has an egocentric view and its direction, and must remember."""

    held_out = tuple(SUITE)
    shows_whole_state = False

    def __init__(self, spec: DomainSpec, window: Window) -> None:
        self._window = window
        self.set_up(spec, Toolkit(Level, WALL_BUILDERS, HELPERS, Move), OPTIONS)
        self.controls = controls_with(partial(policy_names, spec.helpers))
        self.baselines = {"wall-follower": _text("seeds/wall_follower.py")}

        sight = "through walls" if window.see_through_walls else "nothing behind walls and closed doors"
        facts = {"size": window.size, "middle": window.size // 2, "last": window.size - 1, "sight": sight}
        rules = {
            side: f"{_text(f'window_{side}.md').format(**facts)}\n{_text('rules.md')}" for side in (POLICY, ENVIRONMENT)
        }
        seed = _text("seeds/window_policy.py" if spec.helpers else "seeds/policy.py")
        self.briefs = {
            POLICY: replace(self.briefs[POLICY], rules=rules[POLICY], seed=seed),
            ENVIRONMENT: replace(self.briefs[ENVIRONMENT], rules=rules[ENVIRONMENT]),
        }

    def check_level(self, plain: Any) -> Layout:
        return _with_a_goal(checked(plain, steps_by_area))

    def check_brought(self, plain: Any) -> Layout:
        return _with_a_goal(checked(plain, steps_by_area, brought=True))

    def framed(self, levels: Sequence[Layout]) -> Sequence[Layout]:
        return levels

    def simulate(self, levels: Sequence[Layout], play: Play) -> WindowSimulator:
        return WindowSimulator(levels, self.controls, play, self._window)

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Layout]:
        if source is None and name in SUITE:
            return [SUITE[name](stream(name, seed)) for seed in seeds]
        if source is None and (hint := suggestion(name, SUITE)):
            raise BadInput(f"{name} is not a file or an environment of this domain{hint}")
        levels = super().load(name, seeds, source)
        if any(level.target for level in levels):
            raise BadInput(f"{name} cannot be played: {_NO_TARGET}")
        return levels

    def measures(self, column: Any, seeds: Sequence[int], outcomes: Sequence[Outcome]) -> dict[str, float]:
        """A lost episode counts as its step limit, so that giving up early is no gain."""
        pairs = zip(seeds, outcomes, strict=True)
        steps = [outcome.steps if outcome.payoff else column[seed].max_steps for seed, outcome in pairs]
        return {"mean_steps": fmean(steps)}

    def observation(self, given: Any) -> Any:
        size = self._window.size
        if not (
            isinstance(given, dict) and "direction" in given and np.shape(given.get("image", ())) == (size, size, 3)
        ):
            raise BadInput(
                f"an observation of this maze is a dict of image, {size} x {size} x 3, and direction; "
                "wrap your environment in coevo.environments.maze.gym.WindowObservation"
            )
        return {"image": given["image"], "direction": int(given["direction"])}

    def spaces(self, level: Layout) -> tuple[Any, Any]:
        from gymnasium.spaces import Discrete

        from .gym import window_space

        return window_space(self._window.size), Discrete(len(Action))

    def observing(self, env: Any) -> Any:
        from .gym import WindowObservation

        return WindowObservation(env, *self._window)

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        """A window has one size, so nothing is padded."""
        return Generated.environment(self, source, seeds, render_mode, name)

    def environments(self, sources: Sequence[str], seeds: Sequence[int], render_mode: str | None) -> list[Any]:
        return [self.environment(source, seeds[:1], render_mode) for source in sources]

    def portable(self) -> str:
        text = _text("window_portable.txt").replace("$helpers", str(bool(self.briefs[POLICY].helpers)))
        return text.replace("$window", str(tuple(self._window)))


def _with_a_goal(layout: Layout) -> Layout:
    if layout.target:
        raise Invalid(_NO_TARGET)
    return layout


def _text(name: str) -> str:
    return text_of(__package__, name)
