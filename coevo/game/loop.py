"""The co-evolution round."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from coevo.config.settings import EnvironmentSide, GameSettings, PolicySide
from coevo.errors import Invalid
from coevo.game.choice import choose
from coevo.game.responses import Responses
from coevo.game.spec import DomainSpec
from coevo.game.table import Table
from coevo.records import ROLES, Program, Role, Score, Slot
from coevo.sandbox.workers import Pool
from coevo.search.engine import Engine
from coevo.search.front import front
from coevo.search.loop import search
from coevo.search.method import Method
from coevo.search.operators import new_strategy
from coevo.search.past import SEARCHED_WITH
from coevo.search.stalls import rejections, stall
from coevo.search.strategies import FixedParent
from coevo.tasks.task import Task


def play(
    settings: GameSettings,
    spec: DomainSpec,
    seeds: Mapping[Role, Program],
    inherited: Sequence[Program],
    methods: Mapping[Role, Sequence[Method]],
    workers: Pool,
    engine: Engine,
) -> str | None:
    """Play all rounds, or until the budget ends; a search that it cuts short still archives its best.

    Returns why a side stalled, if one did.
    """
    game, table = settings.game, Table(settings, spec, workers, engine.store, engine.past.cells)
    responses = Responses(settings, spec, table, workers)
    populations: dict[Role, Sequence[Program]] = {
        role: [seeds[role], *(program for program in inherited if program.role == role)] for role in ROLES
    }
    latest: dict[Role, list[Program]] = {}
    proposed: dict[Role, list[Program]] = {role: [] for role in ROLES}
    engine.store.add_programs(list(seeds.values()), 0)
    for role in ROLES:
        table.add(seeds[role])
    table.add_witness(seeds["environment"], 0, len(inherited))
    table.solve(0, "policy")

    for round, role in product(range(1, game.rounds + 1), ROLES):
        if not _may_move(round, role, engine):
            break
        side, task = game.side(role), responses.task(round, role)
        evolving = side.parents == "population"
        strategy = new_strategy(side.search, task.objectives) if evolving else FixedParent(task.objectives, 1)
        start = _start(side.parents, populations[role], table, role)
        measured = search(task, start, table.archives[role], strategy, methods[role], game.search(round, role), engine)
        latest[role] = measured
        proposed[role] += measured[len(start) :]
        populations[role] = [program for program in strategy.population if program.valid]
        best = _archive(measured, side, task, table, engine)
        if best and role == "environment":
            table.add_witness(best, round, len(inherited))
        table.solve(round, role)
        engine.reporter.say(f"Round {round}/{game.rounds}: {_news(role, best, measured[len(start) :], table)}")

    engine.reporter.stage("scoring the fronts again")
    jobs = {p.id: responses.retest(p) for role in latest for p in front(latest[role], game.directions(role))}
    engine.store.set(retest={id: job.result() for id, job in jobs.items()})
    return "; ".join(filter(None, (stall(proposed[role], engine.calls.offline, role) for role in ROLES))) or None


def _may_move(round: int, role: Role, engine: Engine) -> bool:
    return engine.past.began(round, role) or (not engine.refusal and any(engine.allow([Slot(round, role, 1)])))


def _start(parents: str, population: Sequence[Program], table: Table, role: Role) -> list[Program]:
    archive = table.archives[role]
    if parents != "population":
        return [{"newest": archive[-1], "best": table.best(role), "seed": archive[0]}[parents]]
    # NSGA-II may have crowded out the programs that the game relies on, and a response should have to beat them.
    unique = {program.id: program for program in [*population, archive[-1], table.best(role)]}
    return sorted(unique.values(), key=lambda program: program.slot)


def _archive(
    measured: list[Program], side: EnvironmentSide | PolicySide, task: Task, table: Table, engine: Engine
) -> Program | None:
    """Add the side's choice to its archive. A generator that passed the gates by luck and fails them now is out."""
    while best := choose(measured, {program.id for program in table.archives[task.role]}, side, task.objectives):
        try:
            table.add(best)
            return best
        except Invalid as rejection:
            rejected = replace(
                best,
                score=Score(
                    reason=rejection.reason, violation=rejection.violation, metrics={SEARCHED_WITH: vars(best.score)}
                ),
            )
            measured[measured.index(best)] = rejected
            engine.store.add_programs([rejected], task.round)
    return None


def _news(role: Role, best: Program | None, proposals: Sequence[Program], table: Table) -> str:
    if best:
        scores = ", ".join(f"{name} {value:.3g}" for name, value in best.objectives.items())
        return f"{best.id} joins ({scores}); game value {table.solution.value:.2f}"
    if not proposals or any(program.valid for program in proposals):
        return f"no better {role} was found"
    return f"stalled with no valid new {role} among {len(proposals)}; {rejections(proposals)}"
