"""Setting up the workers and the plan that `run`, `resume` and `replay` work with."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from coevo.config import copies, secrets
from coevo.config.arguments import confinement
from coevo.config.settings import AnySettings, TaskSettings
from coevo.errors import BadInput, CoevoError
from coevo.runs import plans, trust
from coevo.runs.plans import Plan
from coevo.runs.progress import Display
from coevo.runs.relocation import Provenance, scratch_root
from coevo.runs.watcher import Watcher
from coevo.sandbox.cage import Cage
from coevo.sandbox.workers import Pool, Workers, worker_count
from coevo.tasks.measuring import survey
from coevo.tasks.spec import TaskSpec

_NEW_EXPERIMENT = Provenance(Path(), trusted=True)


@dataclass(frozen=True)
class WorkOptions:
    """Where and how the work is done, as `coevo.run` takes these arguments. None of them changes the result."""

    workers: int | None = None
    cluster: str | None = None
    sandbox: bool = True
    quiet: bool = False


class Prepared(NamedTuple):
    """An experiment that is ready to execute. Only one that is trusted has a watcher."""

    plan: Plan
    display: Display
    watcher: Watcher | None


@contextmanager
def prepared(
    settings: AnySettings, options: WorkOptions, provenance: Provenance = _NEW_EXPERIMENT
) -> Iterator[Prepared]:
    """Start the workers and the display, and try everything of the user's.

    Args:
        settings: The experiment's.
        options: Where the work is done.
        provenance: Of an experiment that comes from a run or a record.

    Raises:
        BadInput: Something of the user's does not work, or someone else's code would run unconfined.
    """
    confine = confinement(options.sandbox)
    if not provenance.trusted:
        trust.check_searching(settings.model_dump(), confine, provenance.path)
    with Display(options.quiet) as display, _pool(settings, options, provenance, display.say) as pool:
        watcher = Watcher(pool, settings.model_dump(), provenance.root) if provenance.trusted else None
        plan = plans.plan(settings, confine, watcher or pool)
        if plan.asks and settings.model.offline:
            raise BadInput("this task's evaluator calls the model (it takes `ask`), so pass --model")
        yield Prepared(plan, display, watcher)


def needs_cage(settings: TaskSettings, provenance: Provenance) -> bool:
    """Whether the workers must be confined themselves. They need not for a peer's evaluator, which runs apart."""
    return not provenance.trusted and settings.task.format == "coevo"


def _pool(
    settings: AnySettings, options: WorkOptions, provenance: Provenance, say: Callable[[str], None]
) -> AbstractContextManager[Pool]:
    if isinstance(settings, TaskSettings) and needs_cage(settings, provenance):
        return _caged_workers(settings, options, provenance, say)
    if options.cluster is None:
        return Workers(worker_count(options.workers), secrets.variables(settings.model))
    if options.workers is not None:
        raise BadInput("--workers does not apply with --cluster, whose own threads set the number")
    from coevo.sandbox.cluster import Cluster

    return Cluster(options.cluster, copies.files_to_ship(settings.model_dump()), say)


@contextmanager
def _caged_workers(
    settings: TaskSettings, options: WorkOptions, provenance: Provenance, say: Callable[[str], None]
) -> Iterator[Pool]:
    """Workers for someone else's evaluator, which are confined themselves."""
    path = provenance.path
    if options.cluster is not None:
        raise trust.refusal(path, "has an evaluator that a cluster would run unconfined")
    assert provenance.root
    with scratch_root() as scratch, Workers(worker_count(options.workers), cage=Cage(provenance.root, scratch)) as pool:
        try:
            parameters = pool.submit(survey, TaskSpec.of(settings, confine=True)).result().takes
            if "shell" in parameters:
                raise trust.refusal(path, "has an evaluator that runs commands, so it cannot be confined")
            say(f"Note: {path} is not known to be yours, so its evaluator is confined too.")
            yield pool
        except CoevoError as error:
            if not isinstance(error, trust.Untrusted):
                error.add_note(f"The evaluator of {path} was confined. {trust.advice(path)}")
            raise
