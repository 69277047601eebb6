"""A small game in sequence form, where payoffs and best responses are exact.

A sequence is one action at one information state, which stands for all of that seat's actions up to it. Sequence 0 is
the empty one. A plan gives each sequence the probability that its seat plays all of it, for both seats at once. A
mixture's plan is the weighted mean of its members' plans.
"""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ._loading import apply, first_seats_payoff, movers

Array = NDArray[np.float64]
MOST_HISTORIES = 100_000
_MOST_MOVES = 100  # in an episode; a longer game is not walked at all
_TOLERANCE = 1e-9


class Decision(NamedTuple):
    """An information state.

    Attributes:
        seat: Whose it is.
        state: One of the `pyspiel.State`s in it.
        legal: Its actions.
        parent: The sequence that leads to it.
        first: The sequence of its first action. The others follow.
    """

    seat: int
    state: Any
    legal: list[int]
    parent: int
    first: int

    @property
    def sequences(self) -> slice:
        return slice(self.first, self.first + len(self.legal))


class Forgetful(Exception):
    """A seat can reach one information state by two of its sequences, so plans do not describe the game."""


def tree_of(game: Any) -> "Tree | None":
    """A game's tree, if it is small and its information states have perfect recall."""
    if not game.get_type().provides_information_state_string or game.max_game_length() > _MOST_MOVES:
        return None
    if any(islice(_histories(game.new_initial_state()), MOST_HISTORIES, None)):
        return None
    try:
        return Tree(game)
    except Forgetful:
        return None


class Tree:
    """Use `tree_of`.

    Attributes:
        decisions: By seat and information state string. Each comes after the one that its parent belongs to.
        size: The number of sequences.
    """

    def __init__(self, game: Any) -> None:
        self.decisions: dict[tuple[int, str], Decision] = {}
        self.size = 1
        firsts, seconds, payoffs = zip(*self._ends(game.new_initial_state(), [0, 0], 1.0), strict=True)
        in_the_first_seat = csr_array((payoffs, (firsts, seconds)), shape=(self.size, self.size))
        self._in_both_seats = (in_the_first_seat - in_the_first_seat.T) / 2
        self._firsts = np.array([decision.first for decision in self.decisions.values()])
        self._parents = np.array([decision.parent for decision in self.decisions.values()])

    def gains(self, plans: Array) -> Array:
        """What each sequence earns against a plan, or against each column of plans.

        Its product with another plan is that one's payoff, as the mean of the two seats.
        """
        return np.asarray(self._in_both_seats @ plans)

    def exploitability(self, plans: Array) -> Array:
        """For each column of plans, the payoff of a best response. That is half of NashConv."""
        values = self.gains(plans)
        for decision in reversed(self.decisions.values()):
            values[decision.parent] += values[decision.sequences].max(axis=0)
        return np.asarray(np.maximum(values[0], 0.0))

    def is_plan(self, numbers: Array) -> bool:
        """Whether some policy plays the sequences with these probabilities."""
        if numbers.shape != (self.size,) or numbers[0] != 1 or not ((numbers >= 0) & (numbers <= 1)).all():
            return False
        leaving = np.add.reduceat(numbers, self._firsts)
        return bool(np.abs(leaving - numbers[self._parents]).max() < _TOLERANCE)

    def probabilities(self, plan: Array, seat: int, information: str) -> dict[int, float]:
        """By action, at an information state. Where the plan never gets to, they are equal."""
        decision = self.decisions[seat, information]
        weights = plan[decision.sequences]
        if not weights.any():
            weights = np.ones(len(decision.legal))
        return dict(zip(decision.legal, (weights / weights.sum()).tolist(), strict=True))

    def _ends(self, state: Any, sequences: list[int], chance: float) -> Iterator[tuple[int, int, float]]:
        """For each end of the game below a state: both seats' sequences, and the payoff times chance's share."""
        if state.is_terminal():
            yield sequences[0], sequences[1], chance * first_seats_payoff(state)
        elif state.is_chance_node():
            for outcome, probability in state.chance_outcomes():
                yield from self._ends(state.child(outcome), sequences, chance * probability)
        else:
            decisions = {seat: self._decision(state, seat, sequences[seat]) for seat in movers(state)}
            for child, actions in _moves(state):
                onward = list(sequences)
                for seat, decision in decisions.items():
                    onward[seat] = decision.first + decision.legal.index(actions[seat])
                yield from self._ends(child, onward, chance)

    def _decision(self, state: Any, seat: int, parent: int) -> Decision:
        key = (seat, state.information_state_string(seat))
        legal = state.legal_actions(seat)
        if key not in self.decisions:
            self.decisions[key] = Decision(seat, state, legal, parent, self.size)
            self.size += len(legal)
        decision = self.decisions[key]
        if (decision.parent, decision.legal) != (parent, legal):
            raise Forgetful
        return decision


def _moves(state: Any) -> Iterator[tuple[Any, dict[int, int]]]:
    """Each state that the seats can move to, with their actions."""
    seats = movers(state)
    for choice in product(*map(state.legal_actions, seats)):
        actions = dict(zip(seats, choice, strict=True))
        child = state.clone()
        apply(child, actions)
        yield child, actions


def _histories(state: Any) -> Iterator[bool]:
    """True for each history from a state on."""
    yield True
    if not state.is_terminal():
        for action in state.legal_actions():  # where both seats move, these stand for pairs of actions
            yield from _histories(state.child(action))
