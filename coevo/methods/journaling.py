"""Workers' jobs whose results pass through the journal."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from coevo.protocols import Journal


def once_each(
    journal: Journal, jobs: Mapping[str, Callable[[], Future[Any]]], tidy: Callable[[Any], Any] = lambda result: result
) -> dict[str, Any]:
    """`Journal.once` for several jobs, which run side by side.

    Args:
        journal: The run's.
        jobs: By key, what starts the job. It is not called if the key is stored.
        tidy: Turns a job's result into JSON data.
    """
    started = {key: start() for key, start in jobs.items() if key not in journal}

    def result(key: str) -> Any:
        return tidy(started[key].result())

    return {key: journal.once(key, partial(result, key)) for key in jobs}
