"""The base of domains that have a simulator: scoring, descriptions, pictures and gymnasium come from a `Batch`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import deepcopy
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from coevo.game import DomainSpec
from coevo.records import Brief, Outcome, Role
from coevo.sandbox import Controls, Sandbox, roll_out

from .batch import Batch, Picture, as_received
from .codec import Codec, Description
from .episodes import Episode, Play
from .stepping import SteppedLevels

PRELOAD = (f"{__package__}.codec", f"{__package__}.generator")  # imported once by the fork server, for all children

# How much a prompt shows.
_LAST_STEPS = 6  # of an episode
_MAX_ITEMS = 32  # of a list or an array
_MAX_DICT_TEXT = 1000
_MAX_REPR = 200


def text_of(package: str | None, name: str) -> str:
    """The text of a file that is shipped in a package."""
    return files(str(package)).joinpath(name).read_text(encoding="utf-8")


def has_text(package: str, name: str) -> bool:
    """Whether a package ships that file."""
    return files(package).joinpath(name).is_file()


class Simulated(SteppedLevels, ABC):
    """A subclass sets the attributes and defines `load`, `simulate`, `spaces` and `level_text`.

    Attributes:
        sandbox: Where policies run. `set_sandboxes` sets it.
        environment_sandbox: Where environment programs run. `set_sandboxes` sets it.
        controls: How policies are called and how their actions travel. `set_actions` sets it.
        briefs: What each side's proposer is told.
        observation_source: What `observation` does, as an expression in `obs`, for exported meta-policies.
    """

    sandbox: Sandbox
    environment_sandbox: Sandbox
    controls: Controls
    briefs: Mapping[Role, Brief]
    observation_source = "obs"

    # What a subclass defines.

    @abstractmethod
    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Any]:
        """A level for each seed, from an environment that is known by its name or given as source."""

    @abstractmethod
    def simulate(self, levels: Sequence[Any], play: Play) -> Batch:
        """A simulator with one episode for each level. The caller closes it."""

    @abstractmethod
    def spaces(self, level: Any) -> tuple[Any, Any]:
        """Gymnasium's observation space and action space for a level."""

    @abstractmethod
    def level_text(self, level: Any) -> str:
        """A level in words, for a prompt."""

    def observation_text(self, observation: Any) -> str:
        """An observation in one line, for a prompt."""
        return "observation " + abridged(observation)

    # What a subclass calls as it is made.

    def set_sandboxes(self, spec: DomainSpec, preload: Sequence[str], home: Path | None = None) -> None:
        """Make both sides' sandboxes.

        Args:
            spec: The game's settings for the domain.
            preload: The modules that the fork server imports.
            home: The folder below which a side's files keep their paths, if the side has no seed file.
        """
        sandboxes = spec.sandboxes(preload, home)
        self.sandbox = sandboxes["policy"]
        self.environment_sandbox = sandboxes["environment"]

    def set_actions(self, space: Description, legal: str, helpers: Sequence[Callable[..., Any]] = ()) -> None:
        """Make `controls` for actions that belong to a gymnasium space.

        Args:
            space: The action space, as `codec.describe` gives it.
            legal: What a legal action is, in words that follow "act must return".
            helpers: The functions that a policy finds in its globals.
        """
        self._action_space = space
        codec = Codec(space, actions=True)
        names: Any = partial(dict, {helper.__name__: helper for helper in helpers})
        self.controls = Controls(names, codec.pack, codec.unpack, codec.idle(), legal)

    # What the game calls.

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        """Play the episodes with the policy confined."""
        with ExitStack() as simulators:

            def simulate(levels: list[Any]) -> Batch:
                return simulators.enter_context(closing(self.simulate(levels, play)))

            return roll_out(self.sandbox, self.controls, policy, episodes, simulate, play.strict)

    def observation(self, given: Any) -> Any:
        """What the user passes to a meta-policy, as policies take it."""
        return given

    def describe(self, level: Any, outcome: Outcome | None) -> str:
        """A level for a prompt, with the last steps of an episode on it if one is given."""
        if outcome is None:
            return self.level_text(level)
        return "\n".join([self.level_text(level), "The end of the episode:", *self.last_steps(level, outcome)])

    def last_steps(self, level: Any, outcome: Outcome) -> list[str]:
        """Replay an episode. Returns a line for each of its last steps, and one for how it ended."""
        lines = []
        with closing(self.simulate([level], Play())) as batch:
            observe = batch.observer()

            def situation() -> str:
                _, observations = observe(batch.message())
                return f"step {batch.steps}: {self.observation_text(observations[0])}"

            for action in self.controls.unpack(outcome.actions):
                if batch.outcomes:
                    break
                if batch.steps >= outcome.steps - _LAST_STEPS:
                    lines.append(f"{situation()} -> {abridged(action)}")
                batch.step(as_received(self.controls, [action]), {})
            is_lost = self.scale.is_success and not outcome.payoff
            verdict = "Lost" if is_lost else self.scale.verdict(outcome.payoff)
            ending = f"{verdict}: {outcome.reason}" if outcome.reason else verdict
            lines.append(ending if outcome.broken else f"{situation()}. {ending}")
        return lines

    def draw(self, level: Any) -> Picture:
        """A picture of the level's start; a grey square if the simulator cannot draw."""
        with closing(self.simulate([level], Play())) as batch:
            picture = batch.picture()
        return np.full((64, 64, 3), 235, np.uint8) if picture is None else picture

    def episode(self, level: Any, reference: bool, render_mode: str | None = None) -> Any:
        """A gymnasium environment that always plays this level."""
        return self.gymnasium_env(lambda _: level, level, render_mode)

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        """A gymnasium environment over all levels of a generator, or of a named one. `seeds` fix its spaces."""
        first = self.load(name, seeds, source)[0]
        return self.gymnasium_env(lambda seed: self.load(name, [seed], source)[0], first, render_mode)

    def gymnasium_env(self, level_of: Callable[[int], Any], example: Any, render_mode: str | None) -> Any:
        """A gymnasium environment that plays `level_of(seed)` after a reset, and has the spaces of `example`."""
        from .single import Single

        spaces = deepcopy(self.spaces(example))  # a space holds a random generator, which must not be shared
        return Single(lambda seed: self.simulate([level_of(seed)], Play()), spaces, self.controls, render_mode)

    def portable(self) -> str:
        """The domain's part of an exported meta-policy, as source."""
        helpers = self.briefs["policy"].helpers
        return text_of(__package__, "portable.txt").format(
            helpers=f"from {helpers[0].__module__} import HELPERS" if helpers else "HELPERS = ()",
            actions=json.dumps(self._action_space),
            given=self.observation_source,
        )


def abridged(value: Any) -> str:
    """A value in a few characters, for a prompt."""
    if isinstance(value, Mapping):
        items = ", ".join(f"{key}: {abridged(item)}" for key, item in value.items())
        return "{" + items[:_MAX_DICT_TEXT] + "}"
    if isinstance(value, tuple | list):
        return "(" + ", ".join(map(abridged, value[:_MAX_ITEMS])) + ")"
    is_numeric = np.asarray(value).dtype.kind in "biuf"
    if not is_numeric:
        return repr(value)[:_MAX_REPR]
    if np.ndim(value) == 0:
        return f"{float(value):.4g}"
    if np.size(value) > _MAX_ITEMS:
        return f"an array of shape {np.shape(value)}"
    return abridged(np.ravel(value).tolist())
