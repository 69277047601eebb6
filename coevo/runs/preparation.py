"""Setting up the workers and the plan that `run`, `resume` and `replay` work with."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from coevo.config import copies as _copies
from coevo.config import secrets as _secrets
from coevo.config.arguments import confinement
from coevo.config.settings import AnySettings, Settings, TaskSettings
from coevo.errors import BadInput, CoevoError
from coevo.runs import trust as _trust
from coevo.runs.plans import Plan, plan
from coevo.runs.progress import Display
from coevo.runs.relocation import Provenance, scratch_root
from coevo.runs.watcher import Watcher
from coevo.sandbox.cage import Cage
from coevo.sandbox.workers import Pool, Workers, worker_count
from coevo.tasks.measuring import survey
from coevo.tasks.spec import TaskSpec

_NEW = Provenance(Path(), trusted=True)


@dataclass(frozen=True)
class Where:
    """Where and how the work is done. None of it changes the result."""

    workers: int | None = None
    cluster: str | None = None
    sandbox: bool = True
    quiet: bool = False


class Prepared(NamedTuple):
    work: Plan
    display: Display
    watcher: Watcher | None  # for an experiment that is trusted


@contextmanager
def prepared(settings: AnySettings, where: Where, origin: Provenance = _NEW) -> Iterator[Prepared]:
    """Everything of the user's has been tried by the time that this yields."""
    confine = confinement(where.sandbox)
    if not origin.trusted:
        _trust.check_searching(settings.model_dump(), confine, origin.path)
    with ExitStack() as stack:
        display = stack.enter_context(Display(where.quiet))
        if not origin.trusted and isinstance(settings, TaskSettings) and settings.task.format == "coevo":
            pool = stack.enter_context(_caged(settings, where, origin, display.say))
        else:
            pool = stack.enter_context(_pool(settings, where, display.say))
        watcher = Watcher(pool, settings.model_dump(), origin.root) if origin.trusted else None
        if (work := plan(settings, confine, watcher or pool)).asks and settings.model.offline:
            raise BadInput("this task's evaluator calls the model (it takes `ask`), so pass --model")
        yield Prepared(work, display, watcher)


def _pool(settings: Settings, where: Where, say: Callable[[str], None]) -> AbstractContextManager[Pool]:
    if where.cluster is None:
        return Workers(worker_count(where.workers), _secrets.variables(settings.model))
    if where.workers is not None:
        raise BadInput("--workers does not apply with --cluster, whose own threads set the number")
    from coevo.sandbox.cluster import Cluster

    return Cluster(where.cluster, _copies.files_to_ship(settings.model_dump()), say)


@contextmanager
def _caged(settings: TaskSettings, where: Where, origin: Provenance, say: Callable[[str], None]) -> Iterator[Pool]:
    """Workers for someone else's evaluator, which are confined themselves."""
    if where.cluster is not None:
        raise _trust.refusal(origin.path, "has an evaluator that a cluster would run unconfined")
    assert origin.root
    with scratch_root() as scratch, Workers(worker_count(where.workers), cage=Cage(origin.root, scratch)) as pool:
        try:
            if "shell" in pool.submit(survey, TaskSpec.of(settings, confine=True)).result().takes:
                raise _trust.refusal(origin.path, "has an evaluator that runs commands, so it cannot be confined")
            say(f"Note: {origin.path} is not known to be yours, so its evaluator is confined too.")
            yield pool
        except CoevoError as error:
            if not isinstance(error, _trust.Untrusted):
                error.add_note(f"The evaluator of {origin.path} was confined. {_trust.advice(origin.path)}")
            raise
