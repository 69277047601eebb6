"""What a domain may offer beyond `coevo.protocols.Domain`. It has a capability if it has the protocol's members.

A `player` is what `Domain.prepare` gives. docs/domains.md is the guide.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from coevo.game.move import Entry, Move, Seeds
from coevo.records import Interval, Outcome, Role, Row, Score


class Match(NamedTuple):
    """Episodes against one opponent."""

    player: Any
    seeds: Sequence[int]


class Frame(NamedTuple):
    """An RGB picture of an episode after `step` steps, and whether the episode ends there."""

    step: int
    picture: NDArray[np.uint8]
    last: bool


@runtime_checkable
class HasSuite(Protocol):
    """Opponents that search never meets, to evaluate the rows against."""

    @property
    def held_out(self) -> Sequence[str]:
        """Their names."""

    def outside(self, name: str, seeds: Sequence[int], source: str | None, /) -> Any:
        """An opponent from outside the run, as a player for those seeds.

        Args:
            name: One of `held_out`, or whatever else the user has passed to `--on`.
            seeds: The episodes that it will play.
            source: Its text, if the name is that of a file or of a run's program.

        Raises:
            BadInput: The name means nothing.
            Invalid: The source breaks a rule.
        """


@runtime_checkable
class ReadsFiles(Protocol):
    """Opponents in files that the user brings, which may be data, or need not pass the gates of a run's own."""

    def brought(self, name: str, text: str, seeds: Sequence[int], /) -> Any:
        """A file as a player for those seeds. Raises Invalid if it cannot be played.

        Args:
            name: The file's.
            text: What it holds. If that is a program, it must never run outside the sandbox.
            seeds: The episodes that it will play.
        """


@runtime_checkable
class HasBaselines(Protocol):
    """Rows that every evaluation plays too. Search never meets them."""

    @property
    def baselines(self) -> Mapping[str, str]:
        """Their sources, by name."""


@runtime_checkable
class Measures(Protocol):
    """Figures of its own in each row of an evaluation. The `summary` has their means."""

    def measures(self, column: Any, seeds: Sequence[int], outcomes: Sequence[Outcome], /) -> Mapping[str, float]:
        """By name, from a policy's outcome on each of these seeds against one opponent."""


@runtime_checkable
class Benchmark(Protocol):
    """Figures of its own in an evaluation's `summary`."""

    def figures(self, payoffs: Mapping[str, float], /) -> Mapping[str, float]:
        """By name, from a policy's mean payoff against each opponent. Those need not be the held-out suite."""


@runtime_checkable
class Exploitable(Protocol):
    """An exact game: a payoff is an expectation, the same for every seed, and best responses can be worked out.

    What those show is only reported, and reaches no prompt and no choice.
    """

    def exploitability(self, players: Sequence[Any], weights: NDArray[np.float64], /) -> Sequence[float]:
        """For each row of `weights`, what a best response gains against that mixture over the game's value."""


@runtime_checkable
class Draws(Protocol):
    """Animations of episodes."""

    def frames(self, column: Any, seed: int, outcome: Outcome, steps: Collection[int], /) -> Iterable[Frame]:
        """Pictures of an episode that has been played, after those numbers of steps or some of them."""


class Agent(Protocol):
    """A confined row in one episode."""

    def act(self, observation: Any, /) -> Any:
        """Its next action. Raises Invalid if it fails."""

    def close(self) -> None:
        """End its process."""


@runtime_checkable
class Steps(Protocol):
    """The gymnasium side of a domain whose rows take steps in its columns."""

    def observation(self, given: Any, /) -> Any:
        """What the user passes to a meta-policy, as the rows take it. Raises BadInput if it is not of this domain."""

    def agent(self, source: str, seed: int, /) -> Agent:
        """A row, to step through the episode with that seed."""

    def open_episode(self, column: Any, seed: int, reference: bool, /) -> Any:
        """A `gymnasium.Env` that plays that episode when reset with its seed.

        At its end `info["is_success"]` is the payoff. With `reference` it is an upstream package's, if there is one.
        """

    def environment(self, source: str, seeds: Sequence[int], render_mode: str | None, /) -> Any:
        """A column as a `gymnasium.Env` that can be reset with any seed. `seeds` fix its spaces."""


@runtime_checkable
class SharesSpaces(Protocol):
    """For a domain that has `Steps`, and whose columns' observation spaces would otherwise differ."""

    def environments(self, sources: Sequence[str], seeds: Sequence[int], render_mode: str | None, /) -> list[Any]:
        """As `Steps.environment` for each source, all with one observation space."""


@runtime_checkable
class Exports(Protocol):
    """A mixture of rows as one file that needs only numpy."""

    def portable(self) -> str:
        """Source that defines `NAMES` (a program's globals), `given(observation)` and `taken(action)`.

        It may import from those of coevo's modules that need only numpy, which are then copied too.
        """

    def global_names(self) -> Collection[str]:
        """The keys of `NAMES`."""


@runtime_checkable
class Batches(Protocol):
    """A quicker way to play one row against several columns."""

    def play_all(self, row: Any, matches: Sequence[Match], strict: bool, /) -> list[list[Outcome]]:
        """As `play` for each match. If `strict`, it may raise Invalid at the row's first hang or crash.

        In a symmetric game it answers for both seats, as `coevo.game.from_both_seats` does for one seed.
        """


class Referee(Protocol):
    """Measures a side's programs in one move. It is sent to the workers, so it holds plain data."""

    def measure(self, domain: Any, source: str, new: bool, /) -> Score:
        """Its objectives, with `size`. A `new` program must pass every gate, or this raises Invalid."""

    def exercise(self, domain: Any, source: str, /) -> None:
        """Do the work that `cpu_seconds` and a profile are of."""

    def estimate(self, domain: Any, source: str, /) -> Mapping[str, Interval]:
        """The objectives that depend on the seeds, with their intervals."""


@runtime_checkable
class Referees(Protocol):
    """Objectives and prompts of its own, in place of a payoff against the mixture."""

    def referee(self, move: Move, /) -> Referee:
        """What measures programs in that move."""

    def situation(self, move: Move, /) -> tuple[str, Row]:
        """The template that tells the model how things stand, and its variables."""


@runtime_checkable
class Admits(Protocol):
    """A say in what joins an archive, in place of a plain `prepare`."""

    def enter(self, side: Role, source: str, seeds: Seeds, rivals: Sequence[str], likeliest: str | None, /) -> Entry:
        """A program that has been chosen, as its archive is to keep it. Raises Invalid to keep it out.

        Args:
            side: Its own.
            source: Its text.
            seeds: The run's.
            rivals: The sources in the other side's archive, newest first.
            likeliest: The one of them with the most weight. The seeds join before there is any.
        """


@runtime_checkable
class Probes(Protocol):
    """Closer looks at a valid program, which the methods `judge` and `behaviour` need."""

    def rollouts(self, referee: Any, source: str, /) -> list[Row]:
        """A few of its episodes, step by step."""

    def behaviour(self, referee: Any, source: str, /) -> dict[str, float]:
        """Features of what it does, between which `diversity` is a distance."""
