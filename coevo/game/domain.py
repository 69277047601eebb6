"""All that the game knows of a domain. Levels are the domain's own: hashable, picklable, and otherwise opaque."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from coevo.records import Brief, Outcome, Role
from coevo.sandbox.client import Sandbox
from coevo.sandbox.host import Controls
from coevo.sandbox.memoryless import is_memoryless

Episode = tuple[int, Any]  # a seed and its level
WITNESSES = 8  # archived policies that may vouch for an environment, so that this costs no more as the run grows


@dataclass(frozen=True)
class Admission:
    levels: Sequence[Any]  # one for each seed, proved solvable
    features: tuple[float, ...]  # what the levels ask for; novelty is a distance between these
    witness: str = ""  # a policy that came with the environment and does well on it; it joins the archive
    bar: float | None = None  # if nothing has proved the levels, the score with which some policy must win one


@dataclass(frozen=True)
class Play:
    """How search may play episodes. Payoff and held-out episodes are played with none of these."""

    progress: bool = False  # fill in `Outcome.progress`
    cut_stalls: bool = False  # end an episode that goes round in circles
    strict: bool = False  # raise Invalid at the first hang or crash

    def of(self, policy: str) -> "Play":
        """A policy with memory or randomness may leave a circle, so it is never cut."""
        return replace(self, cut_stalls=self.cut_stalls and is_memoryless(policy))


class Domain(Protocol):
    """Made from a `DomainSpec` in each process that needs it."""

    held_out: Sequence[str]
    sandbox: Sandbox  # the policies'
    briefs: Mapping[Role, Brief]
    controls: Controls  # None if policies take no steps

    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        """Build and prove a generator's levels, or raise Invalid with a message fit for a repair prompt.

        A domain that has no solver asks that one of the archived `policies`, if any are given, does well on them.
        """

    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Hashable]:
        """The levels of an outside environment, known by its name or given as source. Raises BadInput or Invalid."""

    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        """Play the episodes with the policy confined."""

    def observation(self, given: Any) -> Any:
        """What the user passes to a meta-policy, as policies take it. Raises BadInput if it is not of this domain."""

    def describe(self, level: Any, outcome: Outcome | None) -> str:
        """A level, and how an episode on it was lost, for a prompt."""

    def draw(self, level: Any) -> NDArray[np.uint8]:
        """An RGB picture."""

    def episode(self, level: Any, reference: bool, render_mode: str | None = None) -> Any:
        """A gymnasium environment that plays the level when reset with its seed, and sets `info["is_success"]`."""

    def environment(self, source: str, seeds: Sequence[int], render_mode: str | None) -> Any:
        """A gymnasium environment over all of a generator's levels. `seeds` fix its spaces."""

    def portable(self) -> str:
        """Source for an exported meta-policy. It defines `NAMES` (a policy's globals), `given(observation)` and
        `taken(action)`. It may import from those of our modules that need only numpy, which are then copied too.
        Empty if policies take no steps."""
