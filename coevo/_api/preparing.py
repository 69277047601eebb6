"""Setting up the workers and the plan that `run`, `resume` and `replay` work with."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from coevo import _copies
from coevo._api.arguments import confinement
from coevo._api.plans import Plan, plan
from coevo._api.progress import Display
from coevo._errors import BadInput
from coevo._sandbox.workers import Pool, Workers, worker_count
from coevo._settings import AnySettings, Settings


@dataclass(frozen=True)
class Where:
    """Where and how the work is done. None of it changes the result."""

    workers: int | None = None
    cluster: str | None = None
    sandbox: bool = True
    quiet: bool = False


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
