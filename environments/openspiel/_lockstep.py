"""Games that are played move by move. The row's episodes have one process, and its opponents' another."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import reduce
from typing import Any, NamedTuple, Protocol

from coevo.errors import Cause
from coevo.game import Match, MixtureReferee, Move, from_both_seats, mixture_situation
from coevo.records import Outcome, Role, Row, digest
from coevo.sandbox import (
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    ChildFailed,
    Player,
    Sandbox,
    SharedCore,
    allowance,
    cpu_seconds,
    shares_nothing,
)

from ._base import SpielGame

ROW, COLUMN = SIDES = (0, 1)
_MOST_AT_ONCE = 128  # episodes


class Entrant(NamedTuple):
    """A player.

    Attributes:
        source: Its text; or the name of one of OpenSpiel's bots.
        company: Players with the same may have their episodes in one process. With None, each episode has its own.
        is_candidate: Whether search is measuring it.
    """

    source: str
    company: str | None
    is_candidate: bool = False


class Episode(NamedTuple):
    """One game between two players, with the row in that seat."""

    row: Entrant
    column: Entrant
    seed: int
    seat: int

    def player(self, side: int) -> Entrant:
        return self.row if side == ROW else self.column

    def secret(self, *purpose: object) -> int:
        """A seed for that purpose. No program can work it out from its own, so none foresees the other's draws.

        All candidates get the same draws against one opponent. Two that play alike then score alike and the smaller
        stays, where luck would keep both and fill the population with dead code.
        """
        row = None if self.row.is_candidate else self.row
        return int(digest(row, self.column, self.seed, self.seat, purpose)[:15], 16)


class Seat(Protocol):
    """One side of a batch of episodes, as `coevo.sandbox.Player` is."""

    def act(self, message: bytes, live: Sequence[int], strict: bool, /) -> tuple[Sequence[Any], dict[int, str]]:
        """An answer for each live episode, and the reason for each that is lost to a fault."""

    def close(self) -> None:
        """Let go of its process."""


class _WentDown(Exception):
    """A side's process has died or hung."""

    def __init__(self, side: int, failure: ChildFailed) -> None:
        self.side = side
        self.failure = failure


class Table:
    """Both sides of a batch, as a game asks them."""

    def __init__(self, seats: Sequence[Seat], sandbox: Sandbox, strict: bool) -> None:
        self._seats = seats
        self._sandbox = sandbox
        self._strict = strict
        self._steps = [0, 0]
        self._pids = {side: seat.pid for side, seat in enumerate(seats) if isinstance(seat, Player)}
        self.core = SharedCore(*self._pids.values())

    def ask(self, side: int, message: bytes, live: Sequence[int]) -> tuple[Sequence[Any], dict[int, str]]:
        """As `Seat.act`."""
        self.core.keep()
        self._steps[side] += 1
        try:
            return self._seats[side].act(message, live, self._strict and side == ROW)
        except ChildFailed as failure:
            raise _WentDown(self._culprit(side, failure), failure) from None

    def _culprit(self, side: int, failure: ChildFailed) -> int:
        """A side that is late may have been kept from the processor by threads of the other's."""
        other = 1 - side
        if failure.cause is not Cause.TIMEOUT or other not in self._pids:
            return side
        seconds, steps = self._sandbox.seconds, self._steps[other]
        allowed = seconds * (steps + 1) if self._sandbox.patient else allowance(seconds, steps)
        return other if cpu_seconds(self._pids[other]) > 2 * allowed else side


class _CandidateReferee(MixtureReferee):
    def play(self, domain: Any, source: str, strict: bool) -> list[list[Outcome]]:
        candidate = domain.prepare(self.side, source, ())._replace(is_candidate=True)
        played: list[list[Outcome]] = domain.play_all(candidate, [rival.match for rival in self.opponents], strict)
        return played


