"""The maze whose policies see the whole grid, as the game sees it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from coevo.errors import BadInput, Invalid
from coevo.game import DomainSpec
from coevo.records import Instances, Outcome
from coevo.sandbox import Controls

from ..levels.batch import Picture, as_received
from ..levels.building import is_generator, refuse_part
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
from ._text_layout import read_layout

OPTIONS = ("view", "see_through_walls")
_LAST_STEPS = 8  # of an episode, that a prompt shows


class FullMaze(Generated):
    """Its policies see the whole grid, and where they are."""

    held_out: Sequence[str] = (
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
        self.set_up(spec, Toolkit(Level, BUILDERS, HELPERS, Action), OPTIONS)
        self.controls = controls_with(partial(policy_names, spec.helpers))

    def check_level(self, plain: Any) -> Layout:
        return checked(plain)

    def check_brought(self, plain: Any) -> Layout:
        return checked(plain, brought=True)

    def solve_levels(self, levels: Iterable[Layout]) -> Iterator[Proof | Invalid]:
        return map(prove, levels)

    def simulate(self, levels: Sequence[Layout], play: Play) -> Simulator:
        return Simulator(levels, self.controls, play)

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        admission = super().admit(source, seeds, policies)
        return replace(admission, levels=self.framed(admission.levels))

    def brought(self, name: str, text: str, seeds: Sequence[int]) -> Instances:
        """A generator, or a layout as text."""
        if not is_generator(name, text):
            return Instances(dict.fromkeys(seeds, read_layout(text)))
        levels: list[Any] = list(super().brought(name, text, seeds).values())
        return Instances(zip(seeds, self.framed(levels), strict=True))

    def framed(self, levels: Sequence[Layout]) -> Sequence[Layout]:
        """If generated levels differ in size, their images are padded to the largest that is legal."""
        if len({level.size for level in levels}) == 1:
            return levels
        return [replace(level, frame=(MAX_SIDE, MAX_SIDE)) for level in levels]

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
        verdict = "Won" if outcome.payoff else f"Lost: {outcome.reason}"
        return [*lines, f"step {outcome.steps}: {simulator.situation()}. {verdict}"]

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

        return self.observing(make(level.origin) if level.origin else Upstream(level))

    def observing(self, env: Any) -> Any:
        """A MiniGrid environment with the observation that policies take."""
        from .gym import FullObservation

        return FullObservation(env)

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        """Every level is padded to the image size that `seeds` call for. One that is larger is not served."""
        return self._padded_to(self.load(name, seeds, source)[0], source, name, render_mode)

    def environments(self, sources: Sequence[str], seeds: Sequence[int], render_mode: str | None) -> list[Any]:
        """All are padded to the image size that the largest calls for."""
        firsts = [self.load("", seeds, source)[0] for source in sources]
        width, height = map(max, zip(*(first.frame for first in firsts), strict=True))
        example = replace(firsts[0], frame=(width, height))
        return [self._padded_to(example, source, "", render_mode) for source in sources]

    def _padded_to(self, example: Layout, source: str | None, name: str, render_mode: str | None) -> Any:
        def level_of(seed: int) -> Layout:
            [level] = self.load(name, [seed], source)
            if level.size[0] > example.frame[0] or level.size[1] > example.frame[1]:
                raise Invalid(f"seed {seed}: a level of {level.size} leaves the observation space")
            return replace(level, frame=example.frame)

        return self.gymnasium_env(level_of, example, render_mode)

    def portable(self) -> str:
        has_helpers = bool(self.briefs["policy"].helpers)
        return text_of(__package__, "portable.txt").replace("$helpers", str(has_helpers))


def controls_with(names: Callable[[], Mapping[str, object]]) -> Controls:
    """An action is one byte, which is quicker to pack than a value of a general space."""
    return Controls(names, pack_actions, unpack_actions, DONE, "an integer from 0 to 6")
