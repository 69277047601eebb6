"""Throws of rock-paper-scissors per CPU second: two confined programs against a plain `pyspiel` loop, in turn.

The loop's two Python bots play the same two strategies, with no more work than they need. Our side counts the trusted
process, the fork server and every child, but not the fork server's start-up.
"""

import os
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import psutil
import pyspiel

from coevo.game import DomainSpec

GAME = "repeated_game(stage_game=matrix_rps(),num_repetitions=1000)"
MATCHES = 200
AT_ONCE = (1, 12, 32, 100, 128)  # a search of `rrps` has 12, a cell 32 by default, an evaluation 100; 128 is the most
REPEATS = 5
BEAT_THE_LAST = """
def act(obs):
    theirs = obs["theirs"]
    return (theirs[-1] + 1) % 3 if theirs else 0
"""
BEAT_THE_COMMONEST = """
counts = [0, 0, 0]
def act(obs):
    if obs["theirs"]:
        counts[obs["theirs"][-1]] += 1
    return (counts.index(max(counts)) + 1) % 3
"""


class Bot(pyspiel.Bot):
    def __init__(self, seat: int) -> None:
        super().__init__()
        self.other = 1 - seat
        self.last = -1
        self.counts = [0, 0, 0]


class BeatTheLast(Bot):
    def inform_actions(self, state: Any, actions: list[int]) -> None:
        self.last = actions[self.other]

    def step(self, state: Any) -> int:
        return (self.last + 1) % 3


class BeatTheCommonest(Bot):
    def inform_actions(self, state: Any, actions: list[int]) -> None:
        self.counts[actions[self.other]] += 1

    def step(self, state: Any) -> int:
        return (self.counts.index(max(self.counts)) + 1) % 3


def plain_loop() -> list[float]:
    game = pyspiel.load_game(GAME)
    payoffs = []
    for _ in range(MATCHES):
        first, second = BeatTheLast(0), BeatTheCommonest(1)
        state = game.new_initial_state()
        while not state.is_terminal():
            actions = [first.step(state), second.step(state)]
            first.inform_actions(state, actions)
            second.inform_actions(state, actions)
            state.apply_actions(actions)
        payoffs.append(state.returns()[0])
    return payoffs


def confined(domain: Any, at_once: int) -> list[float]:
    first, second = (domain.prepare("policy", source, ()) for source in (BEAT_THE_LAST, BEAT_THE_COMMONEST))
    batches = [range(at_once)] * min(10, MATCHES // at_once)
    return [outcome.payoff for seeds in batches for outcome in domain.play(first, second, seeds)]


def cpu_seconds() -> float:
    """Of this process, and of the fork server with the children that it has seen end."""
    return sum(os.times()[:2]) + sum(sum(server.cpu_times()[:4]) for server in psutil.Process().children())


def rate(work: Callable[[], list[float]], payoff: float) -> float:
    before = cpu_seconds()
    payoffs = work()
    seconds = cpu_seconds() - before
    if set(payoffs) != {payoff}:
        raise SystemExit("the matches ended differently, so the rates would not compare")
    return 1000 * len(payoffs) / seconds


def main() -> None:
    domain = DomainSpec("openspiel", options={"game": GAME}).load()
    payoff = confined(domain, 1)[0]
    ratios: dict[int, list[float]] = {at_once: [] for at_once in AT_ONCE}
    for _ in range(REPEATS):
        theirs = rate(plain_loop, payoff)
        ours = {at_once: rate(partial(confined, domain, at_once), payoff) for at_once in AT_ONCE}
        print(f"pyspiel {theirs:,.0f}, coevo {', '.join(f'{each:,.0f}' for each in ours.values())} throws a CPU second")
        for at_once in AT_ONCE:
            ratios[at_once].append(ours[at_once] / theirs)
    for at_once, measured in ratios.items():
        print(f"{at_once} matches at once: median {statistics.median(measured):.2f}x")


if __name__ == "__main__":
    main()
