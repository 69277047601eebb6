"""A challenger against the live program, on the same held-out seeds."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from coevo.config import secrets as _secrets
from coevo.config.settings import GameSettings, TaskSettings
from coevo.errors import BadInput, OutOfBudget
from coevo.game import jobs
from coevo.game.capabilities import Match
from coevo.game.spec import DomainSpec
from coevo.game.suites import held_out, valid_outsider
from coevo.models.ensemble import connect
from coevo.records import FINAL, Directions, Outcome, Row, Score
from coevo.runs import snapshot
from coevo.runs.execution import start_engine
from coevo.runs.journal import ResumedJournal
from coevo.runs.keeper import require_whole
from coevo.runs.progress import Display
from coevo.runs.run import Run
from coevo.runs.store import Store
from coevo.sandbox.workers import Workers
from coevo.search.answering import submitter
from coevo.search.intervals import student_interval
from coevo.search.strategies.fitness import Fitness
from coevo.tasks.measuring import measure_once, survey
from coevo.tasks.seeds import Seed
from coevo.tasks.spec import TaskSpec

_FEWEST = 10  # seeds
_NOISE = 0.1  # of a time; a smaller difference counts as none
Scores = list[list[Score]]  # the live program's and the challenger's, by seed


def of_task(
    run: Run,
    settings: TaskSettings,
    live: Seed,
    challenger: tuple[str, str],
    confine: bool,
    workers: int,
    display: Display,
) -> Scores:
    """A model's replies that the run's own held-out table has paid for are used again, and new ones are stored."""
    spec = TaskSpec.of(settings, confine)
    of_the_seed = Seed.read(Path(settings.task.seed), "the seed", settings.task.fixed).fixed
    spec = replace(spec, files={k: v for k, v in spec.files.items() if k not in of_the_seed} | dict(live.fixed))
    with ExitStack() as stack:
        pool, engine = stack.enter_context(Workers(workers, _secrets.variables(settings.model))), None
        if "split" not in (takes := pool.submit(survey, spec).result().takes):
            raise BadInput("promotion needs held-out cases, and the task's `evaluate` has no parameter `split`")
        if "ask" in takes:
            require_whole(settings, run.path)
            store = stack.enter_context(closing(Store(run.path)))
            journal = ResumedJournal(store, snapshot.read(run.path))
            journal.seconds = 0  # the comparison has the whole of budget.minutes
            seats = stack.enter_context(connect(settings.model, run.path, display.say))
            store.reopen()
            engine = start_engine(settings, journal, seats, display, planned=1)
            stack.callback(engine.calls.close)
        submit, sides = submitter(pool, engine), [("program-seed", live.source), challenger]
        seeds = range(max(_FEWEST, settings.task.retests))
        pairs = [[submit(id + FINAL, measure_once, spec, s, seed, "held-out") for id, s in sides] for seed in seeds]
        try:
            return [[pair[at].result() for pair in pairs] for at in (0, 1)]
        except OutOfBudget as error:
            raise BadInput(f"{error} before the comparison was done; raise it with --set") from None


def of_game(settings: GameSettings, sources: Sequence[str], confine: bool, workers: int) -> Scores:
    spec, seeds = DomainSpec.of(settings, confine), range(max(_FEWEST, settings.game.held_out_episodes or 100))
    suite = held_out(spec, settings.game.held_out)
    if not suite:
        raise BadInput("promotion needs held-out cases, and this game has no held-out suite")
    matches = [Match(valid_outsider(spec, name, source, seeds), seeds) for name, source in suite.items()]
    with Workers(workers, _secrets.variables(settings.model)) as pool:
        sides = [[pool.submit(jobs.play_source, spec, source, [match]) for match in matches] for source in sources]
        by_seed = [zip(*(job.result()[0] for job in side), strict=True) for side in sides]
        return [list(map(_as_score, side)) for side in by_seed]


def _as_score(outcomes: Sequence[Outcome]) -> Score:
    fault = next((outcome.reason for outcome in outcomes if outcome.fault and not outcome.broken), None)
    return Score(reason=fault) if fault else Score({"success": fmean(outcome.payoff for outcome in outcomes)})


def verdict(scores: Scores, objectives: Directions, weights: Mapping[str, float], timings: Sequence[str]) -> Row:
    """`better`, the `reason`, and the `held_out` table. With `weights` fitness decides, and else the first objective
    on which the two differ. The gain must be beyond its 95% interval, and the first objective no worse beyond its."""
    if failure := next((score.reason for score in scores[1] if score.reason), None):
        return {"better": False, "reason": f"the champion fails on held-out cases: {failure}", "held_out": {}}
    pairs = [[dict(a.objectives), dict(b.objectives)] for a, b in zip(*scores, strict=True) if not a.reason]
    failure = next((f"only the live program fails on held-out cases: {s.reason}" for s in scores[0] if s.reason), None)
    if len(pairs) < 2:
        return {"better": True, "reason": failure, "held_out": {}}
    table = {name: _compared([(a[name], b[name]) for a, b in pairs]) for name in objectives}
    level = {name for name in timings if name in table and _is_noise(table[name])}
    if weights:
        fitness = Fitness(weights, objectives, {name: own["live"]["value"] for name, own in table.items()})
        table["(fitness)"] = _compared([(fitness(a), fitness(b | {name: a[name] for name in level})) for a, b in pairs])
    differing = [name for name in objectives if name not in level and any(a[name] != b[name] for a, b in pairs)]
    first, deciding = next(iter(objectives)), "(fitness)" if weights else next(iter(differing), None)

    def gain(name: str) -> list[float]:
        sign = -1 if objectives.get(name) == "min" else 1
        return sorted(sign * (table[name]["difference"][bound] or 0) for bound in ("low", "high"))

    if first not in level and gain(first)[1] < 0:
        better, reason = False, f"the champion's {first} is worse than the live program's on held-out cases"
    elif failure:
        better, reason = True, failure
    elif deciding is None or gain(deciding)[0] <= 0:
        better, reason = False, "the champion is not clearly better than the live program on held-out cases"
    else:
        better, reason = True, f"the champion's {deciding.strip('()')} is better on held-out cases"
    return {"better": better, "reason": reason, "held_out": table, "seeds": len(pairs)}


def _compared(pairs: Sequence[tuple[float, float]]) -> Row:
    live, champion = zip(*pairs, strict=True)
    return {
        "live": student_interval(live),
        "champion": student_interval(champion),
        "difference": student_interval([b - a for a, b in pairs]),
    }


def _is_noise(row: Row) -> bool:
    return bool(
        abs(row["difference"]["value"]) < _NOISE * max(abs(row[side]["value"]) for side in ("live", "champion"))
    )
