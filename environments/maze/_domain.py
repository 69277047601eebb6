"""The maze, as the game sees it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from coevo.errors import BadInput, Invalid
from coevo.game import DomainSpec
from coevo.records import Outcome
from coevo.sandbox import Controls

from ..levels.batch import Picture, as_received
from ..levels.building import refuse_part
from ..levels.episodes import Admission, Play
from ..levels.generated import Generated, Proof, Toolkit
from ..levels.simulated import text_of
from . import _drawing
from ._builders import BUILDERS
from ._helpers import HELPERS, policy_names
from ._layout import Layout, checked
from ._level import Level
from ._observer import KEYS, pack_actions, unpack_actions
from ._proof import prove
from ._rules import DONE, MAX_SIDE, Action
from ._simulator import Simulator

_LAST_STEPS = 8  # of a lost episode, that a prompt shows


class Maze(Generated):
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
    checks_all_before_solving = False

    def __init__(self, spec: DomainSpec) -> None:
        self.set_up(spec, Toolkit(Level, BUILDERS, HELPERS, Action))
        # An action is one byte, which is quicker to pack than a value of a general space.
        names = partial(policy_names, spec.helpers)
        self.controls = Controls(names, pack_actions, unpack_actions, DONE, "an integer from 0 to 6")

    def check_level(self, plain: Any) -> Layout:
        return checked(plain)

    def solve_levels(self, levels: Iterable[Layout]) -> Iterator[Proof | Invalid]:
        return map(prove, levels)

    def simulate(self, levels: Sequence[Layout], play: Play) -> Simulator:
        return Simulator(levels, self.controls, play)

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        """If the levels differ in size, their images are padded to the largest that is legal."""
        admission = super().admit(source, seeds, policies)
        if len({level.size for level in admission.levels}) == 1:
            return admission
        return replace(admission, levels=[replace(level, frame=(MAX_SIDE, MAX_SIDE)) for level in admission.levels])

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Layout]:
        """A name is any MiniGrid id that plays by our rules."""
        if source is not None:
            return super().load(name, seeds, source)
        from ._minigrid import load

        refuse_part(name)
        return load(name, seeds)

    def observation(self, given: Any) -> Any:
        if not (isinstance(given, dict) and given.keys() >= set(KEYS)):
            raise BadInput(
                f"a maze observation is a dict of {', '.join(KEYS)}; "
                "wrap your environment in coevo.environments.maze.gym.FullObservation"
            )
        return given

    def level_text(self, level: Layout) -> str:
        return _drawing.as_text(level)

    def last_steps(self, level: Layout, outcome: Outcome) -> list[str]:
        """These are read off the simulator, since an observation does not show what a box holds."""
        simulator = self.simulate([level], Play())
        lines = []
        for step, action in enumerate(outcome.actions):
            if step >= outcome.steps - _LAST_STEPS:
                lines.append(f"step {step}: {simulator.situation()} -> {Action(action).name}")
            simulator.step(as_received(self.controls, [action]), {})
        return [*lines, f"step {outcome.steps}: {simulator.situation()}. Lost: {outcome.reason}"]

    def draw(self, level: Layout) -> Picture:
        return _drawing.as_picture(level.cells, level.agent, level.target)

    def spaces(self, level: Layout) -> tuple[Any, Any]:
        from gymnasium.spaces import Discrete

        from .gym import observation_space

        return observation_space(*level.frame), Discrete(len(Action))

    def episode(self, level: Layout, reference: bool, render_mode: str | None = None) -> Any:
        """With `reference`, the `minigrid` package steps the level in place of our simulator."""
        if not reference:
            return super().episode(level, reference, render_mode)
        from ._minigrid import Upstream, make
        from .gym import FullObservation

        return FullObservation(make(level.origin) if level.origin else Upstream(level))

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        """Every level is padded to the image size that `seeds` call for. One that is larger is not served."""
        first = self.load(name, seeds, source)[0]

        def level_of(seed: int) -> Layout:
            [level] = self.load(name, [seed], source)
            if level.size[0] > first.frame[0] or level.size[1] > first.frame[1]:
                raise Invalid(f"seed {seed}: a level of {level.size} leaves the observation space")
            return replace(level, frame=first.frame)

        return self.gymnasium_env(level_of, first, render_mode)

    def portable(self) -> str:
        has_helpers = bool(self.briefs["policy"].helpers)
        return text_of(__package__, "portable.txt").replace("$helpers", str(has_helpers))
