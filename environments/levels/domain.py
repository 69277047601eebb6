"""Generators of levels against policies, as a game. A level is the domain's own: hashable, picklable, and opaque."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from coevo.game import Entry, Frame, Match, Move, Referee, Seeds
from coevo.protocols import Selector
from coevo.records import SUCCESS_RANGE, Brief, Instances, Outcome, Role, Row
from coevo.sandbox import Sandbox

from .episodes import ENVIRONMENT, POLICY, Admission, Episode, Play, episodes_of
from .referees import GeneratorReferee, PolicyReferee, generator_situation, policy_situation, rivals_episode
from .scale import SUCCESS, Scale
from .selection import simplest

_PICTURES = 3  # of an archived generator's levels


class Levels(ABC):
    """A `Domain` whose rows are policies, whose columns generate levels, and whose payoff is a policy's score.

    A subclass says how levels are admitted, loaded, scored, described and drawn. A prepared policy is its source, and
    a prepared generator its levels.

    Attributes:
        briefs: For the two sides.
        sandbox: The policies'.
        scale: The range of an episode's score.
    """

    sides = (POLICY, ENVIRONMENT)
    defaults: ClassVar[Row] = {
        "responses": 1,
        POLICY: {"margin": 0.2},
        ENVIRONMENT: {
            "objectives": ["failure", "novelty", "size"],
            "archive": "simplest",
            "min_failure": 0.3,
            "min_novelty": 0.2,
        },
    }
    selectors: ClassVar[Mapping[Role, Mapping[str, Selector]]] = {ENVIRONMENT: {"simplest": simplest}}

    briefs: Mapping[Role, Brief]
    sandbox: Sandbox
    scale: Scale = SUCCESS

    @abstractmethod
    def admit(self, source: str, seeds: Sequence[int], policies: Sequence[str] = ()) -> Admission:
        """Build and prove a generator's levels, or raise Invalid with a message fit for a repair prompt.

        A domain that has no solver asks that one of the archived `policies`, if any are given, does well on them.
        """

    @abstractmethod
    def load(self, name: str, seeds: Sequence[int], source: str | None = None) -> Sequence[Hashable]:
        """The levels of an outside environment, known by its name or given as source. Raises BadInput or Invalid."""

    @abstractmethod
    def score(self, policy: str, episodes: Sequence[Episode], play: Play) -> list[Outcome]:
        """Play the episodes with the policy confined."""

    @abstractmethod
    def describe(self, level: Any, outcome: Outcome | None) -> str:
        """A level, and how an episode on it went, for a prompt."""

    @abstractmethod
    def draw(self, level: Any) -> NDArray[np.uint8]:
        """An RGB picture of a level."""

    # The rest is the engine's `Domain`, and the capabilities `HasSuite`, `Batches`, `Admits`, `Referees` and `Draws`.

    @property
    def payoff_range(self) -> tuple[float, float]:
        if self.scale.is_success:
            return SUCCESS_RANGE
        return self.scale.lowest, self.scale.highest

    def prepare(self, side: Role, source: str, seeds: Sequence[int]) -> str | Instances:
        if side == POLICY:
            return source
        return Instances(zip(seeds, self.admit(source, seeds).levels, strict=True))

    def play(self, row: str, column: Instances, seeds: Sequence[int]) -> list[Outcome]:
        return self.score(row, episodes_of([Match(column, seeds)]), Play())

    def play_all(self, row: str, matches: Sequence[Match], strict: bool) -> list[list[Outcome]]:
        outcomes = iter(self.score(row, episodes_of(matches), Play(strict=strict)))
        return [list(islice(outcomes, len(seeds))) for _, seeds in matches]

    def outside(self, name: str, seeds: Sequence[int], source: str | None) -> Instances:
        return Instances(zip(seeds, self.load(name, seeds, source), strict=True))

    def enter(self, side: Role, source: str, seeds: Seeds, rivals: Sequence[str], likeliest: str | None) -> Entry:
        """A generator brings its witness, so that a secret known to both gains it nothing, and some lost levels."""
        if side == POLICY:
            return Entry(source)
        admission = self.admit(source, seeds.both, rivals)
        levels = Instances(zip(seeds.both, admission.levels, strict=True))
        payoffs = [self.scale.lowest] * len(seeds.selection)
        if likeliest:
            payoffs = [outcome.payoff for outcome in self.play(likeliest, levels, seeds.selection)]
        pictures = [self.draw(admission.levels[at]) for at in np.argsort(payoffs, kind="stable")[:_PICTURES]]
        return Entry(levels, admission.features, admission.witness, pictures)

    def referee(self, move: Move) -> Referee:
        return PolicyReferee.of_levels(move) if move.payoffs.side == POLICY else GeneratorReferee.of(move)

    def situation(self, move: Move) -> tuple[str, Row]:
        if move.payoffs.side == POLICY:
            return policy_situation(move, self.scale)
        return generator_situation(move, self.scale, rivals_episode(self, move))

    def frames(self, column: Instances, seed: int, outcome: Outcome, steps: Collection[int]) -> Iterable[Frame]:
        """One still, for a domain whose episodes have no steps."""
        return [Frame(0, self.draw(column[seed]), last=True)]
