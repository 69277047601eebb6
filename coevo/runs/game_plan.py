"""A [game] experiment: from the checks before it to the evaluation of its mixture."""

from collections.abc import Sequence
from dataclasses import replace

from coevo.config.plugins import label, resolve
from coevo.config.settings import GameSettings
from coevo.errors import BadInput
from coevo.game.archives import Archives
from coevo.game.capabilities import Probes
from coevo.game.evaluation import evaluate, figures, with_baselines
from coevo.game.loop import Contender, Game
from coevo.game.meta_policy import with_sources
from coevo.game.seeds import seed_programs
from coevo.game.selectors import selector_named
from coevo.game.solvers import SOLVERS
from coevo.game.spec import DomainSpec
from coevo.game.suites import held_out, valid_outsider
from coevo.methods.registry import make_methods
from coevo.protocols import MethodSetup
from coevo.records import Program, Role
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.search.hooks import NamedMethod
from coevo.search.operators import check_operators, operators_in_use
from coevo.search.strategies.registry import new_strategy


class GamePlan:
    """A `Plan`. Everything of the user's is tried as it is made, before there is a folder or a call is paid for."""

    notes: Sequence[str] = ()
    asks = False

    def __init__(self, settings: GameSettings, confine: bool, workers: Pool) -> None:
        game = settings.game
        self._settings = settings
        self._workers = workers
        self._spec = DomainSpec.of(settings, confine)
        self.protections = self._spec.protections()
        self._check_plug_ins()
        self._seeds = seed_programs(settings, self._spec)
        self._check_held_out()
        self._methods = {side: self._make_methods(side) for side in game.turns}
        self.methods: Sequence[NamedMethod] = [method for side in game.turns for method in self._methods[side]]
        self.operators: Sequence[str] = [name for side in game.turns for name in operators_in_use(game.search(side))]
        self.proposals = sum(search.planned for _, search in settings.searches())

    def play(self, inherited: Sequence[Program], engine: Engine) -> str | None:
        engine.journal.add_facts({"payoff_range": self._spec.load().payoff_range})
        sides = {
            side: Contender([seed, *(program for program in inherited if program.role == side)], self._methods[side])
            for side, seed in self._seeds.items()
        }
        game = Game(self._settings, self._spec, sides, self._workers, engine)
        game.play()
        game.retest()
        if self._settings.game.held_out_episodes:
            self._evaluate(game.archives, engine)
        return game.stall()

    def _evaluate(self, archives: Archives, engine: Engine) -> None:
        game = self._settings.game
        sources = {row.id: row.source for row in archives.programs[game.rows]}
        mixtures = with_baselines(self._spec, with_sources(archives.position, sources))
        suite = held_out(self._spec, game.held_out)
        rows = evaluate(self._spec, mixtures, suite, range(game.held_out_episodes), self._workers, engine.reporter)
        engine.journal.add_facts({"held_out": rows, "figures": figures(self._spec, mixtures, rows, self._workers)})

    def _check_plug_ins(self) -> None:
        game = self._settings.game
        resolve(game.solver, SOLVERS, "game.solver")
        for name in game.turns:
            side = game.side(name)
            selector_named(side.archive, self._spec.load(), name)
            new_strategy(side.search, game.directions(name))
            check_operators(side.search)

    def _check_held_out(self) -> None:
        """A misspelt name must not wait for the end of the run."""
        game = self._settings.game
        if not (game.held_out and game.held_out_episodes):
            return
        for name, source in held_out(self._spec, game.held_out).items():
            try:
                valid_outsider(self._spec, name, source, [0])
            except BadInput as error:
                raise BadInput(f"game.held_out: {error}") from None

    def _make_methods(self, side: Role) -> list[NamedMethod]:
        game = self._settings.game
        domain = self._spec.load()
        brief = replace(domain.briefs[side], seed=self._seeds[side].source)
        methods = make_methods(MethodSetup(side, brief, game.directions(side), game.search(side), self._settings))
        probing = [method.origin for method in methods if method.origin in ("behaviour", "judge")]
        if probing and not isinstance(domain, Probes):
            raise BadInput(f"search.methods: {probing[0]} looks at steps, and the domain {label(game.domain)} has none")
        return methods
