"""What a domain gets for having a `Batch`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import deepcopy
from importlib.resources import files
from typing import Any

import numpy as np

from coevo.records import Brief, Outcome, Role
from coevo.sandbox.client import Sandbox
from coevo.sandbox.host import Controls
from coevo.sandbox.rollouts import roll_out

from .batch import Batch, Picture
from .codec import Codec, Description
from .domain import Episode, Levels, Play

PRELOAD = (f"{__package__}.codec", f"{__package__}.generator")
_TAIL = 6  # steps at the end of a lost episode that a prompt shows


def text_of(package: str | None, name: str) -> str:
    return files(str(package)).joinpath(name).read_text(encoding="utf-8")


class Simulated(Levels, ABC):
    sandbox: Sandbox
    controls: Controls
    briefs: Mapping[Role, Brief]
    _actions: Description
    _given = "obs"  # what `observation` does, as source

    @abstractmethod
    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Any]: ...

    @abstractmethod
    def _simulate(self, levels: Sequence[Any], play: Play) -> Batch: ...

    @abstractmethod
    def _spaces(self, level: Any) -> tuple[Any, Any]:
        """For observations and actions."""

    @abstractmethod
    def _in_words(self, level: Any) -> str: ...

    def _act_in(self, actions: Description, legal: str, names: Callable[[], Any] = dict) -> None:
        codec, self._actions = Codec(actions, actions=True), actions
        self.controls = Controls(names, codec.pack, codec.unpack, codec.idle(), legal)

    def _moment(self, observation: Any) -> str:
        return "observation " + abridged(observation)

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        with ExitStack() as stack:

            def simulate(levels: list[Any]) -> Batch:
                return stack.enter_context(closing(self._simulate(levels, play)))

            return roll_out(self.sandbox, self.controls, policy, episodes, simulate, play.strict)

    def observation(self, given: Any) -> Any:
        return given

    def describe(self, level: Any, outcome: Outcome | None) -> str:
        if outcome is None:
            return self._in_words(level)
        lines = [self._in_words(level), "The end of the episode:"]
        with closing(self._simulate([level], Play())) as batch:
            observe = batch.observer()

            def moment() -> str:
                return f"step {batch.steps}: {self._moment(observe(batch.message())[1][0])}"

            for action in self.controls.unpack(outcome.actions):
                if batch.outcomes:
                    break
                if batch.steps >= outcome.steps - _TAIL:
                    lines.append(f"{moment()} -> {abridged(action)}")
                batch.step(self.controls.unpack(self.controls.pack([action])), {})
            verdict = f"Score {outcome.payoff:.3g} of 1" if outcome.payoff else "Lost"
            return "\n".join([*lines, f"{'' if outcome.broken else moment() + '. '}{verdict}: {outcome.reason}"])

    def draw(self, level: Any) -> Picture:
        with closing(self._simulate([level], Play())) as batch:
            picture = batch.picture()
        return np.full((64, 64, 3), 235, np.uint8) if picture is None else picture

    def episode(self, level: Any, reference: bool, render_mode: str | None = None) -> Any:
        return self._single(lambda _: level, level, render_mode)

    def portable(self) -> str:
        helpers = self.briefs["policy"].helpers
        return text_of(__package__, "portable.txt").format(
            helpers=f"from {helpers[0].__module__} import HELPERS" if helpers else "HELPERS = ()",
            actions=json.dumps(self._actions),
            given=self._given,
        )

    def environment(self, source: str | None, seeds: Sequence[int], render_mode: str | None, name: str = "") -> Any:
        first = self.load(name, seeds, source)[0]
        return self._single(lambda seed: self.load(name, [seed], source)[0], first, render_mode)

    def _single(self, levels: Callable[[int], Any], like: Any, render_mode: str | None) -> Any:
        from .single import Single

        spaces = deepcopy(self._spaces(like))  # they hold generators of their own
        return Single(lambda seed: self._simulate([levels(seed)], Play()), spaces, self.controls, render_mode)


def abridged(value: Any) -> str:
    """A value in a few characters, for a prompt."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {abridged(item)}" for key, item in value.items())[:1000] + "}"
    if isinstance(value, tuple | list):
        return "(" + ", ".join(map(abridged, value[:32])) + ")"
    if np.asarray(value).dtype.kind not in "biuf":
        return repr(value)[:200]
    if np.ndim(value) == 0:
        return f"{float(value):.4g}"
    return abridged(np.ravel(value).tolist()) if np.size(value) <= 32 else f"an array of shape {np.shape(value)}"
