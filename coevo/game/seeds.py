"""A game's seed programs, and the checks on them before it begins."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coevo.config.files import read_text
from coevo.config.settings import GameSettings, Side
from coevo.errors import BadInput, Invalid
from coevo.game.matches import match, play_as, require_one_whole
from coevo.game.move import Seeds
from coevo.game.spec import DomainSpec
from coevo.records import Brief, Instances, Program, Role, Score, Slot
from coevo.search.operators import PARENTS
from coevo.variation.brief import check_source
from coevo.variation.syntax import entry_function, parse


def seed_programs(settings: GameSettings, spec: DomainSpec) -> dict[Role, Program]:
    """Each side's seed, in the order of their turns. Raises BadInput unless the seeds can play each other."""
    game = settings.game
    episodes = Seeds.of(settings)
    programs = {}
    players = {}
    with spec.using() as domain:
        for name in game.turns:
            side, brief = game.side(name), domain.briefs[name]
            source = read_text(Path(side.seed), f"the seed {name}") if side.seed and not brief.folder else brief.seed
            with _refusing(name, side):
                _check_text(source, brief, side, settings.model.offline)
                players[name] = domain.prepare(name, source, episodes.both)
            programs[name] = Program(Slot(0, name), brief.files(source, name), (), "seed", Score())
        for name in game.sides:
            if not isinstance(players[name], Instances):  # a generator has done all its work
                opponent = match(players[game.opponent_of(name)], episodes.selection)
                with _refusing(name, game.side(name)):
                    require_one_whole(play_as(domain, name, players[name], [opponent], strict=True), domain)
    return programs


def _check_text(source: str, brief: Brief, side: Side, offline: bool) -> None:
    check_source(brief, source)
    if offline and brief.helpers and PARENTS.keys() & side.search.operators:  # typed edits work on that function
        entry_function(parse(source), brief.entry)


@contextmanager
def _refusing(name: Role, side: Side) -> Iterator[None]:
    try:
        yield
    except Invalid as rejection:
        seed = f"{name} {side.seed}" if side.seed else name
        raise BadInput(f"the seed {seed} is invalid: {rejection.reason}") from None
