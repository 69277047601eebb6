"""What `run`, `resume` and `replay` share: carrying out a plan, and storing how the run ended."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress

from coevo.config.plugins import blame
from coevo.config.settings import Settings
from coevo.errors import BadInput, PluginFailed, RunFailed
from coevo.models.budget import Purse
from coevo.models.calls import Calls
from coevo.models.ensemble import Seat
from coevo.records import Ending, Program, Status
from coevo.runs.journal import StoreJournal
from coevo.runs.plans import Plan
from coevo.runs.progress import Display
from coevo.search.engine import Engine
from coevo.search.hooks import with_all_hooks

_AFTER_A_CHANGE = "A resume uses the run's own copy of your files. If you mend one, start a new run, with --from {}"


def start_engine(
    settings: Settings, journal: StoreJournal, seats: list[Seat], display: Display, planned: int, dry_run: bool = False
) -> Engine:
    """An engine whose budget counts what the journal has spent already. Close its `calls` afterwards."""
    display.purse = Purse(settings.budget, journal.replies, journal.seconds, journal.unanswered)
    calls = Calls(seats, journal, settings, display.purse, display.say)
    lasting = not (dry_run or journal.closed)
    return Engine(settings.seed, journal, calls, display, planned, lasting, dry_run)


def execute(
    work: Plan, inherited: Sequence[Program], engine: Engine, verify: Callable[[], None] = lambda: None
) -> None:
    """Carry out a plan. However that ends, the replies in flight and the run's status are stored.

    Args:
        work: What to do.
        inherited: Programs from an earlier run, to start from.
        engine: With the journal that makes this a new, a resumed or a replayed run.
        verify: Called once all results are stored. If it raises, the run has failed.
    """
    status: Status = "failed"
    reason = None
    ending = []
    try:
        stall = _play(work, inherited, engine)
        verify()
        reason = "; ".join(filter(None, (engine.refusal, stall))) or None
        gave_up = stall is not None and engine.done < work.proposals
        status = "stopped" if engine.refusal or gave_up else "finished"
        if engine.calls.purse.exhausted:
            ending.append(Ending.BUDGET)
        if stall:
            ending.append(Ending.STALL)
    except KeyboardInterrupt:
        status = "stopped"
        reason = "interrupted"
        ending = [Ending.INTERRUPT]
        raise
    except Exception as error:
        reason = str(error)
        if isinstance(error, PluginFailed | BadInput) and not engine.journal.closed:
            error.add_note(_AFTER_A_CHANGE.format(shlex.quote(str(engine.journal.folder))))
        raise
    finally:
        try:
            engine.calls.close()  # a second Ctrl-C cuts the wait for replies short
        finally:
            _end(engine, status, reason, ending)


def _play(work: Plan, inherited: Sequence[Program], engine: Engine) -> str | None:
    blank = {"held_out": [], "fresh": [], "retest": {}, "reported": False}  # a resumed run has earlier tables
    engine.journal.add_facts({"status": "running", "reason": None, "ending": [], **blank})
    engine.reporter.stage("the seeds", work.proposals)
    methods = list(with_all_hooks(work.methods))
    with engine.calls.purse.holding_back(sum(method.reserve for method, _ in methods)):
        stall = work.play(inherited, engine)
    for method, named in methods:
        if hasattr(method, "context"):  # the budget may have ended before its first search
            with blame(named.origin):
                method.finish()
    engine.journal.add_facts({"reported": True})
    return stall


def _end(engine: Engine, status: Status, reason: str | None, ending: Sequence[Ending]) -> None:
    if status != "finished" and not engine.journal.closed:
        stopped = f"Stopped: {reason}. " if status == "stopped" else ""
        engine.reporter.say(f"{stopped}Its work is kept. To go on: {_how_to_resume(engine, status)}")
    elif reason and status != "failed":
        engine.reporter.say(f"Note: {reason}.")
    facts = {"status": status, "reason": reason, "ending": ending, "seconds": engine.calls.purse.seconds}
    if status == "failed":
        with suppress(RunFailed):  # the first error is the one to report
            engine.journal.add_facts(facts)
    else:
        engine.journal.add_facts(facts)


def _how_to_resume(engine: Engine, status: Status) -> str:
    advice = f"coevo resume {shlex.quote(str(engine.journal.folder))}"
    if engine.calls.purse.exhausted:
        advice += f" --set {engine.calls.purse.exhausted}=..."
    if status == "failed" and not engine.calls.offline:
        advice += " (--base-url and --set model.KEY=... change the server's settings)"
    return advice
