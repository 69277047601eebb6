"""A side's response to the other's mixture, as an ordinary search task."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from coevo.config.settings import Search
from coevo.game import jobs
from coevo.game.capabilities import Referee, Referees
from coevo.game.move import Move
from coevo.game.referee import MixtureReferee
from coevo.game.spec import DomainSpec
from coevo.protocols import Domain, Probe
from coevo.records import Interval, Program, Row, Score
from coevo.sandbox.workers import Pool
from coevo.search.front import pareto_front
from coevo.search.task import Task
from coevo.tasks import probes
from coevo.variation.llm.templates import render, templates


def response_task(move: Move, population: Sequence[Program], spec: DomainSpec, workers: Pool) -> Task:
    """The search of one move.

    Args:
        move: The game as it stands.
        population: The survivors of the side's last search, or at first its seed and what it has inherited.
        spec: The domain.
        workers: Where programs are measured.
    """
    domain = spec.load()
    payoffs = move.payoffs
    referee = _referee(domain, move)
    settings = move.settings.game.search(payoffs.side, move.round)

    def measure(_: str, source: str, new: bool) -> Future[Score]:
        return workers.submit(jobs.measure, spec, referee, list(payoffs.objectives), source, new)

    def probe(kind: Probe, program: Program) -> Future[Any]:
        return workers.submit(jobs.probe, spec, referee, kind, program.source)

    return Task(
        round=move.round,
        role=payoffs.side,
        brief=replace(domain.briefs[payoffs.side], seed=payoffs.archive[0].source),
        objectives=payoffs.objectives,
        situation=_situation(domain, move, settings),
        settings=settings,
        start=_start(move, population),
        measure=measure,
        probe=probe,
        call=partial(workers.submit, probes.apply, spec.limits, spec.confine),
        workers=workers.count,
        relative="diversity" in payoffs.objectives,
        known=payoffs.archive,
        label=f"round {move.round}, {payoffs.side}, ",
    )


def retest_front(
    move: Move, found: Sequence[Program], spec: DomainSpec, workers: Pool
) -> dict[str, Future[dict[str, Interval]]]:
    """Start measuring a move's Pareto front again, on the payoff seeds, which selection never saw. By program."""
    referee = _referee(spec.load(), replace(move, retest=True))
    objectives = move.payoffs.objectives
    return {
        program.id: workers.submit(jobs.estimate, spec, referee, list(objectives), program.source)
        for program in pareto_front(found, objectives)
    }


def _referee(domain: Domain, move: Move) -> Referee:
    return domain.referee(move) if isinstance(domain, Referees) else MixtureReferee.of(move)


def _situation(domain: Domain, move: Move, settings: Search) -> str:
    """A side that only ever writes afresh from its seed is a blind baseline, and is told nothing of the game."""
    if move.payoffs.settings.parents == "seed" and list(settings.operators) == ["initialise"]:
        return ""
    template, facts = domain.situation(move) if isinstance(domain, Referees) else mixture_situation(move)
    return render(templates(settings.prompts), template, objectives=move.payoffs.objectives, **facts).strip()


def mixture_situation(move: Move, episode: str = "") -> tuple[str, Row]:
    """The template that tells a model of the mixture that it has to answer, and its variables.

    Args:
        move: The game as it stands.
        episode: If given, a text that shows the likeliest opponent at play.
    """
    payoffs = move.payoffs
    weighted = zip(payoffs.opponents, payoffs.weights, strict=True)
    mixture = sorted(((program, weight) for program, weight in weighted if weight), key=lambda pair: -pair[1])
    facts = {"mixture": mixture, "payoff_range": payoffs.payoff_range, "room": move.room, "episode": episode}
    return "game_situation", facts


def _start(move: Move, population: Sequence[Program]) -> list[Program]:
    archive = move.payoffs.archive
    match move.payoffs.settings.parents:
        case "newest":
            return [archive[-1]]
        case "best":
            return [move.leader]
        case "seed":
            return [archive[0]]
    # NSGA-II may have crowded out the programs that the game relies on, and a response should have to beat them.
    start = [*population, archive[-1], move.leader]
    if move.payoffs.settings.parents == "mixture":
        start += move.members[: move.payoffs.settings.search.population]
    unique = {program.id: program for program in start}
    return sorted(unique.values(), key=lambda program: program.slot)
