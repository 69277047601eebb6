"""Domains with no levels: a game with sides of its own, and a symmetric one. Both have real-valued payoffs."""

from collections.abc import Sequence
from pathlib import Path

from coevo import Invalid
from coevo.game import DomainSpec
from coevo.protocols import Brief, Outcome

SMALL_TOY = {
    "game.rounds": 3,
    "game.episodes": 2,
    "game.selection_episodes": 2,
    "game.held_out_episodes": 2,
    "search.offspring": 6,
    "search.generations": 1,
    "output.figures": False,
    "output.report": False,
}


def choosing(number):
    return f"def choose(seed):\n    return {number}\n"


class Hiding:
    """A seeker is paid 5, less its distance from the hider on a line from 0 to 10."""

    sides = ("seeker", "hider")
    payoff_range = (-5, 5)

    def __init__(self, spec: DomainSpec) -> None:
        self.spec = spec
        rules = "`choose(seed)` returns a number from 0 to 10."
        self.briefs = {side: Brief(rules, choosing(2.0 + at), "choose") for at, side in enumerate(self.sides)}

    def prepare(self, side: str, source: str, seeds: Sequence[int]) -> str:
        return source

    def play(self, row: str, column: str, seeds: Sequence[int]) -> list[Outcome]:
        return [self.episode(row, column, seed) for seed in seeds]

    def episode(self, row, column, seed):
        try:
            ours = self.choice(self.sides[0], row, seed)
        except Invalid as fault:
            return Outcome(self.payoff_range[0], reason=fault.reason, fault=True)
        try:
            theirs = self.choice(self.sides[-1], column, seed)
        except Invalid as fault:
            return Outcome(self.payoff_range[1], reason=fault.reason, fault=True, broken=True)
        return Outcome(self.payoff(ours, theirs))

    def choice(self, side, source, seed):
        with self.spec.confined(side, source, seed) as program:
            number = program.choose(seed)
        if not (isinstance(number, int | float) and 0 <= number <= 10):
            raise Invalid("`choose` must return a number from 0 to 10")
        return number

    def payoff(self, ours, theirs):
        return 5 - abs(ours - theirs)


class Outbidding(Hiding):
    """The nearer bid to 7 wins by the difference. The first seat gets 1 on top, so both seats must be played."""

    sides = ("bidder",)
    payoff_range = (-8, 8)
    held_out = ("timid", "exact")

    def payoff(self, ours, theirs):
        return 1 + abs(theirs - 7) - abs(ours - 7)

    def outside(self, name, seeds, source):
        return source or choosing({"timid": 1, "exact": 7}[name])


def experiment(folder, domain):
    """An experiment's file for one of these classes, by its name."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "toy_games.py").write_text(Path(__file__).read_text())
    (folder / "experiment.toml").write_text(f'[game]\ndomain = "toy_games.py:{domain}"\n')
    return folder / "experiment.toml"