class LockstepGame(SpielGame):
    """It batches the episodes, and knows what to do if a process fails. A subclass has the game's moves.

    Attributes:
        seats: Those of the row that a seed is played from.
    """

    seats: Sequence[int] = (0, 1)

    @abstractmethod
    def seat(self, side: int, episodes: Sequence[Episode]) -> Seat:
        """That side of a batch, ready for its first move."""

    @abstractmethod
    def play_batch(self, episodes: Sequence[Episode], table: Table) -> dict[int, Outcome]:
        """The outcomes by their episodes' places. After a fault it may leave out the others, to be played anew."""

    def prepare(self, side: Role, source: str, seeds: Sequence[int]) -> Entrant:
        return Entrant(source, "programs" if shares_nothing(source, frozenset(self._names())) else None)

    def referee(self, move: Move) -> MixtureReferee:
        return _CandidateReferee.of(move)

    def situation(self, move: Move) -> tuple[str, Row]:
        return mixture_situation(move)

    def play_all(self, row: Entrant, matches: Sequence[Match], strict: bool) -> list[list[Outcome]]:
        wanted = [
            [[Episode(row, column, seed, seat) for seat in self.seats] for seed in seeds] for column, seeds in matches
        ]
        outcomes: dict[Episode, Outcome] = {}
        for batch in _batches([episode for by_seed in wanted for by_seat in by_seed for episode in by_seat]):
            outcomes |= self._settle(batch, strict)
        return [
            [reduce(from_both_seats, [outcomes[episode] for episode in by_seat]) for by_seat in by_seed]
            for by_seed in wanted
        ]

    def forfeits(self, faults: Sequence[Mapping[int, str]], steps: int) -> dict[int, Outcome]:
        """The outcomes of the episodes in which a side has a fault. Where both have one, the row's counts."""
        return {at: self._forfeit(side, reason, steps) for side in (COLUMN, ROW) for at, reason in faults[side].items()}

    def _forfeit(self, side: int, reason: str, steps: int) -> Outcome:
        cause = Cause.TIMEOUT if reason.startswith(OUT_OF_TIME) else Cause.OTHER
        lowest, highest = self.payoff_range
        if side == ROW:
            return Outcome(lowest, steps, reason, fault=True, cause=cause)
        return Outcome(highest, steps, reason, fault=True, broken=True, cause=cause)

    def _settle(self, episodes: Sequence[Episode], strict: bool) -> dict[Episode, Outcome]:
        """If a process goes down or lacks memory, nobody can tell which episode did it, so they are played apart."""
        outcomes: dict[Episode, Outcome] = {}
        while pending := [episode for episode in episodes if episode not in outcomes]:
            try:
                played = self._play_together(pending, strict)
                doubtful = [episode for episode, outcome in played.items() if outcome.reason == OUT_OF_MEMORY]
            except _WentDown as down:
                if len(pending) == 1 and strict and down.side == ROW:
                    raise down.failure from None
                played = dict.fromkeys(pending, self._forfeit(down.side, down.failure.reason, 0))
                doubtful = pending
            outcomes |= played
            if len(pending) > 1:
                for episode in doubtful:
                    outcomes |= self._settle([episode], strict)
        return outcomes

    def _play_together(self, episodes: Sequence[Episode], strict: bool) -> dict[Episode, Outcome]:
        with ExitStack() as stack:
            seats = [stack.enter_context(closing(self.seat(side, episodes))) for side in SIDES]
            table = Table(seats, self.sandbox, strict)
            stack.callback(table.core.close)
            return {episodes[at]: outcome for at, outcome in self.play_batch(episodes, table).items()}


def _batches(episodes: Sequence[Episode]) -> Iterator[list[Episode]]:
    groups: dict[Hashable, list[Episode]] = {}
    for episode in dict.fromkeys(episodes):
        may_share = episode.row.company and episode.column.company
        groups.setdefault(episode.column.company if may_share else episode, []).append(episode)
    for group in groups.values():
        for first in range(0, len(group), _MOST_AT_ONCE):
            yield group[first : first + _MOST_AT_ONCE]
