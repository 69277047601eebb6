"""What `run`, `resume` and `replay` share: playing, and recording how the run ended."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from coevo.commands import analysis
from coevo.commands.export import save_artifacts
from coevo.config.settings import Settings
from coevo.errors import RunFailed
from coevo.models.budget import Cost, Purse
from coevo.models.calls import Calls
from coevo.models.ensemble import Seat
from coevo.records import CallKey, Program, Reply
from coevo.runs.plans import Plan
from coevo.runs.preparation import Where
from coevo.runs.progress import Display
from coevo.runs.run import Run
from coevo.runs.store import Store
from coevo.search.engine import Engine
from coevo.search.past import Past


@dataclass(frozen=True)
class Start:
    """What a run has as it begins, or begins again."""

    inherited: Sequence[Program] = ()
    past: Past = field(default_factory=Past)
    paid: Mapping[CallKey, Reply] = field(default_factory=dict)
    seconds: float = 0.0
    unanswered: Cost | None = None
    lasting: bool = True


def conduct(
    settings: Settings,
    work: Plan,
    start: Start,
    seats: list[Seat],
    store: Store,
    display: Display,
    verify: Callable[[], None] = lambda: None,
) -> None:
    purse = display.purse = Purse(settings.budget, start.paid, start.seconds, start.unanswered)
    calls = Calls(seats, store, settings, purse, start.paid, display.say)
    engine = Engine(settings.seed, store, calls, start.past, display, work.proposals, start.lasting)
    status, reason = "failed", None
    resume = f"coevo resume {shlex.quote(str(store.folder))}"
    try:
        store.set(status="running", reason=None, held_out=[], fresh=[], retest={}, reported=False)
        display.stage("the seeds", work.proposals)
        with purse.holding_back(sum(method.reserve for method in work.methods)):
            stall = work.play(start.inherited, engine)
        for method in work.methods:
            method.finish()
        store.set(reported=True)
        verify()
        reason = "; ".join(filter(None, (engine.refusal, stall))) or None
        status = "stopped" if engine.refusal or (stall and engine.done < work.proposals) else "finished"
    except KeyboardInterrupt:
        status, reason = "stopped", "interrupted"
        raise
    except Exception as error:
        reason = str(error)
        raise
    finally:
        left_early = _close(calls)
        if status != "finished" and start.past.open:
            raised = f" --set {engine.refusal.partition(' ')[0]}=..." if engine.refusal else ""
            raised += " (--base-url and --set model.KEY=... change the server's settings)" * (
                status == "failed" and bool(seats)
            )
            display.say(
                f"Stopped: {reason}. " * (status == "stopped") + f"Its work is kept. To go on: {resume}{raised}"
            )
        elif reason and status != "failed":
            display.say(f"Note: {reason}.")
        with suppress(RunFailed) if status == "failed" else ExitStack():  # the first error is the one to report
            store.set(status=status, reason=reason, seconds=purse.seconds)
        if left_early:
            raise KeyboardInterrupt


def _close(calls: Calls) -> bool:
    """Returns whether the user has cut the wait for replies short."""
    try:
        calls.close()
    except KeyboardInterrupt:
        return True
    return False


def conclude(run: Run, where: Where) -> Run:
    """Write what a run leaves beside its rows."""
    save_artifacts(run)
    if run._settings.output.figures:
        analysis.plot(run, formats=["png"])
    if run._settings.output.report:
        analysis.report(run, workers=where.workers, sandbox=where.sandbox)
    return run
