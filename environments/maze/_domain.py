"""The maze, as the game sees it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.errors import BadInput
from coevo.game.spec import DomainSpec
from coevo.records import Brief, Outcome, Role
from coevo.sandbox.host import Controls
from coevo.sandbox.rollouts import roll_out

from ..levels.building import build, refuse_part
from ..levels.domain import Admission, Levels, Play
from ..levels.simulated import PRELOAD, text_of
from . import _admission, _drawing, _observer
from ._builders import BUILDERS
from ._helpers import HELPERS, policy_names
from ._layout import Layout
from ._level import Level
from ._progress import progress
from ._rules import DONE, Action
from ._simulator import Simulator


class Maze(Levels):
    """Grid mazes with MiniGrid's rules: walls, lava, keys, doors, balls and boxes."""

    held_out = (
        "MiniGrid-MultiRoom-N6-v0",
        "MiniGrid-DoorKey-16x16-v0",
        "MiniGrid-LockedRoom-v0",
        "MiniGrid-FourRooms-v0",
        "MiniGrid-LavaCrossingS11N5-v0",
        "MiniGrid-KeyCorridorS4R3-v0",
        "MiniGrid-ObstructedMaze-1Dlhb-v0",
        "MiniGrid-ObstructedMaze-Full-v1",
    )

    def __init__(self, spec: DomainSpec) -> None:
        spec.accept()
        own = [f"{__package__}.{module}" for module in ("_builders", "_helpers", "_observer")]
        sandboxes, helpers = spec.sandboxes([*PRELOAD, *own]), spec.helpers
        self.sandbox, self._builder = sandboxes["policy"], sandboxes["environment"]
        names = partial(policy_names, helpers)
        self.controls = Controls(names, _observer.pack, _observer.unpack, DONE, "an integer from 0 to 6")
        world = text_of(__package__, "rules.md")
        self.briefs: dict[Role, Brief] = {
            "policy": Brief(
                text_of(__package__, "policy.md") + "\n" + world,
                text_of(__package__, "seeds/policy.py"),
                "act",
                Action,
                HELPERS if helpers else (),
            ),
            "environment": Brief(
                text_of(__package__, "environment.md") + "\n" + world,
                text_of(__package__, "seeds/environment.py" if helpers else "seeds/plain_environment.py"),
                "build",
                Level,
                (Level, *BUILDERS) if helpers else (Level,),
            ),
        }

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        return _admission.admit(build(self._builder, source, seeds, self.briefs["environment"].helpers), seeds)

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Layout]:
        from . import _held_out

        refuse_part(name)
        return _held_out.load(name, seeds) if source is None else self.admit(source, seeds).levels

    def score(self, policy: str, episodes: Sequence[tuple[int, Layout]], play: Play) -> list[Outcome]:
        simulate = partial(_Measured if play.progress else Simulator, cut_stalls=play.cut_stalls)
        return roll_out(self.sandbox, self.controls, policy, episodes, simulate, play.strict)

    def observation(self, given: Any) -> Any:
        keys = ("image", "position", "direction", "carrying", "target")
        if not (isinstance(given, dict) and given.keys() >= {*keys}):
            raise BadInput(
                f"a maze observation is a dict of {', '.join(keys)}; "
                "wrap your environment in coevo.environments.maze.gym.FullObservation"
            )
        return given

    def describe(self, level: Layout, outcome: Outcome | None) -> str:
        return _drawing.describe(level, outcome) if outcome else _drawing.as_text(level)

    def draw(self, level: Layout) -> NDArray[np.uint8]:
        return _drawing.as_picture(level.cells, level.agent, level.target)

    def episode(self, level: Layout, reference: bool, render_mode: str | None = None) -> Any:
        from . import _held_out, gym

        if reference:
            return gym.FullObservation(_held_out.make(level.origin) if level.origin else _held_out.Upstream(level))
        return gym._MazeEnv(lambda _: level, level.frame, render_mode)

    def portable(self) -> str:
        return text_of(__package__, "portable.txt").replace("$helpers", str(bool(self.briefs["policy"].helpers)))

    def environment(self, source: str, seeds: Sequence[int], render_mode: str | None) -> Any:
        from . import gym

        frame = self.admit(source, seeds).levels[0].frame
        return gym._MazeEnv(lambda seed: self.admit(source, [seed]).levels[0], frame, render_mode)


class _Measured(Simulator):
    """Adds the dense progress measure to each outcome."""

    def _end(self, endings: Any, faults: Any) -> None:
        super()._end(endings, faults)
        for episode in endings:
            self.outcomes[episode] = replace(self.outcomes[episode], progress=progress(self, episode))
