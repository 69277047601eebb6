"""The game loop: each side in turn searches for a response to the other's mixture."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from itertools import product, takewhile

from coevo.config.settings import GameSettings
from coevo.errors import Invalid
from coevo.game.archives import Archives
from coevo.game.move import Move
from coevo.game.responses import response_task, retest_front
from coevo.game.selectors import select
from coevo.game.spec import DomainSpec
from coevo.records import Interval, Program, Role, Score
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.search.hooks import NamedMethod
from coevo.search.loop import search
from coevo.search.stalls import rejections, stall
from coevo.search.strategies.registry import new_strategy


@dataclass
class Contender:
    """A side, through all the rounds.

    Attributes:
        population: What its next search starts from. At first that is its seed, and then what it has inherited.
        methods: Those of its searches.
        proposals: All that it has made.
        last_move: The latest that it has made.
        found: What that move's search measured.
    """

    population: Sequence[Program]
    methods: Sequence[NamedMethod]
    proposals: list[Program] = field(default_factory=list)
    last_move: Move | None = None
    found: list[Program] = field(default_factory=list)


class Game:
    """A game that is being played. Making it archives the seeds, and solves the game between them.

    Attributes:
        archives: Its state.
    """

    def __init__(
        self, settings: GameSettings, spec: DomainSpec, sides: Mapping[Role, Contender], workers: Pool, engine: Engine
    ) -> None:
        self._rules = settings.game
        self._spec = spec
        self._sides = sides
        self._workers = workers
        self._engine = engine
        seeds = [sides[side].population[0] for side in self._rules.turns]
        inherited = sum(len(side.population) - 1 for side in sides.values())
        self.archives = Archives(settings, spec, workers, engine.journal, inherited)
        engine.journal.add_programs(seeds, 0)
        for seed in seeds:
            self.archives.add(seed)
        for seed in seeds:
            self.archives.add_companion(seed, 0)
        self.archives.solve(0, self._rules.rows)

    def play(self) -> None:
        """Play all rounds, or until the budget ends. A search that it cuts short still archives its best."""
        turns = product(range(1, self._rules.rounds + 1), self._rules.turns)
        for round, name in takewhile(lambda turn: self._engine.may_search(*turn), turns):
            side = self._sides[name]
            move = self.archives.move(round, name)

            task = response_task(move, side.population, self._spec, self._workers)
            strategy = new_strategy(task.settings, task.objectives)
            found = search(task, strategy, side.methods, self._engine)
            side.population = [program for program in strategy.population if program.valid]
            side.proposals += found[len(task.start) :]

            responses, side.found = self._archive(found, move)
            self.archives.solve(round, name)
            side.last_move = move
            self._announce(move, responses, side.found[len(task.start) :])

    def retest(self) -> None:
        """Store each side's last front as it scores on seeds that selection never saw."""
        self._engine.reporter.stage("scoring the fronts again")
        jobs: dict[str, Future[dict[str, Interval]]] = {}
        for side in self._sides.values():
            if side.last_move:
                jobs |= retest_front(side.last_move, side.found, self._spec, self._workers)
        self._engine.journal.add_facts({"retest": {id: job.result() for id, job in jobs.items()}})

    def stall(self) -> str | None:
        """Why a side got nowhere, if one did."""
        stalls = (stall(side.proposals, self._engine, name) for name, side in self._sides.items())
        return "; ".join(filter(None, stalls)) or None

    def _archive(self, found: Sequence[Program], move: Move) -> tuple[list[Program], list[Program]]:
        """Add the selector's choice to the archive. One that passed the gates by luck, and fails them now, is out.

        Returns:
            Those that have joined; and all that were found, with any such rejections.
        """
        programs = {program.id: program for program in found}
        joined: list[Program] = []
        choosing = True
        while choosing:
            choosing = False
            left = [program for program in programs.values() if program not in joined]
            for program in select(self._spec.load(), left, move.payoffs, self._rules.responses - len(joined)):
                try:
                    is_new = self.archives.add(program)
                except Invalid as rejection:
                    score = replace(Score.rejected(rejection), searched_with=program.score)
                    programs[program.id] = replace(program, score=score)
                    self._engine.journal.add_programs([programs[program.id]], move.round)
                    choosing = True
                    continue
                if is_new:
                    self.archives.add_companion(program, move.round)
                    joined.append(program)
        return joined, list(programs.values())

    def _announce(self, move: Move, responses: Sequence[Program], proposals: Sequence[Program]) -> None:
        side = move.payoffs.side
        if responses:
            first, *others = responses
            joining = f"{first.id} joins ({_scores(first)})"
            if others:
                joining += f" with {len(others)} more"
            news = f"{joining}; {self._standing()}"
        elif proposals and not any(program.valid for program in proposals):
            news = f"stalled with no valid new {side} among {len(proposals)}; {rejections(proposals)}"
        else:
            news = f"no better {side} was found"
        self._engine.reporter.say(f"Round {move.round}/{self._rules.rounds}: {news}")

    def _standing(self) -> str:
        """A symmetric game's value is always a draw, so it tells nothing."""
        position = self.archives.position
        if position.exploitability:
            return f"exploitability {position.exploitability['meta']:.3f}"
        if self._rules.symmetric:
            return f"{sum(map(bool, position.solution.row_weights))} of {len(position.rows)} have weight"
        return f"game value {position.solution.value:.2f}"


def _scores(program: Program) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in program.objectives.items())
