"""What `run`, `resume` and `replay` share: setting up, playing, and recording how the run ended."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from coevo import _copies
from coevo._api import analysis
from coevo._api.arguments import confinement
from coevo._api.exporting import save_artifacts
from coevo._api.plans import Plan, plan
from coevo._api.progress import Display
from coevo._api.reading import Run
from coevo._errors import BadInput, RunFailed
from coevo._models.budget import Purse
from coevo._models.calls import Calls
from coevo._models.ensemble import Seat
from coevo._records import CallKey, Program, Reply
from coevo._sandbox.workers import Pool, Workers, worker_count
from coevo._search.engine import Engine
from coevo._search.past import Past
from coevo._settings import AnySettings, Settings
from coevo._store.writing import Store


@dataclass(frozen=True)
class Where:
    """Where and how the work is done. None of it changes the result."""

    workers: int | None = None
    cluster: str | None = None
    sandbox: bool = True
    quiet: bool = False


@dataclass(frozen=True)
class Start:
    """What a run has as it begins, or begins again."""

    inherited: Sequence[Program] = ()
    past: Past = field(default_factory=Past)
    paid: Mapping[CallKey, Reply] = field(default_factory=dict)
    seconds: float = 0.0
    lasting: bool = True


def secrets(settings: Settings) -> dict[str, str]:
    """The environment variables that hold keys."""
    names = {"OPENAI_API_KEY", *(model.key_variable for model, _ in settings.model.members())}
    return {name: os.environ[name].strip() for name in names if name in os.environ}


@contextmanager
def prepared(settings: AnySettings, where: Where) -> Iterator[tuple[Plan, Display]]:
    """Everything of the user's has been tried by the time that this yields."""
    confine = confinement(where.sandbox)
    with ExitStack() as stack:
        display = stack.enter_context(Display(where.quiet))
        pool = stack.enter_context(_pool(settings, where, display.say))
        if (work := plan(settings, confine, pool)).asks and settings.model.offline:
            raise BadInput("this task's evaluator calls the model (it takes `ask`), so pass --model")
        yield work, display


def _pool(settings: Settings, where: Where, say: Callable[[str], None]) -> AbstractContextManager[Pool]:
    if where.cluster is None:
        return Workers(worker_count(where.workers), secrets(settings))
    if where.workers is not None:
        raise BadInput("--workers does not apply with --cluster, whose own threads set the number")
    from coevo._sandbox.cluster import Cluster

    return Cluster(where.cluster, _copies.files_of(settings.model_dump(), None), say)


def conduct(
    settings: Settings,
    work: Plan,
    start: Start,
    seats: list[Seat],
    store: Store,
    display: Display,
    verify: Callable[[], None] = lambda: None,
) -> None:
    purse = display.purse = Purse(settings.budget, start.paid, start.seconds)
    calls = Calls(seats, store, settings, purse, start.paid)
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
        calls.close(wait=True)
        raise
    finally:
        calls.close()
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


def conclude(run: Run, where: Where) -> Run:
    """Write what a run leaves beside its rows."""
    save_artifacts(run)
    if run._settings.output.figures:
        analysis.plot(run, formats=["png"])
    if run._settings.output.report:
        analysis.report(run, workers=where.workers, sandbox=where.sandbox)
    return run
