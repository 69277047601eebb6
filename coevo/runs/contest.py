"""Promotion's contest: measuring the live program and the champion on the same held-out seeds."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from coevo.config import secrets
from coevo.config.settings import GameSettings, TaskSettings
from coevo.errors import BadInput, OutOfBudget
from coevo.game import jobs
from coevo.game.capabilities import Match
from coevo.game.spec import DomainSpec
from coevo.game.suites import held_out, valid_outsider
from coevo.models.ensemble import connect
from coevo.records import FINAL, Outcome, Score
from coevo.runs import snapshot
from coevo.runs.execution import start_engine
from coevo.runs.journal import ResumedJournal
from coevo.runs.progress import Display
from coevo.runs.sealing import require_unsealed
from coevo.runs.store import Store
from coevo.sandbox.workers import Workers
from coevo.search.answering import submitter
from coevo.search.engine import Engine
from coevo.tasks.measuring import measure_once, survey
from coevo.tasks.seeds import Seed
from coevo.tasks.spec import TaskSpec

_FEWEST_SEEDS = 10
_DEFAULT_EPISODES = 100  # for a game that had no held-out evaluation of its own


class Contest(NamedTuple):
    """Who meets, and how they are run.

    Attributes:
        live: The program that is in use.
        champion_id: The id in the run, to which any model calls are booked.
        champion_source: The live program as it would become.
        confine: Whether they run in the sandbox.
        workers: How many processes measure them.
    """

    live: Seed
    champion_id: str
    champion_source: str
    confine: bool
    workers: int


def task_scores(
    contest: Contest, settings: TaskSettings, folder: Path, display: Display
) -> tuple[list[Score], list[Score]]:
    """The live program's scores and the champion's, seed by seed, on a task's held-out split.

    If the evaluator asks the model, the replies that the run in `folder` has paid for are used again, and new ones are
    stored there.

    Raises:
        BadInput: The evaluator has no held-out split, or the budget ends first.
    """
    spec = _with_live_files(TaskSpec.of(settings, contest.confine), settings, contest.live)
    with ExitStack() as stack:
        pool = stack.enter_context(Workers(contest.workers, secrets.variables(settings.model)))
        parameters = pool.submit(survey, spec).result().takes
        if "split" not in parameters:
            raise BadInput("promotion needs held-out cases, and the task's `evaluate` has no parameter `split`")
        engine = stack.enter_context(_engine(settings, folder, display)) if "ask" in parameters else None
        submit = submitter(pool, engine)
        of_live = []
        of_champion = []
        for seed in range(max(_FEWEST_SEEDS, settings.task.retests)):
            of_live.append(submit("program-seed" + FINAL, measure_once, spec, contest.live.source, seed, "held-out"))
            of_champion.append(
                submit(contest.champion_id + FINAL, measure_once, spec, contest.champion_source, seed, "held-out")
            )
        try:
            return [job.result() for job in of_live], [job.result() for job in of_champion]
        except OutOfBudget as error:
            raise BadInput(f"{error} before the comparison was done; raise it with --set") from None


def game_scores(contest: Contest, settings: GameSettings, objective: str) -> tuple[list[Score], list[Score]]:
    """The same for a game. A seed's score is the mean payoff over the held-out suite, under the name `objective`.

    Raises:
        BadInput: The game has no held-out suite.
    """
    spec = DomainSpec.of(settings, contest.confine)
    seeds = range(max(_FEWEST_SEEDS, settings.game.held_out_episodes or _DEFAULT_EPISODES))
    suite = held_out(spec, settings.game.held_out)
    if not suite:
        raise BadInput("promotion needs held-out cases, and this game has no held-out suite")
    matches = [Match(valid_outsider(spec, name, source, seeds), seeds) for name, source in suite.items()]
    with Workers(contest.workers, secrets.variables(settings.model)) as pool:
        of_live = [pool.submit(jobs.play_source, spec, contest.live.source, [match]) for match in matches]
        of_champion = [pool.submit(jobs.play_source, spec, contest.champion_source, [match]) for match in matches]
        return (
            _by_seed([job.result()[0] for job in of_live], objective),
            _by_seed([job.result()[0] for job in of_champion], objective),
        )


def _with_live_files(spec: TaskSpec, settings: TaskSettings, live: Seed) -> TaskSpec:
    """The files that search could not change are taken from the live folder, in place of the seed's."""
    seed = Seed.read(Path(settings.task.seed), "the seed", settings.task.fixed)
    others = {name: path for name, path in spec.files.items() if name not in seed.fixed}
    return replace(spec, files=others | dict(live.fixed))


@contextmanager
def _engine(settings: TaskSettings, folder: Path, display: Display) -> Iterator[Engine]:
    """One that answers the evaluator's calls from the run's store, and adds to it."""
    require_unsealed(settings, folder)
    with closing(Store(folder)) as store:
        journal = ResumedJournal(store, snapshot.read(folder))
        journal.seconds = 0  # the comparison has the whole of budget.minutes
        with connect(settings.model, folder, display.say) as seats:
            store.reopen()
            engine = start_engine(settings, journal, seats, display, planned=1)
            with closing(engine.calls):
                yield engine


def _by_seed(by_opponent: Sequence[Sequence[Outcome]], objective: str) -> list[Score]:
    scores = []
    for outcomes in zip(*by_opponent, strict=True):
        fault = next((outcome.reason for outcome in outcomes if outcome.fault and not outcome.broken), None)
        if fault:
            scores.append(Score(reason=fault))
        else:
            scores.append(Score({objective: fmean(outcome.payoff for outcome in outcomes)}))
    return scores
