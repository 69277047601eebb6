"""What a side knows as it searches for its response."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.config.settings import GameSettings
from coevo.protocols import Payoffs
from coevo.records import Program, stream

_SEEDS_OF_A_RUN = 100_000


@dataclass(frozen=True)
class Seeds:
    """The episodes of a run. The two sets are disjoint, since the best of noisy scores is biased on its own seeds.

    Attributes:
        selection: Those that search measures programs on.
        payoff: Those of the payoff matrix.
    """

    selection: range
    payoff: range

    @property
    def both(self) -> list[int]:
        """The selection seeds, and then the payoff seeds."""
        return [*self.selection, *self.payoff]

    @classmethod
    def of(cls, settings: GameSettings) -> "Seeds":
        """A run's. All lie above any seed that `evaluate` accepts."""
        first = 2**32 + int(stream(settings.seed, "episodes").integers(2**20)) * _SEEDS_OF_A_RUN
        second = first + _SEEDS_OF_A_RUN // 2
        game = settings.game
        return cls(range(first, first + game.selection_episodes), range(second, second + game.episodes))


@dataclass(frozen=True)
class Entry:
    """An archived program, as the game keeps it. It is made once, so no later score depends on preparing it again.

    Attributes:
        player: What `Domain.prepare` gives, for both sets of seeds.
        features: Whatever the domain's referees want to know of it later.
        companion: The source of a program for the other side, which joins that archive with no contest.
        pictures: RGB pictures of it, for the figures and the report.
    """

    player: Any
    features: Hashable = ()
    companion: str = ""
    pictures: Sequence[NDArray[np.uint8]] = ()


@dataclass(frozen=True)
class Move:
    """One side's turn in a round.

    Attributes:
        round: From 1.
        payoffs: The game as this side sees it, with the mixture that it has to answer.
        matrix: The game's own payoff matrix, which has the rows' payoffs whichever side moves.
        entries: Of both archives, by id.
        leader: This side's archived program with the best mean payoff.
        members: Those of its own mixture, the heaviest first.
        seeds: The run's.
        settings: The experiment's.
        retest: If true, the search is over, and its front is to be measured again on all the payoff seeds.
    """

    round: int
    payoffs: Payoffs
    matrix: NDArray[np.float64]
    entries: Mapping[str, Entry]
    leader: Program
    members: Sequence[Program]
    seeds: Seeds
    settings: GameSettings
    retest: bool = False

    @property
    def wants_feedback(self) -> bool:
        """Whether a model will read the scores' feedback."""
        return not (self.retest or self.settings.model.offline)

    @property
    def room(self) -> int:
        """The characters of an opponent's source that a prompt can show: a sixth of the smallest context window."""
        return min((model.window for model, _ in self.settings.model.members()), default=0) // 2
