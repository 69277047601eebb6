"""The domain `duel`: the user's `play(a, b, seed)` between two confined programs."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from coevo.config import module_of, read_text
from coevo.errors import BadInput
from coevo.game import DomainSpec
from coevo.records import Brief, Outcome, Role, Row
from coevo.tasks import classes_of, names_used

from ._referee import POLICY, Referee

_NEEDS = (
    "duel needs game.options.play (a .py file that defines `play(a, b, seed)`), game.options.payoff_range and "
    "game.policy.seed; `coevo new DIR --from bidding` gives an example"
)


class Duel:
    """Your own game in one function, `play(a, b, seed)`, between two programs."""

    sides = (POLICY,)
    defaults: ClassVar[Row] = {POLICY: {"parents": "mixture"}}

    def __init__(self, spec: DomainSpec) -> None:
        spec.accept(("play", "payoff_range", "description"))
        file = spec.options.get("play")
        seed_file = spec.side(POLICY).seed
        if not (isinstance(file, str) and file.endswith(".py") and seed_file and "payoff_range" in spec.options):
            raise BadInput(_NEEDS)
        if not seed_file.endswith(".py"):
            raise BadInput(f"game.policy.seed: a duel's program is one Python file, not {seed_file}")
        self.payoff_range = _range_of(spec.options["payoff_range"])
        seed = read_text(Path(seed_file), "the seed policy")
        interface = frozenset(names_used(Path(file), {Path(seed_file)}))
        brief = Brief(_rules(spec.options, file), seed, interface=interface)
        self.briefs = {POLICY: brief}
        self.sandbox = spec.sandboxes(["coevo.sandbox.guest"])[POLICY]
        classes = classes_of(brief, f"the seed policy {seed_file}")
        self._referee = Referee(_play_in(file), file, self.payoff_range, self.sandbox, seed, classes)

    def prepare(self, side: Role, source: str, seeds: Sequence[int]) -> str:
        return source

    def play(self, row: str, column: str, seeds: Sequence[int]) -> list[Outcome]:
        return [self._referee.episode(row, column, seed) for seed in seeds]


def _range_of(given: object) -> tuple[float, float]:
    match given:
        case [int() | float() as lowest, int() | float() as highest] if 0 < highest - lowest < math.inf:
            return float(lowest), float(highest)
    raise BadInput(f"game.options.payoff_range must be two finite numbers, the lower first, not {given!r}")


def _play_in(file: str) -> Callable[..., Any]:
    play: Callable[..., Any] | None = getattr(module_of(file, "game.options.play"), "play", None)
    if not callable(play):
        raise BadInput(f"game.options.play: {file} must define `play(a, b, seed)`, which returns the payoff of `a`")
    return play


def _rules(options: Mapping[str, Any], file: str) -> str:
    """Without a description, the model reads the rules from their code."""
    description = options.get("description", "")
    if not isinstance(description, str):
        raise BadInput("game.options.description must be text")
    if not description:
        code = read_text(Path(file), "game.options.play: the file").strip()
        description = f"Write a player for this game. `play` returns the payoff of `a`.\n\n````python\n{code}\n````"
    seats = "Your program plays both seats, in separate games. An exception or an illegal answer forfeits the game."
    return f"{description.strip()}\n\n{seats}"
