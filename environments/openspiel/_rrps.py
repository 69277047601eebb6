"""Repeated rock-paper-scissors, with the benchmark of Lanctot et al. (arXiv 2303.03196) as its held-out suite."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from coevo.errors import Invalid
from coevo.game import DomainSpec
from coevo.records import CRASHED, Outcome
from coevo.sandbox import Controls, Player

from ._base import RANDOM, Dialect
from ._bots import Bots, bot_names
from ._lockstep import COLUMN, ROW, Entrant, Episode, LockstepGame, Seat, Table
from ._throw_wire import GAINS, SWAPPED, Matches, checked, paired

_BOTS = "bots"  # their company
_LEGAL = "0, 1 or 2, or three probabilities"


def is_rrps(game: Any) -> bool:
    """Whether a `pyspiel.Game` is this one, with any number of throws."""
    if game.get_type().short_name != "repeated_game":
        return False
    return bool(game.get_parameters()["stage_game"]["name"] == "matrix_rps")


class RepeatedThrows(LockstepGame):
    """The two seats are alike, so a seed is one match. It is also a `Benchmark`.

    Throws are scored here, a whole batch at once, which is several times quicker than stepping OpenSpiel's states.
    """

    seats = (0,)

    def __init__(self, spec: DomainSpec, game: Any, dialect: Dialect) -> None:
        super().__init__(spec, game, dialect)
        self.held_out = bot_names()
        self._throws: int = game.max_game_length()

    def outside(self, name: str, seeds: Sequence[int], source: str | None) -> Any:
        if source is None and name in (*self.held_out, RANDOM):
            return Entrant("randbot" if name == RANDOM else name, _BOTS)
        return super().outside(name, seeds, source)

    def seat(self, side: int, episodes: Sequence[Episode]) -> Seat:
        sources = [episode.player(side).source for episode in episodes]
        seeds = [episode.secret(side) for episode in episodes]
        if episodes[0].player(side).company == _BOTS:
            return Bots(self.game, sources, seeds)
        return self._player(sources, seeds)

    def play_batch(self, episodes: Sequence[Episode], table: Table) -> dict[int, Outcome]:
        live = range(len(episodes))
        pairs = b""
        played = bytearray()
        for throw in range(self._throws):
            ours, our_faults = table.ask(ROW, pairs, live)
            theirs, their_faults = table.ask(COLUMN, pairs.translate(SWAPPED), live)
            if our_faults or their_faults:
                return self.forfeits([our_faults, their_faults], throw)
            pairs = paired(bytes(ours), bytes(theirs))
            played += pairs
        payoffs = np.take(GAINS, np.frombuffer(played, np.uint8)).reshape(self._throws, len(episodes)).sum(axis=0)
        return {at: Outcome(float(payoff), self._throws) for at, payoff in enumerate(payoffs)}

    def figures(self, payoffs: Mapping[str, float]) -> dict[str, float]:
        """The benchmark's, which are defined only over all its bots."""
        if not payoffs.keys() >= set(self.held_out):
            return {}
        returns = [payoffs[name] for name in self.held_out]
        mean = fmean(returns)
        exploitability = 0.0 - min(returns)
        return {"population_return": mean, "exploitability": exploitability, "aggregate": mean - exploitability}

    def member(self, source: str, seat: int, seed: int) -> "_Thrower":
        return _Thrower(self._player([source], [seed]), seat)

    def _player(self, sources: Sequence[str], seeds: Sequence[int]) -> Player:
        matches = Matches(seeds)
        controls = Controls(self._names, matches.pack, checked, idle=0, legal=_LEGAL)
        return Player(self.sandbox, controls, sources, seeds, matches.observe)


class _Thrower:
    """A `Member` that draws its throws itself. If it joins a match late, it is first shown what it has missed."""

    def __init__(self, player: Player, seat: int) -> None:
        self._player = player
        self._seat = seat
        self._throws: list[int] = []

    def probabilities(self, state: Any) -> Mapping[int, float]:
        history = state.history()
        mine, theirs = history[self._seat :: 2], history[1 - self._seat :: 2]
        for throw in range(len(self._throws), len(mine) + 1):
            pair = bytes([3 * mine[throw - 1] + theirs[throw - 1]]) if throw else b""
            [answer], faults = self._player.act(pair, [0])
            if faults:
                raise Invalid(faults[0], CRASHED)
            self._throws.append(answer)
        return {self._throws[len(mine)]: 1.0}

    def close(self) -> None:
        self._player.close()
