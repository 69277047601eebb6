"""Checks before a game begins."""

from pathlib import Path

from coevo.config.files import read_text
from coevo.config.plugins import resolve
from coevo.config.settings import GameSettings
from coevo.errors import BadInput, Invalid
from coevo.game import evaluation, jobs
from coevo.game.domain import Play
from coevo.game.equilibrium import SOLVERS
from coevo.game.spec import DomainSpec
from coevo.game.table import seeds_of
from coevo.records import ROLES, Program, Role, Score, Slot
from coevo.search import operators
from coevo.variation.brief import check_source
from coevo.variation.syntax import entry_function, parse


def prepare(settings: GameSettings, spec: DomainSpec) -> dict[Role, Program]:
    """The seed programs. Everything of the user's is tried here, before a folder is made or a call is paid for."""
    game, domain = settings.game, spec.load()
    domain.sandbox.check()
    resolve(game.solver, SOLVERS, "game.solver")
    seeds: dict[Role, Program] = {}
    episodes = seeds_of(settings)
    for role in ROLES:
        side, brief = game.side(role), domain.briefs[role]
        operators.check(side.search, game.directions(role))
        source = read_text(Path(side.seed), f"the seed {role}") if side.seed and not brief.folder else brief.seed
        try:
            check_source(brief, source)
            if settings.model.offline and brief.helpers and operators.PARENTS.keys() & side.search.operators:
                entry_function(parse(source), brief.entry)
            if role == "environment":
                levels = domain.admit(source, [*episodes.selection, *episodes.payoff]).levels
            else:
                jobs.play_gated(domain, source, list(zip(episodes.selection, levels, strict=False)), Play(strict=True))
        except Invalid as rejection:
            raise BadInput(
                f"the seed {role}{f' {side.seed}' if side.seed else ''} is invalid: {rejection.reason}"
            ) from None
        seeds[role] = Program(Slot(0, role), brief.files(source, role), (), "seed", Score())
    if game.held_out and game.held_out_episodes:  # a misspelt name must not wait for the end of the run
        for name, text in evaluation.held_out(spec, game.held_out).items():
            try:
                evaluation.levels_of(domain, name, text, [0])
            except BadInput as error:
                raise BadInput(f"game.held_out: {error}") from None
    return seeds
