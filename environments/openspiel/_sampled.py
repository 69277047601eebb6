"""Any game that is too large to be exact. OpenSpiel steps it, and the programs answer one move at a time."""

import pickle
import random
from collections.abc import Mapping, Sequence
from typing import Any

from coevo.errors import Invalid
from coevo.game import DomainSpec
from coevo.records import CRASHED, Outcome
from coevo.sandbox import Controls, Player, unpickle_one

from ._answers import LEGAL, chances, drawn, pack, unpack
from ._base import Dialect
from ._loading import apply, first_seats_payoff, movers
from ._lockstep import ROW, SIDES, Episode, LockstepGame, Table
from ._observing import Observe


class SampledGame(LockstepGame):
    """Both seats of a seed get the same draws for chance, as in duplicate bridge."""

    def __init__(self, spec: DomainSpec, game: Any, dialect: Dialect, observe: Observe) -> None:
        super().__init__(spec, game, dialect)
        self.observe = observe
        self._controls = Controls(self._names, pack, unpack, idle=0, legal=LEGAL)

    def seat(self, side: int, episodes: Sequence[Episode]) -> Player:
        sources = [episode.player(side).source for episode in episodes]
        seeds = [episode.secret(side) for episode in episodes]
        return Player(self.sandbox, self._controls, sources, seeds, pickle.loads)

    def play_batch(self, episodes: Sequence[Episode], table: Table) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        playouts = {at: _Playout(self.game, episode) for at, episode in enumerate(episodes)}
        steps = 0
        while True:
            outcomes |= {at: Outcome(playout.payoff, steps) for at, playout in playouts.items() if playout.is_over}
            playouts = {at: playout for at, playout in playouts.items() if at not in outcomes}
            if not playouts:
                return outcomes
            outcomes |= self.forfeits([self._choose(side, playouts, table) for side in SIDES], steps)
            playouts = {at: playout for at, playout in playouts.items() if at not in outcomes}
            for playout in playouts.values():
                playout.advance()
            steps += 1

    def member(self, source: str, seat: int, seed: int) -> "_Stepped":
        return _Stepped(self, Player(self.sandbox, self._controls, [source], [seed], unpickle_one), seat)

    def _choose(self, side: int, playouts: Mapping[int, "_Playout"], table: Table) -> dict[int, str]:
        """Have a side choose wherever it is to move. Returns its faults."""
        live = [at for at, playout in playouts.items() if playout.seats[side] in playout.movers]
        if not live:
            return {}
        observations = [self.observe(playouts[at].state, playouts[at].seats[side]) for at in live]
        answers, faults = table.ask(side, pickle.dumps((live, observations)), live)
        for at, observation, answer in zip(live, observations, answers, strict=True):
            try:
                probabilities = chances(answer, observation["legal_actions"], self.game.num_distinct_actions())
            except ValueError as error:
                faults.setdefault(at, str(error))
            else:
                playouts[at].choose(side, probabilities)
        return faults


class _Playout:
    """One episode under way. Between calls it is never chance's turn.

    Attributes:
        state: The `pyspiel.State`.
        seats: By side.
        movers: The seats that are to move.
    """

    def __init__(self, game: Any, episode: Episode) -> None:
        self.state = game.new_initial_state()
        self.seats = (episode.seat, 1 - episode.seat)
        self.movers: list[int] = []
        self._chance = random.Random(f"chance {episode.seed}")
        self._draws = random.Random(episode.secret("draws"))
        self._actions: dict[int, int] = {}
        self._pass_chance()

    @property
    def is_over(self) -> bool:
        return bool(self.state.is_terminal())

    @property
    def payoff(self) -> float:
        """The row's, once it is over."""
        payoff = first_seats_payoff(self.state)
        return payoff if self.seats[ROW] == 0 else 0.0 - payoff

    def choose(self, side: int, probabilities: Mapping[int, float]) -> None:
        self._actions[self.seats[side]] = drawn(probabilities, self._draws.random())

    def advance(self) -> None:
        """Play what has been chosen."""
        apply(self.state, self._actions)
        self._actions = {}
        self._pass_chance()

    def _pass_chance(self) -> None:
        while self.state.is_chance_node():
            self.state.apply_action(drawn(dict(self.state.chance_outcomes()), self._chance.random()))
        self.movers = [] if self.is_over else movers(self.state)


class _Stepped:
    """A `Member`."""

    def __init__(self, domain: SampledGame, player: Player, seat: int) -> None:
        self._domain = domain
        self._player = player
        self._seat = seat

    def probabilities(self, state: Any) -> Mapping[int, float]:
        observation = self._domain.observe(state, self._seat)
        [answer], faults = self._player.act(pickle.dumps(observation), [0])
        if faults:
            raise Invalid(faults[0], CRASHED)
        try:
            return chances(answer, observation["legal_actions"], self._domain.game.num_distinct_actions())
        except ValueError as error:
            raise Invalid(str(error), CRASHED) from None

    def close(self) -> None:
        self._player.close()
